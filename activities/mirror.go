package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

var errOvertaken = errors.New("the VsphereAgent changed since it was judged")

// record writes the pool's status and then each VM's. In that order a crash repeats a failure's count
// rather than losing it.
func (p *pass) record(ctx context.Context) error {
	machineKind, err := apiutil.GVKForObject(&hub.Machine{}, p.Hub.Live.Scheme())
	if err != nil {
		return err
	}
	judged := make([]*vmResource, len(p.Members))
	for i, member := range p.Members {
		judged[i] = member.Resource.DeepCopy()
		p.mirrorVM(judged[i], i, machineKind.GroupVersion().String())
	}
	generation := p.Pool.Generation
	if p.Pool, err = p.Status.Pool(ctx, p.Pool, func(pool *poolResource) error {
		p.mirrorPool(pool, judged, generation)
		return nil
	}); err != nil {
		return err
	}

	// ProvisionVM's first write records the initial phase, and one from here would only collide with it.
	skip, overtaken := make([]bool, len(judged)), make([]bool, len(judged))
	for _, task := range p.plan.Tasks {
		skip[task.VM] = task.Kind == plan.Provision && p.Members[task.VM].Resource.Status.VM.Phase == ""
	}
	err = each(len(judged), func(i int) error {
		seen := p.Members[i].Resource
		if skip[i] || (equality.Semantic.DeepEqual(seen.Status, judged[i].Status) && seen.Status.ObservedGeneration == seen.Generation) {
			return nil
		}
		_, err := p.Status.VM(ctx, seen, func(va *vmResource) error {
			if va.ResourceVersion != seen.ResourceVersion {
				return errOvertaken
			}
			va.Status = judged[i].Status
			return nil
		})
		if overtaken[i] = errors.Is(err, errOvertaken) || apierrors.IsNotFound(err); overtaken[i] {
			return nil
		}
		if err == nil && seen.Status.VM.MachineRef == nil && judged[i].Status.VM.MachineRef != nil && !seen.Status.Record.Restored {
			metrics.TimeToBind.Observe(time.Since(seen.CreationTimestamp.Time).Seconds())
		}
		return err
	})
	if slices.Contains(overtaken, true) {
		p.plan.Next = p.Snapshot.Now
		p.plan.Tasks = slices.DeleteFunc(p.plan.Tasks, func(t plan.Task) bool { return overtaken[t.VM] && t.Kind == plan.Release })
	}
	return err
}

func (p *pass) mirrorVM(va *vmResource, i int, machineVersion string) {
	state, member, vm := p.plan.States[i], p.Members[i], &va.Status.VM
	status.SetState(va, state)
	if agent := member.Agent; agent != nil {
		vm.AgentRef = &corev1.ObjectReference{APIVersion: hub.AgentVersion.String(), Kind: "Agent", Namespace: agent.Namespace, Name: agent.Name}
	}
	if pair := member.Machine; pair != nil && (vm.MachineRef == nil || vm.MachineRef.Name != pair.Key.Name || pair.Machine != nil) {
		vm.MachineRef = &corev1.ObjectReference{APIVersion: machineVersion, Kind: "Machine", Namespace: pair.Key.Namespace, Name: pair.Key.Name}
		if pair.Machine != nil {
			vm.MachineRef.UID = pair.Machine.UID
		}
	}
	if member.Agent != nil || member.Machine != nil {
		va.Status.Record.Restored = false // the hub knows this VM too
	}
	switch state.Phase {
	case v1alpha1.PhaseProvisioning, v1alpha1.PhaseAvailable:
		vm.MachineRef = nil // a retained host came back
		fallthrough
	case v1alpha1.PhaseBound:
		status.OfVM(va).Remove(v1alpha1.ConditionReleasing)
	case v1alpha1.PhaseReleased, v1alpha1.PhaseOrphaned:
	}
}

