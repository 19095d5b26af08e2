package vm

import (
	"context"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/step"
)

// The reasons to keep a VM that each kind of check looks for. plan.Holds is the rule for all of them.
const (
	// holdsOnRelease keep a release from doing anything at all.
	holdsOnRelease = plan.HoldFrozen | plan.HoldRetained | plan.HoldWanted
	// holdsOnDestroy keep it from touching the VM.
	holdsOnDestroy = holdsOnRelease | plan.HoldDeletionsDisabled
	// holdsOnFence are those that show on the hub.
	holdsOnFence = plan.HoldInUse | plan.HoldAgentReturned
)

// checkHolds stops the step if the VM must stay for one of those reasons.
func (j *job) checkHolds(member *hub.Member, usage hub.Usage, reasons plan.Hold) error {
	vm := j.VM(member, usage)
	holds := plan.Holds(j.policy(), &vm) & reasons
	if holds != 0 {
		return step.Stopped(holds.Explain(&vm))
	}
	return nil
}

// abandoned reports whether the record goes, and the VM and its Agent stay.
func (j *job) abandoned() bool { return plan.Abandoned(j.policy(), j.facts(j.member)) }

// prove is the one proof that guards a power-off, a detach and a destroy. It reads the pool, the record, the Agent and
// the Machine past the caches, stops the step if anything holds the VM, and fences the Agent.
//
// It holds for one change only. The pool can be paused at any time, an Agent can register, and a Machine that has
// let go strips the fence every few seconds.
func (j *job) prove(ctx context.Context) error {
	if err := j.reload(ctx, j.Hub.Live); err != nil {
		return err
	}
	_, err := j.Hub.FenceAgent(ctx, j.Host(j.member), func(usage hub.Usage) error {
		vm := j.VM(j.member, usage)
		j.vmIsInUse = plan.Holds(j.policy(), &vm).Any(plan.HoldInUse)
		return j.checkHolds(j.member, usage, holdsOnDestroy|holdsOnFence|plan.HoldUnproven)
	})
	return err
}
