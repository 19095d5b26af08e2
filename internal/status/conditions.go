// Package status writes the status of both resources. Ready is computed here and nowhere else.
package status

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
)

// Conditions edits the conditions of one object.
type Conditions struct {
	list       *[]metav1.Condition
	generation int64
}

// OfPool returns a pool's conditions.
func OfPool(pool *v1alpha1.VsphereAgentPool) Conditions {
	return Conditions{&pool.Status.Conditions, pool.Generation}
}

// OfVM returns a VsphereAgent's conditions.
func OfVM(va *v1alpha1.VsphereAgent) Conditions {
	return Conditions{&va.Status.Conditions, va.Generation}
}

// At makes edits speak for the generation that was looked at, which may no longer be the object's.
func (c Conditions) At(generation int64) Conditions { return Conditions{c.list, generation} }

// Get returns a condition, or a zero one.
func (c Conditions) Get(kind string) metav1.Condition {
	if found := meta.FindStatusCondition(*c.list, kind); found != nil {
		return *found
	}
	return metav1.Condition{}
}

// Holds reports whether a condition is True for the current generation.
func (c Conditions) Holds(kind string) bool {
	found := c.Get(kind)
	return found.Status == metav1.ConditionTrue && found.ObservedGeneration == c.generation
}

// Failure returns the reason and message of a condition that is False.
func (c Conditions) Failure(kind string) plan.Finding {
	if found := c.Get(kind); found.Status == metav1.ConditionFalse {
		return plan.Finding{Reason: found.Reason, Message: found.Message}
	}
	return plan.Finding{}
}

func (c Conditions) set(kind string, status metav1.ConditionStatus, reason, message string) {
	const limit = 2000
	meta.SetStatusCondition(c.list, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: problem.Clip(message, limit), ObservedGeneration: c.generation,
	})
}

// True records a success.
func (c Conditions) True(kind, reason, message string) {
	c.set(kind, metav1.ConditionTrue, reason, message)
}

// False records a failure.
func (c Conditions) False(kind, reason, message string) {
	c.set(kind, metav1.ConditionFalse, reason, message)
}

// Unknown records a step under way.
func (c Conditions) Unknown(kind, reason, message string) {
	c.set(kind, metav1.ConditionUnknown, reason, message)
}

// Fail records an error.
func (c Conditions) Fail(kind string, err error) {
	p := problem.Of(err)
	c.False(kind, p.Reason, p.Message)
}

// Result records err, or else a success.
func (c Conditions) Result(kind string, err error, reason, message string) {
	if err != nil {
		c.Fail(kind, err)
	} else {
		c.True(kind, reason, message)
	}
}

// While keeps a condition True for as long as there is a finding, and removes it otherwise.
func (c Conditions) While(kind string, f plan.Finding) {
	if f.Reason == "" {
		c.Remove(kind)
	} else {
		c.True(kind, f.Reason, f.Message)
	}
}

// Remove drops a condition.
func (c Conditions) Remove(kind string) { meta.RemoveStatusCondition(c.list, kind) }

// passing are the reasons of a False Ready that need no person.
var passing = []string{
	plan.ReasonProvisioning, "Error", "VCenterError", "VCenterUnreachable", "TemporalUnreachable", "ImageNotReady", "ISOMissing",
	"SessionClosed", "LoginPending", "CreateUnsettled", "WaitingForMachines", "ReleasingVMs", "CleaningUp",
	"TemporalBusy",
}

// conclude sets Ready, and the two conditions that kstatus reads.
func (c Conditions) conclude(ready metav1.Condition, failure bool) {
	c.set(v1alpha1.ConditionReady, ready.Status, ready.Reason, ready.Message)
	var reconciling, stalled plan.Finding
	if why := (plan.Finding{Reason: ready.Reason, Message: ready.Message}); failure && !slices.Contains(passing, ready.Reason) {
		stalled = why
	} else if ready.Status != metav1.ConditionTrue {
		reconciling = why
	}
	c.While(v1alpha1.ConditionReconciling, reconciling)
	c.While(v1alpha1.ConditionStalled, stalled)
}

// poolInputs are in the order of cause and effect, so that Ready names the cause.
var poolInputs = []string{
	v1alpha1.ConditionDemandFound, v1alpha1.ConditionInfraEnvAvailable, v1alpha1.ConditionVsphereReady,
	v1alpha1.ConditionISOReady, v1alpha1.ConditionVMsHealthy, v1alpha1.ConditionCapacitySatisfied,
}

