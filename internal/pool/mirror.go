package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/images"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/story"
	"github.com/poolforge/poolforge/internal/vm"
)

var errOvertaken = errors.New("the record changed since it was judged")

// mirror writes the plan to the pool's status and then to each member's. In that order a crash counts a failure
// twice rather than not at all.
func (p *pass) mirror(ctx context.Context) error {
	machineKind, err := apiutil.GVKForObject(&hub.Machine{}, p.Hub.Live.Scheme())
	if err != nil {
		return err
	}
	judged := make([]*hub.Member, len(p.Members))
	for i, member := range p.Members {
		judged[i] = judge(member, p.plan.States[i], machineKind.GroupVersion().String())
		p.fillRecipe(&judged[i].Status.Record)
		judged[i].Status.Progress.Installed = plan.Installed(&p.Snapshot.VMs[i], p.plan.States[i])
	}
	generation := p.Pool.Generation
	p.Pool, err = p.Status.Pool(ctx, p.Pool, func(pool *hub.Pool) error {
		p.mirrorCounts(pool.Status, judged)
		// A pass that overlaps with this one may have recorded a retirement, which must not be forgotten.
		if hub.Equal(pool.Status.Rollout, p.Pool.Status.Rollout) {
			pool.Status.Rollout = p.plan.RolloutStatus
		}
		p.mirrorConditions(status.OfPool(pool).At(generation), judged)
		p.mirrorAddresses(pool.Status, status.OfPool(pool).At(generation))
		images.ForgetFailuresIfClosed(pool)
		pool.Status.ObservedGeneration = generation
		return nil
	})
	if err != nil {
		return err
	}
	return p.writeMembers(ctx, judged)
}

// judge returns a copy of a member with its phase and its references as the plan saw them.
func judge(member observe.Member, state plan.State, machineAPIVersion string) *hub.Member {
	judged := member.Copy()
	status.SetState(judged, state)
	seen := &judged.Status.VM
	if member.Agent != nil {
		seen.AgentRef = &corev1.ObjectReference{
			APIVersion: hub.AgentVersion.String(), Kind: "Agent", Namespace: member.Agent.Namespace, Name: member.Agent.Name,
		}
	}
	if member.Machine != nil {
		seen.MachineRef = machineRef(seen.MachineRef, member.Machine, machineAPIVersion)
	}
	// An Agent or a Machine shows that the VM is known to this hub by more than its marker.
	if member.Agent != nil || member.Machine != nil {
		judged.Status.Record.Restored = false
	}
	judged.Status.Progress.BoundAgent = boundAgent(member, state)
	// A VM that was given up and is taken up again starts afresh.
	if state.Unbound() && member.Status.VM.Phase == v1alpha1.PhaseOrphaned {
		vm.ForgetProvisionFailure(judged)
	}
	// A retained host that has come back is free of its Machine.
	if state.Unbound() {
		seen.MachineRef = nil
	}
	if state.Unbound() || state.Phase == v1alpha1.PhaseBound {
		judged.Status.Progress.Release = v1alpha1.Release{}
		status.OfVM(judged).Remove(v1alpha1.ConditionReleasing)
	}
	story.Follow(member.Member, judged, member.Usage)
	return judged
}

// fillRecipe gives the active ISO's recipe to a VM of that ISO that the first release made, and completes that of an adopted VM.
func (p *pass) fillRecipe(record *v1alpha1.VMRecord) {
	active := &p.Pool.Status.ISO
	bootedIt := record.ISORecipe == "" && record.ISOURLHash != "" && record.ISOURLHash == active.URLHash
	if bootedIt || plan.FitsRecipe(record.ISORecipe, active.Recipe) {
		record.ISORecipe = active.Recipe
	}
}

// boundAgent names the Agent that was last seen bound with no Machine, until it leaves its cluster or gets a Machine.
func boundAgent(member observe.Member, state plan.State) string {
	earlier := member.Status.Progress.BoundAgent
	switch {
	case state.Phase == v1alpha1.PhaseBound && state.Reason == plan.ReasonMachineNotFound:
		return client.ObjectKeyFromObject(cmp.Or(member.Elsewhere, member.Agent)).String()
	case member.Machine != nil || slices.Contains(member.OutsideClusters, earlier):
		return ""
	}
	return earlier
}

