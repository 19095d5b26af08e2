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
	// ReadOnly says that no VM is changed. Thorough says that a VM is read even if the listing shows nothing new.
	ReadOnly, Thorough bool
	// UpkeepUntil is when the survey stops beginning changes to VMs.
	UpkeepUntil time.Time
}

// Examine compares a member with its VM: it notices what was changed behind the pool's back, takes over a VM that
// has no record yet, and ejects the ISO when that is due. It costs no call if the listing shows nothing new.
// Only the API server's errors are returned. The platform's go on the record. unmarked says that the VM's marker
// could be mended, and that this is left to another survey.
func (l Lifecycle) Examine(ctx context.Context, survey Survey, member observe.Member) (unmarked bool, err error) {
	j := &job{
		Lifecycle: l,
		World:     survey.World,
		ref:       Ref{Pool: member.PoolKey(), Name: member.Name, UID: member.UID},
		platform:  survey.Platform,
	}
	vm := j.VM(member.Member, member.Usage)
	// A VM that is being created or released is its workflow's business.
	if vm.Stage == plan.Pending || vm.Stage == plan.Creating || vm.ReleaseBegun {
		return false, nil
	}
	eject := plan.EjectDue(j.policy(), &vm, time.Now())
	upkeep := vm.UpkeepFailing && !j.policy().Frozen()
	restart := plan.RestartDue(j.policy(), &vm, time.Now())
	hasChores := !survey.ReadOnly && (eject || upkeep || restart)
	if !hasChores && !survey.Thorough && j.listedAsRecorded(member.Member, survey.Listing) {
		return false, nil
	}
	found, err := j.inspect(ctx)
	if err == nil && found != nil && found.Changeable && !j.policy().Frozen() {
		unmarked, err = j.lookAfter(ctx, survey, found, eject)
	}
	if errors.Is(err, errRecordGone) {
		return false, nil
	}
	return unmarked, err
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
	sameSize := record.Size.CPUs == vm.CPUs && record.Size.MemoryMiB == vm.MemoryMiB
	return sameVM && sameSize && !needsMarker && findingOf(vm.Trouble).Reason == recordedTrouble
}

func isListed(member *hub.Member, listing *platform.Listing) bool {
	for _, vm := range listing.VMs {
		if Owns(member, vm) {
			return true
		}
	}
	return false
}

// inspect asks the platform about the one VM, because a listing alone never declares a VM gone. It records what it
// finds, and returns the VM if there is one.
func (j *job) inspect(ctx context.Context) (*platform.VM, error) {
	if err := j.load(ctx); err != nil {
		return nil, err
	}
	vm, trouble := j.locate(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	neverSeen := vm == nil && j.Stage(j.member) != plan.Started
	// A transient fault says nothing about the VM, so what is recorded of it stands.
	transient := trouble != nil && !problem.Of(trouble).NeedsPerson
	if transient || (neverSeen && trouble == nil) {
		return nil, nil
	}
	if vm != nil {
		trouble = vm.Trouble
	} else if trouble == nil {
		trouble = problem.Config(plan.ReasonVMMissing, "the VM was deleted from %s", j.Pool.Kind.Platform)
	}
	return vm, j.recordInspection(ctx, vm, trouble)
}

// lookAfter makes the changes that the VM needs, if the survey may.
func (j *job) lookAfter(ctx context.Context, survey Survey, vm *platform.VM, eject bool) (unmarked bool, err error) {
	// A node that is down comes before any upkeep.
	if !survey.ReadOnly && plan.RestartDue(j.policy(), j.facts(j.member), time.Now()) {
		j.tryRestart(ctx, vm)
	}
	if survey.ReadOnly || time.Now().After(survey.UpkeepUntil) {
		// The pass knows of upkeep that has failed, and has it repeated.
		untried := j.member.Status.Progress.UpkeepFailure.Reason == ""
		return untried && !j.hasOwnMarker(j.member, &vm.Summary), nil
	}
	if err := j.keepUp(ctx, vm); err != nil {
		return false, err
	}
	if eject && vm.Trouble == nil && j.member.Status.VM.Phase == v1alpha1.PhaseBound {
		return false, j.eject(ctx, vm)
	}
	return false, nil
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
