package vm

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// Survey is a look at a pool's platform that is under way.
type Survey struct {
	World    *observe.World
	Platform platform.Platform
	Listing  *platform.Listing
	// UpkeepUntil is when the survey stops beginning changes to VMs.
	UpkeepUntil time.Time
}

// Examine compares a member with its VM: it notices what was changed behind the pool's back, takes over a VM that
// has no record yet, and ejects the ISO when that is due. It costs no call if the listing shows nothing new.
// Only the API server's errors are returned. The platform's go on the record.
func (l Lifecycle) Examine(ctx context.Context, survey Survey, member observe.Member) error {
	j := &job{
		Lifecycle: l,
		World:     survey.World,
		ref:       Ref{Pool: member.PoolKey(), Name: member.Name, UID: member.UID},
		platform:  survey.Platform,
	}
	vm := j.VM(member.Member, member.Usage)
	// A VM that is being created or released is its workflow's business.
	if vm.Stage == plan.Pending || vm.Stage == plan.Creating || vm.ReleaseBegun {
		return nil
	}
	eject := plan.EjectDue(j.policy(), &vm, time.Now())
	upkeep := vm.UpkeepFailing && !j.policy().Frozen()
	restart := plan.RestartDue(j.policy(), &vm, time.Now())
	if !eject && !upkeep && !restart && j.listedAsRecorded(member.Member, survey.Listing) {
		return nil
	}
	err := j.inspect(ctx, eject, survey.UpkeepUntil)
	if errors.Is(err, errRecordGone) {
		return nil
	}
	return err
}

// listedAsRecorded reports whether the listing shows nothing that the record does not say already.
func (j *job) listedAsRecorded(member *hub.Member, listing *platform.Listing) bool {
	record := &member.Status.Record
	if record.PoweredOnAt == nil || record.Server != j.platform.Server() {
		return false
	}
	if listing.Predates(record.PoweredOnAt.Time) {
		return true
	}
	recordedTrouble := member.Status.Progress.Trouble.Reason
	vm := listing.VMs[record.ID]
	if vm == nil {
		return recordedTrouble == plan.ReasonVMMissing && !isListed(member, listing)
	}
	sameVM := record.InstanceUUID != "" && Owns(member, vm) && vm.BIOSUUID == member.Status.VM.BIOSUUID
	needsMarker := !j.policy().Frozen() && !j.hasOwnMarker(member, vm)
	return sameVM && !needsMarker && findingOf(vm.Trouble).Reason == recordedTrouble
}

func isListed(member *hub.Member, listing *platform.Listing) bool {
	for _, vm := range listing.VMs {
		if Owns(member, vm) {
			return true
		}
	}
	return false
}

// inspect asks the platform about the one VM, because a listing alone never declares a VM gone.
func (j *job) inspect(ctx context.Context, eject bool, upkeepUntil time.Time) error {
	if err := j.load(ctx); err != nil {
		return err
	}
	vm, trouble := j.locate(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	neverSeen := vm == nil && j.Stage(j.member) != plan.Started
	// A transient fault says nothing about the VM, so what is recorded of it stands.
	transient := trouble != nil && !problem.Of(trouble).NeedsPerson
	if transient || (neverSeen && trouble == nil) {
		return nil
	}
	if vm != nil {
		trouble = vm.Trouble
	} else if trouble == nil {
		trouble = problem.Config(plan.ReasonVMMissing, "the VM was deleted from %s", j.Pool.Kind.Platform)
	}
	if err := j.recordInspection(ctx, vm, trouble); err != nil {
		return err
	}
	if vm == nil || !vm.Changeable || j.policy().Frozen() {
		return nil
	}
	// A node that is down comes before any upkeep.
	if plan.RestartDue(j.policy(), j.facts(j.member), time.Now()) {
		j.tryRestart(ctx, vm)
	}
	if time.Now().After(upkeepUntil) {
		return nil
	}
	if err := j.keepUp(ctx, vm); err != nil {
		return err
	}
	if eject && trouble == nil && j.member.Status.VM.Phase == v1alpha1.PhaseBound {
		return j.eject(ctx, vm)
	}
	return nil
}

// tryRestart leaves a failure to the next survey. The record says meanwhile that the VM is off.
func (j *job) tryRestart(ctx context.Context, vm *platform.VM) {
	err := j.briefly(ctx, func(ctx context.Context) error { return j.restart(ctx, vm) })
	if err != nil {
		log.FromContext(ctx).Error(err, "Could not power a VM on again", "vm", vm.Name)
	}
}

func (j *job) recordInspection(ctx context.Context, vm *platform.VM, trouble error) error {
	return j.write(ctx, func(member *hub.Member) error {
		// A release that has begun meanwhile is the cause of whatever was seen.
		if member.Status.Progress.Release.Stage != "" {
			return errRecordGone
		}
		if vm != nil {
			if err := j.recordVM(member, vm); err != nil {
				return errRecordGone
			}
		}
		setTrouble(member, trouble)
		return nil
	})
}
