package vm

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

// changeTimeout is how long the platform may take over one change. The release then counts as stuck, and is retried.
const changeTimeout = 5 * time.Minute

// removal is a teardown that is under way.
type removal struct {
	*job
	order platform.Removal
}

// tearDown removes the VM one change at a time. Any change can wait in the platform's queue, so before each the VM
// is read again and the proof is made again.
func (j *job) tearDown(ctx context.Context, vm *platform.VM) (string, error) {
	r := &removal{job: j}
	name := vm.Name
	for range platform.MaxChanges {
		j.vmIsDown = vm.Trouble != nil
		teardown, err := r.prepareChange(ctx, vm)
		if err != nil {
			return "", errors.Join(err, r.restartIfInUse(ctx))
		}
		destroyed, err := r.change(ctx, vm, teardown)
		if err != nil {
			return "", err
		}
		if destroyed {
			return "destroyed the VM " + name + r.describe(teardown), nil
		}
		vm, err = j.locate(ctx)
		if err != nil || vm == nil {
			return "somebody else removed the VM " + name + " during its release", err
		}
	}
	return "", platform.ErrKeepsChanging
}

// prepareChange records the VM as it is now, plans its teardown, and proves that it may go.
func (r *removal) prepareChange(ctx context.Context, vm *platform.VM) (platform.Teardown, error) {
	// The plan is made for a copy of the record, because a write's callback must not call the platform.
	seen := r.member.Copy()
	if err := r.recordVM(seen, vm); err != nil {
		return platform.Teardown{}, err
	}
	seen.Status.Record.KeepSystemDisk = r.Pool.KeepsSystemDiskOf(seen)
	erase, _ := sortDisks(&seen.Status.Record, vm)
	teardown, obstacle := vm.PlanTeardown(ctx, erase, seen.Status.Record.KeepDirectory)
	err := r.write(ctx, func(member *hub.Member) error { return r.commit(member, vm, teardown, obstacle == nil) })
	if err != nil {
		return teardown, err
	}
	// A VM that must stay is no failure, whatever would have kept it from going.
	if err := r.prove(ctx); err != nil {
		return teardown, err
	}
	return teardown, obstacle
}

// commit records the VM, and if nothing is in the way, that there is no way back.
func (r *removal) commit(member *hub.Member, vm *platform.VM, teardown platform.Teardown, possible bool) error {
	if err := r.recordVM(member, vm); err != nil {
		return err
	}
	// The VM is there and is ours, so a doubt of either must not excuse it from a hold.
	doubt := member.Status.Progress.Trouble.Reason
	if doubt == plan.ReasonVMMissing || doubt == plan.ReasonIdentityUnproven {
		setTrouble(member, vm.Trouble)
	}
	// The record was given up in the belief that it had no VM, so the pool must judge it afresh.
	if member.Status.Record.Restored && member.Status.VM.Phase == v1alpha1.PhaseReleased {
		status.SetState(member, plan.Initial)
	}
	held := r.checkHolds(member, hub.Usage{}, holdsOnDestroy|plan.HoldUnproven) != nil
	if possible && !held {
		member.Status.Record.KeepDirectory = teardown.KeepDirectory
		markDestroying(member)
		release := &member.Status.Progress.Release
		release.Detached = slices.Compact(slices.Sorted(slices.Values(slices.Concat(release.Detached, teardown.Detached))))
		if vm.PoweredOn {
			member.Status.Progress.PowerOffSentAt = status.Now()
		}
	}
	return nil
}

// change makes the next change, and reports whether that was the destroy.
func (r *removal) change(ctx context.Context, vm *platform.VM, teardown platform.Teardown) (destroyed bool, err error) {
	limited, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	change := r.order.Next(vm, teardown)
	if change == platform.Detach {
		r.warnOfDoubtfulDisks(ctx, vm)
	}
	if change == platform.Destroy {
		r.warn(ctx, "FilesLeftBehind", teardown.LeftBehind)
	}
	err = r.order.Apply(limited, change, vm, teardown)
	if err != nil && ranOut(ctx, limited) {
		err = problem.Config("ReleaseStuck", "%s has not finished a change to the VM in %v; see the VM's tasks and its host there",
			r.Pool.Kind.Platform, changeTimeout)
	}
	return change == platform.Destroy, err
}

// restartIfInUse powers the VM on again if a Machine took it while its power-off was waiting in the platform's queue.
// If this attempt does not live to see that, a survey does it.
func (r *removal) restartIfInUse(ctx context.Context) error {
	stopped := r.order.WasRunning()
	if !r.vmIsInUse || stopped == nil {
		return nil
	}
	return r.restart(ctx, stopped)
}

func (r *removal) warnOfDoubtfulDisks(ctx context.Context, vm *platform.VM) {
	_, doubtful := sortDisks(&r.member.Status.Record, vm)
	if len(doubtful) > 0 {
		r.warn(ctx, "DisksKept", strings.Join(doubtful, ", ")+" may be the VM's own or somebody's data, and is kept; delete it if nobody needs it")
	}
}

// warn records an Event before the change that it is about, because nothing remembers the files afterwards.
func (j *job) warn(ctx context.Context, reason, message string) {
	if message != "" {
		j.Status.WarnOfLeftovers(ctx, j.Pool, reason, j.member.Name+": "+message)
	}
}

// describe says what has become of the VM's disks and files.
func (r *removal) describe(teardown platform.Teardown) string {
	var text string
	detached := r.member.Status.Progress.Release.Detached
	if len(detached) > 0 {
		text = " after detaching " + problem.List(detached)
	} else if teardown.LeftBehind == "" {
		text = " with its disks; no volume was left attached"
	}
	if teardown.LeftBehind != "" {
		text += "; " + teardown.LeftBehind
	}
	return text
}