func (p *pass) mirrorPool(pool *poolResource, members []*vmResource, generation int64) {
	s := &pool.Status
	s.ObservedGeneration, s.NextSerial = generation, max(s.NextSerial, p.nextSerial)
	s.Counts, s.PlannedActions, s.Backoff, s.FullDomains = p.plan.Counts, p.plan.Actions, p.plan.Backoff, p.plan.FullDomains
	s.MatchingAgents, s.BoundAgents, s.AvailableAgents = p.MatchingAgents, p.BoundAgents, p.MatchingAgents-p.BoundAgents
	s.OwnedVMs = nil
	for _, va := range members {
		s.OwnedVMs = append(s.OwnedVMs, va.Status.VM)
	}
	slices.SortStableFunc(s.OwnedVMs, func(a, b v1alpha1.VMStatus) int { return cmp.Compare(a.Name, b.Name) })
	s.ISO.SignalReceived = cmp.Or(p.in.RefreshSignal, s.ISO.SignalReceived)
	// agent-forge-operator stored the whole URL. This cannot wait for RefreshISO, which a frozen pool never runs.
	if s.ISO.URL != "" && s.ISO.URL != iso.Redact(s.ISO.URL) {
		s.ISO.URL, s.ISO.URLHash = iso.Redact(s.ISO.URL), iso.HashURL(s.ISO.URL)
	}

	c := status.OfPool(pool).At(generation)
	c.Result(v1alpha1.ConditionDemandFound, p.Demand, "Observed", "following the NodePool "+pool.Spec.NodePoolRef.Name)
	c.Result(v1alpha1.ConditionInfraEnvAvailable, p.InfraEnvProblem(), "Available", "the InfraEnv offers a discovery ISO")
	c.Result(v1alpha1.ConditionVMsHealthy, p.vmProblem(members), "Healthy", "no VM has a problem")
	if capacity := p.plan.Capacity; p.failure != nil {
		c.False(v1alpha1.ConditionCapacitySatisfied, "WriteRefused", p.failure.Error())
	} else if capacity.OK {
		c.True(v1alpha1.ConditionCapacitySatisfied, capacity.Reason, capacity.Message)
	} else {
		c.False(v1alpha1.ConditionCapacitySatisfied, capacity.Reason, capacity.Message)
	}
	if p.rolloutFailure != nil {
		c.Fail(v1alpha1.ConditionRollingOut, p.rolloutFailure)
	} else {
		c.While(v1alpha1.ConditionRollingOut, p.plan.Rollout)
	}
	c.While(v1alpha1.ConditionPaused, p.pause())
	c.While(v1alpha1.ConditionSelectorOverlap, p.overlap())
	c.While(v1alpha1.ConditionDeleting, p.deletion(members))
}

func (p *pass) vmProblem(members []*vmResource) error {
	if b := p.plan.Backoff; b != nil && b.Failures > 1 {
		return problem.Config("RepeatedFailures", "%d rounds of VMs have failed, so replacements are spaced out; the last was %s", b.Failures, b.Message)
	}
	var first plan.Finding
	var names []string
	for _, va := range members {
		if failure, failed := status.VMFailure(va); failed {
			first, names = cmp.Or(first, plan.Finding{Reason: failure.Reason, Message: failure.Message}), append(names, va.Name)
		}
	}
	switch len(names) {
	case 0:
		return nil
	case 1:
		return problem.Config(first.Reason, "%s: %s", names[0], first.Message)
	}
	return problem.Config(first.Reason, "%s: %s (also failing: %s)", names[0], first.Message, problem.List(names[1:]))
}

func (p *pass) pause() plan.Finding {
	if by := p.Pause(p.Snapshot.Now); by != "" {
		return plan.Finding{Reason: "Paused", Message: "nothing is changed while the pool is paused by " + by}
	}
	if p.Snapshot.Policy.ObserveOnly {
		return plan.Finding{Reason: "ObserveOnly", Message: "nothing is changed in vSphere or on Agents; see status.plannedActions"}
	}
	return plan.Finding{}
}

func (p *pass) overlap() plan.Finding {
	if len(p.Overlapping) == 0 {
		return plan.Finding{}
	}
	var names []string
	for _, other := range p.Overlapping {
		names = append(names, other.Namespace+"/"+other.Name)
	}
	return plan.Finding{Reason: "SelectorsOverlap", Message: "this pool and " + problem.List(names) + " can take each other's Agents, so " +
		"the selectors of waiting AgentMachines are narrowed; give each pool a label of its own and select on it"}
}

func (p *pass) deletion(members []*vmResource) plan.Finding {
	policy := p.Snapshot.Policy
	var bound []string
	for _, va := range members {
		if va.Status.VM.Phase == v1alpha1.PhaseBound {
			bound = append(bound, va.Name)
		}
	}
	switch {
	case !policy.Deleting:
		return plan.Finding{}
	case policy.Paused:
		return plan.Finding{Reason: "Paused", Message: "the deletion waits while the pool is paused by " + p.Pause(p.Snapshot.Now)}
	case len(members) == 0 || policy.KeepsVMs():
		return plan.Finding{Reason: "CleaningUp", Message: "removing what is left of the pool"}
	case len(bound) > 0:
		return plan.Finding{Reason: "WaitingForMachines", Message: fmt.Sprintf("%d VMs still serve Machines (%s); scale the NodePool to 0, "+
			"or set spec.cleanupPolicy to Retain to keep them", len(bound), problem.List(bound))}
	case policy.NoDeletions:
		return plan.Finding{Reason: "DeletionsDisabled", Message: "the pool's VMs are kept because of --disable-deletions"}
	}
	if err := p.vmProblem(members); err != nil {
		return plan.Finding{Reason: problem.Of(err).Reason, Message: "the deletion waits for " + err.Error()}
	}
	return plan.Finding{Reason: "ReleasingVMs", Message: fmt.Sprintf("releasing %d VMs", len(members))}
}
