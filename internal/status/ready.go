package status

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
)

// transientReasons are those of a False Ready that needs no person, on any platform. hub.Kind has each platform's own.
var transientReasons = []string{
	plan.ReasonProvisioning, plan.ReasonISOMissing, "WaitingForMachines", "ReleasingVMs", "CleaningUp",
	"Error", "SecretUnreadable", "LeaseUnavailable", "TemporalUnreachable", "TemporalBusy",
	"PlatformError", "PlatformUnreachable", "LoginPending",
	"ImageNotReady", "UploadStalled", "SlotsUnreadable", plan.ReasonNoAddress,
	"CreateUnsettled", "CreateDelayed", "CreateSlow", "UpkeepSlow",
}

func isTransient(kind *hub.Kind, reason string) bool {
	return slices.Contains(transientReasons, reason) || slices.Contains(kind.TransientReasons, reason)
}

// setReady sets Ready, and the two conditions that kstatus reads.
func (c Conditions) setReady(ready metav1.Condition, needsPerson bool) {
	c.set(v1alpha1.ConditionReady, ready.Status, ready.Reason, ready.Message)
	why := plan.Finding{Reason: ready.Reason, Message: ready.Message}
	var reconciling, stalled plan.Finding
	if needsPerson {
		stalled = why
	} else if ready.Status != metav1.ConditionTrue {
		reconciling = why
	}
	c.While(v1alpha1.ConditionReconciling, reconciling)
	c.While(v1alpha1.ConditionStalled, stalled)
}

func derivePoolReady(pool *hub.Pool) {
	ready := poolReady(pool)
	needsPerson := ready.Status == metav1.ConditionFalse && !isTransient(pool.Kind, ready.Reason)
	OfPool(pool).setReady(ready, needsPerson)
}

func poolReady(pool *hub.Pool) metav1.Condition {
	conditions := OfPool(pool)
	running := conditions.Get(v1alpha1.ConditionWorkflowRunning)
	if running.Status == metav1.ConditionFalse {
		return running
	}
	deleting := conditions.Get(v1alpha1.ConditionDeleting)
	if deleting.Status == metav1.ConditionTrue {
		deleting.Status = metav1.ConditionFalse
		return deleting
	}
	frozen := conditions.Get(v1alpha1.ConditionPaused).Status == metav1.ConditionTrue

	// These are in the order of cause and effect, so that Ready names the cause.
	for _, kind := range []string{
		v1alpha1.ConditionDemandFound, v1alpha1.ConditionInfraEnvAvailable, pool.Kind.PlatformCondition,
		v1alpha1.ConditionAddressesReady, v1alpha1.ConditionISOReady, v1alpha1.ConditionVMsHealthy, v1alpha1.ConditionCapacitySatisfied,
	} {
		// A frozen pool uploads nothing, so it is ready without an ISO. So is one that has no place for a new VM.
		if kind == v1alpha1.ConditionISOReady && (frozen || pool.AllDomainsClosed()) {
			continue
		}
		if kind == v1alpha1.ConditionAddressesReady && len(pool.Spec.StaticAddresses) == 0 {
			continue
		}
		input := conditions.Get(kind)
		if input.ObservedGeneration != pool.Generation {
			return metav1.Condition{Status: metav1.ConditionUnknown, Reason: "Checking", Message: "waiting for " + kind}
		}
		if input.Status != metav1.ConditionTrue {
			return input
		}
	}
	return metav1.Condition{Status: metav1.ConditionTrue, Reason: "Ready", Message: "every Machine has a host, and more can be made"}
}

// VMFailure returns the condition of a VM's record that a person should read first, if any has failed.
func VMFailure(member *hub.Member) (metav1.Condition, bool) {
	kinds := []string{v1alpha1.ConditionReleasing, v1alpha1.ConditionAgentUsable}
	switch member.Status.VM.Phase {
	case v1alpha1.PhaseBound:
		kinds = []string{v1alpha1.ConditionAgentUsable, v1alpha1.ConditionISOEjected}
	case v1alpha1.PhaseProvisioning, v1alpha1.PhaseAvailable:
		kinds = append(kinds, v1alpha1.ConditionProvisioned, v1alpha1.ConditionVMRunning, v1alpha1.ConditionAgentApproved)
	}
	for _, kind := range kinds {
		condition := OfVM(member).Get(kind)
		if condition.Status == metav1.ConditionFalse {
			return condition, true
		}
	}
	return metav1.Condition{}, false
}

func deriveVMReady(member *hub.Member) {
	conditions := OfVM(member)
	failure, failed := VMFailure(member)
	if failed {
		conditions.setReady(failure, !isTransient(member.Kind, failure.Reason))
		return
	}
	releasing := conditions.Get(v1alpha1.ConditionReleasing)
	provisioned := conditions.Get(v1alpha1.ConditionProvisioned)
	ready := conditions.Get(v1alpha1.ConditionAgentUsable)
	switch {
	case releasing.Status != "" && member.Status.VM.Phase != v1alpha1.PhaseBound:
		ready = releasing
		ready.Status = metav1.ConditionFalse
	case provisioned.Status == metav1.ConditionUnknown:
		ready = provisioned
	case ready.Status == "":
		// No plan has judged this record of agent-forge-operator's yet, so its own Ready stands.
		return
	}
	if ready.Status != metav1.ConditionTrue {
		ready.Status = metav1.ConditionFalse
	}
	conditions.setReady(ready, false)
}

// ReasonReleaseOverdue is on the record of a VM whose release should have ended long ago.
const ReasonReleaseOverdue = "ReleaseOverdue"

// SetState records the planner's judgement of a VM.
func SetState(member *hub.Member, state plan.State) {
	vm := &member.Status.VM
	vm.Name = member.VMName()
	if vm.Phase != state.Phase || vm.LastTransitionTime == nil {
		vm.LastTransitionTime = Now()
	}
	vm.Phase = state.Phase
	vm.Reason = state.Reason

	conditions := OfVM(member)
	switch {
	case state.Overdue != "":
		conditions.False(v1alpha1.ConditionAgentUsable, ReasonReleaseOverdue, state.Overdue)
	case state.Alarming:
		conditions.False(v1alpha1.ConditionAgentUsable, state.Reason, state.Message)
	case state.Phase == v1alpha1.PhaseAvailable || state.Phase == v1alpha1.PhaseBound:
		conditions.True(v1alpha1.ConditionAgentUsable, state.Reason, state.Message)
	default:
		conditions.Unknown(v1alpha1.ConditionAgentUsable, state.Reason, state.Message)
	}
}
