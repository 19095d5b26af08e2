package activities

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/status"
)

// leftInPlace reports whether the VsphereAgent goes and its VM and Agent stay.
func (j *job) leftInPlace() bool {
	policy := j.limits(j.World)
	return (j.va.DeletionTimestamp != nil || policy.Deleting) && !policy.Paused && (policy.KeepsVMs() || j.va.Status.Record.Restored)
}

// givenUp checks that the VM is still to be released, and that the pool may act.
func (j *job) givenUp(va *vmResource) error {
	policy, phase := j.limits(j.World), va.Status.VM.Phase
	switch {
	case policy.Frozen():
		return frozen
	case policy.Retain && observe.Stage(j.Pool, va) != plan.Pending:
		return halt("cleanupPolicy is Retain")
	case phase != v1alpha1.PhaseReleased && phase != v1alpha1.PhaseOrphaned:
		return halt(fmt.Sprintf("the VM is %s, so it is kept", phase))
	}
	return nil
}

// FenceAgent withdraws the Agent's approval while its Machine goes, and then puts it out of any Machine's reach.
func (a *Activities) FenceAgent(ctx context.Context, ref VMRef) (Outcome, error) {
	return a.step(ctx, ref, v1alpha1.ConditionReleasing, func(j *job) (Outcome, error) {
		if err := j.load(ctx); err != nil {
			return Outcome{}, err
		}
		if j.leftInPlace() {
			return done("the Agent is left as it is")
		}
		if err := j.givenUp(j.va); err != nil {
			return Outcome{}, err
		}
		usage, err := a.Hub.LiveUsage(ctx, j.Host(j.va))
		if err != nil {
			return Outcome{}, err
		}
		reason, note := "", ""
		if pair := usage.Machine; pair != nil && pair.Draining() && !usage.LetGo {
			reason, note = "WaitingForMachine", "waiting for the Machine "+pair.Key.Name+" to be drained and to let go of the Agent"
		} else if a.NoDeletions && inUse(usage) == nil {
			reason, note = "DeletionsDisabled", "the VM is kept because of --disable-deletions"
		}
		if reason == "" {
			if _, err := j.fence(ctx, usage); err != nil {
				return Outcome{}, err
			}
			return done("no Machine uses the VM, and none can take it now")
		}
		if err := j.unapprove(ctx, usage); err != nil {
			return Outcome{}, err
		}
		return Outcome{Waiting, note}, j.write(ctx, func(va *vmResource) error {
			status.OfVM(va).True(v1alpha1.ConditionReleasing, reason, note)
			return nil
		})
	})
}

// unapprove outlasts the provider's unbind, so the host cannot go on to a second Machine.
func (j *job) unapprove(ctx context.Context, usage hub.Usage) error {
	if usage.Agent == nil {
		return nil
	}
	_, err := status.Patch(ctx, j.Hub.Live, usage.Agent, func(agent *hub.Agent) error {
		if claimant, claimed := agent.ClaimedBy(); claimed && usage.Machine != nil && claimant.Name != usage.Machine.Key.Name {
			return kept("the Machine " + claimant.Name + " took its Agent")
		}
		agent.Spec.Approved = false
		return nil
	})
	return client.IgnoreNotFound(err)
}

func kept(why string) error { return halt("the VM is kept: " + why) }

func inUse(usage hub.Usage) error {
	switch {
	case usage.Machine != nil && !usage.LetGo:
		return kept("the Machine " + usage.Machine.Key.Name + " uses it")
	case usage.Elsewhere != nil || (usage.Agent != nil && usage.Agent.InCluster()):
		return kept("its Agent is bound")
	}
	return nil
}

// maxProofs bounds how often one step starts its proof again because the Agent changed under it.
const maxProofs = 8

// fence proves that nothing uses the VM, puts its Agent out of reach, and returns that Agent if there is one.
// After a conflict the whole proof is made again: a bind that has been stripped shows only on its AgentMachine.
func (j *job) fence(ctx context.Context, usage hub.Usage) (*hub.Agent, error) {
	for range maxProofs {
		err := j.fenceOnce(ctx, usage)
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return usage.Agent, err
		}
		usage, err = j.Hub.LiveUsage(ctx, j.Host(j.va))
		if err != nil {
			return nil, err
		}
	}
	return nil, errors.New("the Agent keeps changing, so it cannot be fenced; see what writes to it")
}