func poolReady(pool *v1alpha1.VsphereAgentPool) metav1.Condition {
	c := OfPool(pool)
	if running := c.Get(v1alpha1.ConditionWorkflowRunning); running.Status == metav1.ConditionFalse {
		return running
	}
	if deleting := c.Get(v1alpha1.ConditionDeleting); deleting.Status == metav1.ConditionTrue {
		deleting.Status = metav1.ConditionFalse
		return deleting
	}
	frozen := c.Get(v1alpha1.ConditionPaused).Status == metav1.ConditionTrue
	for _, kind := range poolInputs {
		switch input := c.Get(kind); {
		case kind == v1alpha1.ConditionISOReady && frozen: // nothing is uploaded then
		case input.ObservedGeneration != pool.Generation:
			return metav1.Condition{Status: metav1.ConditionUnknown, Reason: "Checking", Message: "waiting for " + kind}
		case input.Status != metav1.ConditionTrue:
			return input
		}
	}
	return metav1.Condition{Status: metav1.ConditionTrue, Reason: "Ready", Message: "every Machine has a host, and more can be made"}
}

func settlePool(pool *v1alpha1.VsphereAgentPool) {
	ready := poolReady(pool)
	OfPool(pool).conclude(ready, ready.Status == metav1.ConditionFalse)
}

// VMFailure returns the condition of a VsphereAgent that a person should read first, if any has failed.
func VMFailure(va *v1alpha1.VsphereAgent) (metav1.Condition, bool) {
	kinds := []string{v1alpha1.ConditionReleasing, v1alpha1.ConditionAgentUsable}
	switch va.Status.VM.Phase {
	case v1alpha1.PhaseBound:
		kinds = []string{v1alpha1.ConditionAgentUsable, v1alpha1.ConditionISOEjected}
	case v1alpha1.PhaseProvisioning, v1alpha1.PhaseAvailable:
		kinds = append(kinds, v1alpha1.ConditionProvisioned, v1alpha1.ConditionVMRunning, v1alpha1.ConditionAgentApproved)
	case v1alpha1.PhaseReleased, v1alpha1.PhaseOrphaned:
	}
	for _, kind := range kinds {
		if c := OfVM(va).Get(kind); c.Status == metav1.ConditionFalse {
			return c, true
		}
	}
	return metav1.Condition{}, false
}

func settleVM(va *v1alpha1.VsphereAgent) {
	if va.Status.VM.Phase == "" {
		SetState(va, plan.Initial)
	}
	va.Status.ObservedGeneration = va.Generation
	c := OfVM(va)
	if failure, failed := VMFailure(va); failed {
		c.conclude(failure, true)
		return
	}
	ready := c.Get(v1alpha1.ConditionAgentUsable)
	if releasing := c.Get(v1alpha1.ConditionReleasing); releasing.Status != "" && va.Status.VM.Phase != v1alpha1.PhaseBound {
		ready, ready.Status = releasing, metav1.ConditionUnknown
	} else if creating := c.Get(v1alpha1.ConditionProvisioned); creating.Status == metav1.ConditionUnknown {
		ready = creating
	} else if ready.Status == "" { // as agent-forge-operator left it
		return
	}
	if ready.Status != metav1.ConditionTrue {
		ready.Status = metav1.ConditionFalse
	}
	c.conclude(ready, false)
}

// SetState records the planner's judgement of a VM.
func SetState(va *v1alpha1.VsphereAgent, s plan.State) {
	vm := &va.Status.VM
	if vm.Name == "" {
		vm.Name = VMName(va)
	}
	if vm.Phase != s.Phase || vm.LastTransitionTime == nil {
		vm.LastTransitionTime = Now()
	}
	vm.Phase, vm.Reason = s.Phase, s.Reason
	switch c := OfVM(va); {
	case s.Alarming:
		c.False(v1alpha1.ConditionAgentUsable, s.Reason, s.Message)
	case s.Phase == v1alpha1.PhaseAvailable || s.Phase == v1alpha1.PhaseBound:
		c.True(v1alpha1.ConditionAgentUsable, s.Reason, s.Message)
	default:
		c.Unknown(v1alpha1.ConditionAgentUsable, s.Reason, s.Message)
	}
}
