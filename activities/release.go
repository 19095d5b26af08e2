package activities

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/vsphere"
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

// DestroyVM proves once more that the VM is ours and unused, powers it off, detaches foreign disks and destroys it.
func (a *Activities) DestroyVM(ctx context.Context, ref VMRef) (Outcome, error) {
	return a.step(ctx, ref, v1alpha1.ConditionReleasing, func(j *job) (Outcome, error) {
		if err := j.load(ctx); err != nil {
			return Outcome{}, err
		}
		if j.leftInPlace() {
			return done("the VM is left as it is")
		}
		leave, err := j.enter(ctx, a.Hub.Live)
		var vm *vsphere.VM
		if err == nil {
			defer leave()
			if err = j.mayDestroy(j.va); err == nil {
				vm, err = j.settle(ctx)
			}
		}
		// Where no create call was ever sent, vCenter is asked only if it can be.
		if _, stopped := errors.AsType[halt](err); stopped || (err != nil && observe.Stage(j.Pool, j.va) != plan.Pending) {
			return Outcome{}, err
		}
		note := "there is no VM"
		if vm != nil {
			note, err = j.destroy(ctx, vm)
		} else {
			_, err = j.prove(ctx)
		}
		if err != nil {
			return Outcome{}, err
		}
		looked := j.va.Status.Record
		return Outcome{Done, note}, j.write(ctx, func(va *vmResource) error {
			if now := va.Status.Record; vm == nil && (now.ID != looked.ID || !now.CreatingSince.Equal(looked.CreatingSince)) {
				return problem.Passing("CreateUnsettled", "the VM is being created after all")
			}
			if err := j.mayDestroy(va); vm == nil && err != nil {
				return err
			}
			status.OfVM(va).True(v1alpha1.ConditionReleasing, observe.ReasonDestroyed, note)
			return nil
		})
	})
}

func (j *job) mayDestroy(va *vmResource) error {
	if j.NoDeletions {
		return kept("--disable-deletions is set")
	}
	return j.givenUp(va)
}

// commit records that the VM is being destroyed, and sorts its disks.
func (j *job) commit(ctx context.Context, vm *vsphere.VM) (teardown *vsphere.Teardown, err error) {
	var held error
	err = j.write(ctx, func(va *vmResource) error {
		j.recordVM(va, vm)
		record := &va.Status.Record
		if teardown, held = vm.PlanTeardown(record.Disks); record.Restored {
			held = kept("it was adopted by its notes alone")
			// It was given up in the belief that it had no VM, so the pool must judge it afresh.
			if va.Status.VM.Phase == v1alpha1.PhaseReleased {
				status.SetState(va, plan.Initial)
			}
		}
		if held != nil {
			return nil
		}
		// Recorded first: after the detach, a retry could not tell any more.
		record.KeepDirectory = record.KeepDirectory || teardown.KeepDirectory
		teardown.KeepDirectory = record.KeepDirectory
		if status.OfVM(va).Failure(v1alpha1.ConditionReleasing).Reason == "" {
			status.OfVM(va).Unknown(v1alpha1.ConditionReleasing, observe.ReasonDestroying, "destroying the VM")
		}
		return j.mayDestroy(va)
	})
	return teardown, errors.Join(err, held)
}

func (j *job) destroy(ctx context.Context, vm *vsphere.VM) (string, error) {
	teardown, err := j.commit(ctx, vm)
	if err != nil {
		return "", err
	}
	fenced, err := j.prove(ctx)
	if err != nil {
		return "", err
	}
	if err := j.vcenter.PowerOff(ctx, vm); err != nil {
		return "", err
	}
	// With no Agent there was nothing to fence, and one may have registered and been bound meanwhile.
	if !fenced {
		if _, err := j.prove(ctx); err != nil {
			if vm.PoweredOn {
				err = errors.Join(err, j.vcenter.PowerOn(ctx, vm.ID))
			}
			return "", err
		}
	}
	note := "destroyed the VM " + vm.Name
	// The power-off may have queued behind a volume's attach, so only the disks after it count.
	if vm.PoweredOn {
		if vm, err = j.vcenter.Get(ctx, vm.ID); err != nil || vm == nil {
			return note, err
		}
		if teardown, err = j.commit(ctx, vm); err != nil {
			return "", err
		}
	}
	if len(teardown.Detached) > 0 {
		note += " after detaching " + problem.List(teardown.Detached)
	}
	return note, j.vcenter.Destroy(ctx, teardown)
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
