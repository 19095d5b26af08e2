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

// proveUnused reads past the caches that nothing uses the VM, and fences its Agent. The proof holds for one change
// only, because a Machine that has let go strips the fence every few seconds.
func (j *job) proveUnused(ctx context.Context) (hub.Usage, error) {
	return j.Hub.FenceAgent(ctx, j.Host(j.member), func(usage hub.Usage) error {
		return j.checkHolds(j.member, usage, holdsOnFence)
	})
}