// machineRef refers to a pair's Machine. While only the AgentMachine is left, the earlier reference keeps the UID.
func machineRef(earlier *corev1.ObjectReference, pair *hub.Pair, apiVersion string) *corev1.ObjectReference {
	if pair.Machine == nil && earlier != nil && earlier.Name == pair.Key.Name {
		return earlier
	}
	ref := &corev1.ObjectReference{APIVersion: apiVersion, Kind: "Machine", Namespace: pair.Key.Namespace, Name: pair.Key.Name}
	if pair.Machine != nil {
		ref.UID = pair.Machine.UID
	}
	return ref
}

func (p *pass) mirrorCounts(stored *hub.PoolStatus, members []*hub.Member) {
	stored.NextSerial = max(stored.NextSerial, p.nextSerial)
	stored.Counts = p.plan.Counts
	stored.MatchingAgents = p.MatchingAgents
	stored.BoundAgents = p.BoundAgents
	stored.AvailableAgents = p.MatchingAgents - p.BoundAgents
	stored.PlannedActions = p.plan.Actions
	stored.PlannedWith = p.Settings()
	stored.Backoff = p.plan.Backoff
	stored.FullDomains = p.plan.FullDomains
	stored.FailedDomains = p.plan.FailedDomains
	stored.Spares = p.plan.Spares
	stored.Quota = p.standing()
	stored.DemandHistory = p.plan.DemandHistory

	stored.OwnedVMs = nil
	for _, member := range members {
		stored.OwnedVMs = append(stored.OwnedVMs, member.Status.VM)
	}
	slices.SortStableFunc(stored.OwnedVMs, func(a, b v1alpha1.VMStatus) int { return cmp.Compare(a.Name, b.Name) })

	stored.ISO.SignalReceived = cmp.Or(p.memory.RefreshSignal, stored.ISO.SignalReceived)
	// agent-forge-operator stored the whole URL, which is a credential. A frozen pool never refreshes, so it goes here.
	url := stored.ISO.URL
	if url != "" && url != iso.Redact(url) {
		stored.ISO.URL = iso.Redact(url)
		stored.ISO.URLHash = iso.HashURL(url)
	}
}

// writeMembers stores the judgements. One whose record has changed meanwhile is dropped, with the release that it
// asked for, and the pool is planned again in a moment.
func (p *pass) writeMembers(ctx context.Context, judged []*hub.Member) error {
	// The first write of a new VM's provisioning records its phase, and one from here would only collide with that.
	brandNew := make([]bool, len(judged))
	for _, task := range p.plan.Tasks {
		brandNew[task.VM] = task.Kind == plan.Provision && p.Members[task.VM].Status.VM.Phase == ""
	}
	p.overtaken = make([]bool, len(judged))
	err := inParallel(p.Parallelism, judged, func(i int, member *hub.Member) error {
		if brandNew[i] {
			return nil
		}
		err := p.writeMember(ctx, p.Members[i], member)
		p.overtaken[i] = errors.Is(err, errOvertaken) || apierrors.IsNotFound(err)
		if p.overtaken[i] {
			return nil
		}
		return err
	})
	p.plan.Tasks = slices.DeleteFunc(p.plan.Tasks, func(task plan.Task) bool { return p.overtaken[task.VM] && task.Kind == plan.Release })
	return err
}

func (p *pass) writeMember(ctx context.Context, seen observe.Member, judged *hub.Member) error {
	current := !seen.Migrated() && seen.Status.ObservedGeneration == seen.Generation
	if current && hub.Equal(seen.Status, judged.Status) {
		return nil
	}
	_, err := p.Status.VM(ctx, seen.Member, func(member *hub.Member) error {
		if member.ResourceVersion != seen.ResourceVersion {
			return errOvertaken
		}
		*member.Status = *judged.Status
		return nil
	})
	if err == nil && !seen.Status.Record.Restored {
		measure(seen, judged)
	}
	return err
}
