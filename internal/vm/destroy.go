package vm

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/step"
)

// Destroy is the second step of a release. It proves once more that the VM is ours and unused, powers it off,
// detaches the disks of others, and destroys it.
func (l Lifecycle) Destroy(ctx context.Context, ref Ref) (string, error) {
	return l.run(ctx, ref, (*job).destroyOrFreeMachine, failRelease)
}

func (j *job) destroyOrFreeMachine(ctx context.Context) (string, error) {
	note, err := j.destroy(ctx)
	// A VM that does not run never comes back from the reclaim for which its Machine waits.
	if step.Failed(err) && (j.vmIsDown || problem.Is(err, platform.ReasonInaccessible)) {
		err = errors.Join(err, j.freeMachine(ctx))
	}
	return note, err
}

// freeMachine deletes the Agent of a held VM if a Machine that has let go is waiting for the host's reclaim.
func (j *job) freeMachine(ctx context.Context) error {
	usage, err := j.Hub.LiveUsage(ctx, j.Host(j.member))
	if err != nil || !usage.LetGo {
		return err
	}
	return j.deleteAgent(ctx)
}

func (j *job) destroy(ctx context.Context) (string, error) {
	if err := j.load(ctx); err != nil {
		return "", err
	}
	if j.abandoned() {
		return "the VM is left as it is", nil
	}
	endTurn, err := j.takeTurn(ctx, j.Hub.Live)
	if err != nil {
		return j.withoutPlatform(ctx, err)
	}
	defer endTurn()
	if err := j.checkHolds(j.member, hub.Usage{}, holdsOnDestroy); err != nil {
		return "", err
	}
	vm, err := j.locateAfterCreates(ctx)
	if err != nil {
		return j.withoutPlatform(ctx, err)
	}
	if vm == nil {
		return j.recordAbsence(ctx)
	}
	j.vmIsDown = vm.Trouble != nil
	note, err := j.tearDown(ctx, vm)
	if err != nil {
		return "", err
	}
	return note, j.write(ctx, func(member *hub.Member) error {
		markDestroyed(member, note)
		return nil
	})
}

// withoutPlatform ends the step when the platform cannot be asked. That is no obstacle if no create call was ever sent.
func (j *job) withoutPlatform(ctx context.Context, cause error) (string, error) {
	if !step.Failed(cause) || j.Stage(j.member) != plan.Pending {
		return "", cause
	}
	return j.recordAbsence(ctx)
}

// recordAbsence records that there is no VM, unless a create call has been announced since the step looked.
func (j *job) recordAbsence(ctx context.Context) (string, error) {
	if _, err := j.proveUnused(ctx); err != nil {
		return "", err
	}
	const note = "there is no VM"
	looked := j.member.Status.Record
	return note, j.write(ctx, func(member *hub.Member) error {
		record := &member.Status.Record
		if record.ID != looked.ID || !record.CreatingSince.Equal(looked.CreatingSince) {
			return problem.Transient(reasonCreateUnsettled, "the VM is being created after all")
		}
		markDestroyed(member, note)
		return j.checkHolds(member, hub.Usage{}, holdsOnDestroy)
	})
}

func (j *job) tearDown(ctx context.Context, vm *platform.VM) (string, error) {
	teardown, err := j.commitTeardown(ctx, vm)
	if err != nil {
		return "", err
	}
	if _, err := j.proveUnused(ctx); err != nil {
		return "", err
	}
	note := "destroyed the VM " + vm.Name
	if !vm.Stopped {
		vm, err = j.stop(ctx, vm)
		if err != nil || vm == nil {
			return note, err
		}
		// The power-off may have queued behind a volume's attach, so only the disks after it count.
		teardown, err = j.commitTeardown(ctx, vm)
		if err != nil {
			return "", err
		}
	}
	if len(teardown.Detached) > 0 {
		note += " after detaching " + problem.List(teardown.Detached)
	}
	if teardown.LeftBehind != "" {
		note += "; " + teardown.LeftBehind
		// This is said first, because nothing remembers the files once the VM is gone.
		j.Status.Events.Event(j.Pool.Object, corev1.EventTypeWarning, "FilesLeftBehind", j.member.Name+": "+teardown.LeftBehind)
	}
	return note, vm.Destroy(ctx, teardown)
}

// commitTeardown plans how the VM is removed, and records that there is no way back. What it learns of a VM that
// must stay is recorded too.
func (j *job) commitTeardown(ctx context.Context, vm *platform.VM) (platform.Teardown, error) {
	var teardown platform.Teardown
	var obstacle error
	err := j.write(ctx, func(member *hub.Member) error {
		j.recordVM(member, vm)
		obstacle = j.checkHolds(member, hub.Usage{}, plan.HoldUnproven)
		if obstacle != nil {
			// The record was given up in the belief that it had no VM, so the pool must judge it afresh.
			if member.Status.VM.Phase == v1alpha1.PhaseReleased {
				status.SetState(member, plan.Initial)
			}
			return nil
		}
		record := &member.Status.Record
		teardown, obstacle = vm.PlanTeardown(record.Disks, record.KeepDirectory)
		if obstacle != nil {
			return nil
		}
		record.KeepDirectory = teardown.KeepDirectory
		markDestroying(member)
		return j.checkHolds(member, hub.Usage{}, holdsOnDestroy)
	})
	return teardown, errors.Join(err, obstacle)
}

// stop powers the VM off, proves again that nothing uses it, and returns the VM as it is then.
func (j *job) stop(ctx context.Context, vm *platform.VM) (*platform.VM, error) {
	if err := vm.PowerOff(ctx); err != nil {
		return nil, err
	}
	// Meanwhile an Agent may have registered, or a dying AgentMachine may have stripped the fence.
	_, err := j.proveUnused(ctx)
	if err == nil {
		j.vmIsDown = true
		return j.platform.Get(ctx, vm.ID)
	}
	if vm.PoweredOn {
		err = errors.Join(err, vm.PowerOn(ctx))
	}
	return nil, err
}
