package vm

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/step"
)

// Fence is the first step of a release. It withdraws the Agent's approval while the VM's Machine drains, and then
// puts the Agent out of every Machine's reach.
func (l Lifecycle) Fence(ctx context.Context, ref Ref) (string, error) {
	return l.run(ctx, ref, (*job).fence, failRelease)
}

// tooEarly says that the Agent cannot be fenced yet, with a reason for the condition.
type tooEarly struct{ reason, note string }

const reasonDeletionsDisabled = "DeletionsDisabled"

func (t tooEarly) Error() string { return t.note }

func (j *job) fence(ctx context.Context) (string, error) {
	if err := j.load(ctx); err != nil {
		return "", err
	}
	if j.abandoned() {
		return "the Agent is left as it is", nil
	}
	if err := j.checkHolds(j.member, hub.Usage{}, holdsOnRelease); err != nil {
		return "", err
	}
	usage, err := j.Hub.FenceAgent(ctx, j.Host(j.member), j.checkReadyToFence)
	early, mustWait := errors.AsType[tooEarly](err)
	if mustWait {
		return "", j.waitUnapproved(ctx, usage, early)
	}
	// A Machine that has let go strips the fence, so the host must be unfit for the next one in other ways too.
	if err == nil && usage.LetGo {
		err = j.unapprove(ctx, usage)
	}
	return "no Machine uses the VM, and none can take it now", err
}

func (j *job) checkReadyToFence(usage hub.Usage) error {
	machine := usage.Machine
	if machine != nil && machine.Draining() && !usage.LetGo {
		return tooEarly{"WaitingForMachine", "waiting for the Machine " + machine.Key.Name + " to be drained and to let go of the Agent"}
	}
	if err := j.checkHolds(j.member, usage, holdsOnFence); err != nil {
		return err
	}
	if err := j.checkHolds(j.member, usage, plan.HoldDeletionsDisabled); err != nil {
		return tooEarly{reasonDeletionsDisabled, err.Error()}
	}
	return nil
}

func (j *job) waitUnapproved(ctx context.Context, usage hub.Usage, why tooEarly) error {
	if err := j.unapprove(ctx, usage); err != nil {
		return err
	}
	err := j.write(ctx, func(member *hub.Member) error {
		markReleaseWaiting(member, why.reason, why.note)
		return nil
	})
	if err != nil {
		return err
	}
	// This is no wait that could be overdue. The pool starts another release once deletions are allowed.
	if why.reason == reasonDeletionsDisabled {
		return step.Stopped(why.note)
	}
	return step.Waiting(why.note)
}

// unapprove withdraws the Agent's approval. The provider keeps that field when it unbinds, so no other Machine can
// bind the host.
func (j *job) unapprove(ctx context.Context, usage hub.Usage) error {
	if usage.Agent == nil || !j.VM(j.member, usage).Agent.Offered {
		return nil
	}
	_, err := hub.Patch(ctx, j.Hub.Live, usage.Agent, func(agent *hub.Agent) error {
		claimant, claimed := agent.ClaimedBy()
		if claimed && usage.Machine != nil && claimant.Name != usage.Machine.Key.Name {
			return step.Stopped("the VM is kept: the Machine " + claimant.Name + " took its Agent")
		}
		j.Withdraw(agent)
		return nil
	})
	return client.IgnoreNotFound(err)
}
