package pool

import (
	"fmt"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

// mirrorConditions sets the pool's conditions that come from a pass.
func (p *pass) mirrorConditions(conditions status.Conditions, members []*hub.Member) {
	following := p.following()
	conditions.Result(v1alpha1.ConditionDemandFound, p.Demand, following.Reason, following.Message)
	conditions.Result(v1alpha1.ConditionInfraEnvAvailable, p.InfraEnvProblem(), "Available", "the InfraEnv offers a discovery ISO")
	conditions.Result(v1alpha1.ConditionVMsHealthy, p.vmProblem(members), "Healthy", "no VM has a problem")

	capacity := p.plan.Capacity
	switch {
	case p.writeFailure != nil:
		conditions.False(v1alpha1.ConditionCapacitySatisfied, "WriteRefused", p.writeFailure.Error())
	case capacity.OK:
		conditions.True(v1alpha1.ConditionCapacitySatisfied, capacity.Reason, capacity.Message)
	default:
		conditions.False(v1alpha1.ConditionCapacitySatisfied, capacity.Reason, capacity.Message)
	}

	rollout := p.plan.Rollout
	switch {
	case p.retirement.failure != nil:
		conditions.Fail(v1alpha1.ConditionRollingOut, p.retirement.failure)
	case rollout.Reason != "" && !rollout.OK:
		conditions.False(v1alpha1.ConditionRollingOut, rollout.Reason, rollout.Message)
	default:
		conditions.While(v1alpha1.ConditionRollingOut, rollout.Finding)
	}
	conditions.While(v1alpha1.ConditionInvalidSchedule, findingOf(p.ScheduleProblem()))
	conditions.While(v1alpha1.ConditionPaused, p.pause())
	conditions.While(v1alpha1.ConditionAutoApproval, p.autoApproval())
	conditions.While(v1alpha1.ConditionSelectorOverlap, p.overlap())
	conditions.While(v1alpha1.ConditionDeleting, p.deletion(members))
}

// following says how a pool with no DemandProblem learns of demand.
func (p *pass) following() plan.Finding {
	if p.MachinesUnwatched {
		return plan.Finding{Reason: "MachinesNotWatched", Message: fmt.Sprintf("the namespace %s, which holds %s, is not watched, so the pool "+
			"keeps its spares but sees no Machine wait; list it in the chart's watchNamespaces and run helm upgrade", p.MachineNamespace, observe.HoldsMachines)}
	}
	return plan.Finding{Reason: "Observed", Message: "following the NodePool " + p.Pool.Spec.NodePool}
}

// findingOf is empty for no error.
func findingOf(err error) plan.Finding {
	if err == nil {
		return plan.Finding{}
	}
	failure := problem.Of(err)
	return plan.Finding{Reason: failure.Reason, Message: failure.Message}
}

// vmProblem gives the failure of the first failing member, and names the others.
func (p *pass) vmProblem(members []*hub.Member) error {
	backoff := p.plan.Backoff
	if backoff != nil && backoff.Failures > 1 {
		return problem.Config("RepeatedFailures", "%d rounds of VMs have failed, so replacements are spaced out; the last was %s",
			backoff.Failures, backoff.Message)
	}
	var failing []*hub.Member
	for _, member := range members {
		_, failed := status.VMFailure(member)
		if failed {
			failing = append(failing, member)
		}
	}
	if len(failing) == 0 {
		return nil
	}
	first, _ := status.VMFailure(failing[0])
	message := failing[0].Name + ": " + first.Message
	if len(failing) > 1 {
		message += " (also failing: " + problem.List(namesOf(failing[1:])) + ")"
	}
	return problem.Config(first.Reason, "%s", message)
}

func (p *pass) pause() plan.Finding {
	switch {
	case p.Snapshot.Policy.Paused:
		return plan.Finding{Reason: "Paused", Message: "nothing is changed while the pool is paused by " + p.Pause(p.Snapshot.Now)}
	case p.Snapshot.Policy.ObserveOnly:
		return plan.Finding{Reason: "ObserveOnly", Message: "nothing is changed in " + p.Pool.Kind.Platform + " or on Agents; see status.plannedActions"}
	}
	return plan.Finding{}
}

func (p *pass) autoApproval() plan.Finding {
	if !p.Snapshot.Policy.AutoApprove {
		return plan.Finding{}
	}
	return plan.Finding{Reason: "InfraEnvAutoApproves", Message: "the InfraEnv " + p.Pool.Spec.InfraEnv + " approves Agents by itself, so a host " +
		"that has been a node can be bound again, which leaves that Machine stuck; turn off its spec.agentApproval.autoApprove"}
}

func (p *pass) overlap() plan.Finding {
	if len(p.Overlapping) == 0 {
		return plan.Finding{}
	}
	var names []string
	for _, other := range p.Overlapping {
		names = append(names, other.Key().String())
	}
	return plan.Finding{Reason: "SelectorsOverlap", Message: "this pool and " + problem.List(names) + " can take each other's Agents, so " +
		"the selectors of waiting AgentMachines are narrowed; give each pool a label of its own and select on it"}
}

// deletion says what a deleted pool is waiting for.
func (p *pass) deletion(members []*hub.Member) plan.Finding {
	policy := p.Snapshot.Policy
	if !policy.Deleting {
		return plan.Finding{}
	}
	var bound []string
	for _, member := range members {
		// No scaling frees a VM whose Machine cannot be read, so that one shows as a failure.
		if member.Status.VM.Phase == v1alpha1.PhaseBound && member.Status.VM.Reason != hub.ReasonNamespaceNotGranted {
			bound = append(bound, member.Name)
		}
	}
	failure := p.vmProblem(members)
	switch {
	case policy.Paused:
		return plan.Finding{Reason: "Paused", Message: "the deletion waits while the pool is paused by " + p.Pause(p.Snapshot.Now)}
	case len(members) == 0 || policy.KeepsVMs():
		return plan.Finding{Reason: "CleaningUp", Message: "removing what is left of the pool"}
	case len(bound) > 0:
		return plan.Finding{Reason: "WaitingForMachines", Message: fmt.Sprintf("%d VMs still serve Machines (%s); scale the NodePool to 0, "+
			"or set spec.cleanupPolicy to Retain to keep them", len(bound), problem.List(bound))}
	case policy.NoDeletions:
		return plan.Finding{Reason: "DeletionsDisabled", Message: "the pool's VMs are kept because of --disable-deletions"}
	case failure != nil:
		return plan.Finding{Reason: problem.Of(failure).Reason, Message: "the deletion waits for " + failure.Error()}
	}
	return plan.Finding{Reason: "ReleasingVMs", Message: fmt.Sprintf("releasing %d VMs", len(members))}
}
