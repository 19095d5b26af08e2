package activities

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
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
		if pair := usage.Machine; pair != nil && pair.Draining() {
			reason, note = "WaitingForMachine", "waiting for the Machine "+pair.Key.Name+" to be gone"
		} else if a.NoDeletions && inUse(usage) == nil {
			reason, note = "DeletionsDisabled", "the VM is kept because of --disable-deletions"
		}
		if reason == "" {
			if err := j.fence(ctx, usage); err != nil {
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
	case usage.Machine != nil:
		return kept("the Machine " + usage.Machine.Key.Name + " uses it")
	case usage.Elsewhere != nil || (usage.Agent != nil && usage.Agent.InCluster()):
		return kept("its Agent is bound")
	}
	return nil
}

// fence proves that nothing uses the VM. The write carries the resourceVersion that the proof saw, so
// either it or a competing bind conflicts.
func (j *job) fence(ctx context.Context, usage hub.Usage) error {
	if err := inUse(usage); err != nil || usage.Agent == nil {
		return err
	}
	if j.va.Status.VM.Reason == plan.ReasonAgentVanished && !usage.Agent.Fenced() && usage.Agent.DeletionTimestamp == nil {
		return kept("its Agent is there after all")
	}
	// The proof found no Machine behind the label that it saw. If the VM has served one, that is its leftover.
	leftover, hasLeftover := usage.Agent.ClaimedBy()
	hasLeftover = hasLeftover && j.va.Status.VM.MachineRef != nil
	_, err := status.Patch(ctx, j.Hub.Live, usage.Agent, func(agent *hub.Agent) error {
		if claimant, claimed := agent.ClaimedBy(); agent.InCluster() || (claimed && (!hasLeftover || claimant != leftover)) {
			return kept("its Agent was bound just now")
		}
		agent.Spec.Approved = false
		metav1.SetMetaDataLabel(&agent.ObjectMeta, hub.LabelMachineRef, hub.Fence)
		return nil
	})
	return err
}

func (j *job) prove(ctx context.Context) (fenced bool, err error) {
	usage, err := j.Hub.LiveUsage(ctx, j.Host(j.va))
	if err != nil {
		return false, err
	}
	return usage.Agent != nil, j.fence(ctx, usage)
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

func (j *job) deleteAgent(ctx context.Context) error {
	usage, err := j.Hub.LiveUsage(ctx, j.Host(j.va))
	if err != nil || usage.Agent == nil {
		return err
	}
	if err := j.fence(ctx, usage); err != nil {
		return err
	}
	return client.IgnoreNotFound(j.Hub.Live.Delete(ctx, usage.Agent, client.Preconditions{UID: &usage.Agent.UID}))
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