// fenceOnce writes with the resourceVersion that the proof saw, so either it or a competing bind conflicts.
func (j *job) fenceOnce(ctx context.Context, usage hub.Usage) error {
	if err := inUse(usage); err != nil || usage.Agent == nil {
		return err
	}
	seen := usage.Agent
	// The proof found no Machine behind a label. If the VM has served one, that is its leftover.
	_, claimed := seen.ClaimedBy()
	switch {
	case claimed && j.va.Status.VM.MachineRef == nil:
		return kept("its Agent was bound just now")
	case j.va.Status.VM.Reason == plan.ReasonAgentVanished && !seen.Fenced() && seen.DeletionTimestamp == nil:
		return kept("its Agent is there after all")
	case seen.Fenced() && !seen.Spec.Approved:
		return nil
	}
	fenced := seen.DeepCopy()
	fenced.Spec.Approved = false
	metav1.SetMetaDataLabel(&fenced.ObjectMeta, hub.LabelMachineRef, hub.Fence)
	return j.Hub.Live.Patch(ctx, fenced, client.MergeFromWithOptions(seen, client.MergeFromWithOptimisticLock{}))
}

// prove reads past the caches that nothing uses the VM, and fences its Agent. It holds for one step only,
// because a Machine that has let go strips the fence every few seconds.
func (j *job) prove(ctx context.Context) (fenced bool, err error) {
	usage, err := j.Hub.LiveUsage(ctx, j.Host(j.va))
	if err != nil {
		return false, err
	}
	agent, err := j.fence(ctx, usage)
	return agent != nil, err
}

// RemoveRecords deletes the Agent of a destroyed VM, and then the VsphereAgent.
func (a *Activities) RemoveRecords(ctx context.Context, ref VMRef) (Outcome, error) {
	return a.step(ctx, ref, v1alpha1.ConditionReleasing, func(j *job) (Outcome, error) {
		if err := j.load(ctx); err != nil {
			return Outcome{}, err
		}
		releasing := status.OfVM(j.va).Get(v1alpha1.ConditionReleasing)
		reason, note := "VMReleased", j.va.Name+": "+releasing.Message
		switch {
		case releasing.Reason == observe.ReasonDestroyed:
			if err := j.deleteAgent(ctx); err != nil {
				return Outcome{}, err
			}
		case j.leftInPlace():
			reason, note = "VMRetained", j.va.Name+": its VM and Agent, if any, are left to a person"
		default:
			return Outcome{}, kept("it has not been destroyed")
		}
		if err := a.removeMember(ctx, j.va); err != nil {
			return Outcome{}, err
		}
		a.Status.Events.Event(j.Pool, corev1.EventTypeNormal, reason, note)
		return Outcome{Done, note}, nil
	})
}

// deleteAgent also frees a Machine that has let go: the provider drops its hook once the Agent is gone.
func (j *job) deleteAgent(ctx context.Context) error {
	usage, err := j.Hub.LiveUsage(ctx, j.Host(j.va))
	if err != nil || usage.Agent == nil {
		return err
	}
	agent, err := j.fence(ctx, usage)
	if err != nil || agent == nil {
		return err
	}
	return client.IgnoreNotFound(j.Hub.Live.Delete(ctx, agent, client.Preconditions{UID: &agent.UID}))
}

func (a *Activities) removeMember(ctx context.Context, va *vmResource) error {
	if va.DeletionTimestamp == nil {
		if err := a.Hub.Live.Delete(ctx, va.DeepCopy(), client.Preconditions{UID: &va.UID}); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	_, err := status.Patch(ctx, a.Hub.Live, va, func(va *vmResource) error {
		controllerutil.RemoveFinalizer(va, v1alpha1.FinalizerAgent)
		return nil
	})
	return client.IgnoreNotFound(err)
}
