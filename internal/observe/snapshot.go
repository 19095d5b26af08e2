package observe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

// Reasons of the Releasing condition from which there is no way back.
const (
	ReasonDestroying = "Destroying"
	ReasonDestroyed  = "Destroyed"
)

// Observation is a snapshot and the objects behind it.
type Observation struct {
	*World
	Snapshot plan.Snapshot
	// Members parallels the snapshot's VMs.
	Members     []Member
	Pairs       map[string]hub.Pair
	Overlapping []*v1alpha1.VsphereAgentPool
	// Demand is the DemandProblem.
	Demand error

	MatchingAgents, BoundAgents int32
}

// Member is a VsphereAgent with its Agent and Machine.
type Member struct {
	Resource *v1alpha1.VsphereAgent
	hub.Usage
}

// Observe builds a snapshot from the caches and the pool's VsphereAgents.
func (w *World) Observe(ctx context.Context, c *hub.Clients, members []*v1alpha1.VsphereAgent, now time.Time) (*Observation, error) {
	o := &Observation{World: w, Pairs: map[string]hub.Pair{}}
	o.Snapshot = plan.Snapshot{Now: now, Policy: w.policy(now)}
	// An edit may be the remedy, so it deserves a try at once.
	if s := &w.Pool.Status; s.ObservedGeneration == w.Pool.Generation {
		o.Snapshot.Backoff, o.Snapshot.FullDomains = s.Backoff, s.FullDomains
	}
	var pools v1alpha1.VsphereAgentPoolList
	if err := c.Cache.List(ctx, &pools); err != nil {
		return nil, err
	}
	var err error
	if o.Overlapping, err = w.Overlapping(ctx, c.Cache, pools.Items); err != nil {
		return nil, err
	}
	o.Demand = w.DemandProblem(pools.Items)
	for _, va := range members {
		usage, err := c.CachedUsage(ctx, w.Host(va))
		if err != nil {
			return nil, err
		}
		o.Add(Member{va, usage})
	}
	if err := o.readDemand(ctx, c.Cache); err != nil {
		return nil, err
	}
	o.Snapshot.DemandKnown, o.Snapshot.Blocked = o.Demand == nil, o.obstacle()
	return o, nil
}

func (o *Observation) obstacle() string {
	switch {
	case o.Demand != nil:
		return v1alpha1.ConditionDemandFound + " is False"
	case o.InfraEnvProblem() != nil:
		return v1alpha1.ConditionInfraEnvAvailable + " is False"
	case !status.OfPool(o.Pool).Holds(v1alpha1.ConditionVsphereReady):
		return v1alpha1.ConditionVsphereReady + " is not True"
	case !o.ISO(o.Pool).Usable() && !o.Snapshot.Policy.Frozen():
		return v1alpha1.ConditionISOReady + " is not True"
	}
	return ""
}

// readDemand reads the AgentMachines and the Agents. A bind shows on both, and either may be seen first.
func (o *Observation) readDemand(ctx context.Context, cache client.Reader) error {
	var machines hub.AgentMachineList
	if err := cache.List(ctx, &machines, client.MatchingFields{hub.IndexNodePool: o.nodePoolKey().String()}); err != nil {
		return err
	}
	var agents hub.AgentList
	if err := cache.List(ctx, &agents, client.InNamespace(o.AgentNamespace)); err != nil {
		return err
	}
	notFree := map[string]bool{}
	for _, member := range o.Members {
		if member.Agent != nil {
			notFree[member.Agent.Name] = true
		}
	}
	for i := range machines.Items {
		notFree[machines.Items[i].AgentName()] = true
	}
	served := o.readAgents(agents.Items, notFree)
	slices.SortFunc(machines.Items, func(a, b hub.AgentMachine) int { return cmp.Compare(a.Name, b.Name) })
	for i := range machines.Items {
		am := &machines.Items[i]
		if am.Namespace != o.MachineNamespace {
			if am.Namespace == derivedNamespace(o.Pool) && o.Demand == nil {
				o.Demand = problem.Config("WrongControlPlaneNamespace", "spec.controlPlaneNamespace is %q, but the NodePool's "+
					"AgentMachines are in %q; correct or remove it", o.MachineNamespace, am.Namespace)
			}
			continue
		}
		pair := hub.Pair{Key: client.ObjectKeyFromObject(am), AgentMachine: am}
		var err error
		if pair.Machine, err = hub.Get[hub.Machine](ctx, cache, pair.Key); err != nil {
			return err
		}
		o.Pairs[am.Name] = pair
		o.Snapshot.Claims = append(o.Snapshot.Claims, o.claim(pair, served[pair.Key]))
	}
	return nil
}

// readAgents counts the Agents, notes the free ones, and returns the AgentMachines that they name.
func (o *Observation) readAgents(agents []hub.Agent, notFree map[string]bool) map[types.NamespacedName]bool {
	served := map[types.NamespacedName]bool{}
	matching := labels.SelectorFromValidatedSet(o.specLabels())
	for i := range agents {
		agent := &agents[i]
		if key, ok := agent.ClaimedBy(); ok {
			key.Namespace = cmp.Or(key.Namespace, o.MachineNamespace)
			served[key] = true
		}
		if agent.Free() && !notFree[agent.Name] {
			o.Snapshot.FreeHosts = append(o.Snapshot.FreeHosts, agent.Labels)
		}
		if matching.Matches(labels.Set(agent.Labels)) && !agent.Fenced() {
			o.MatchingAgents++
			if agent.Bound() {
				o.BoundAgents++
			}
		}
	}
	return served
}

func (o *Observation) claim(pair hub.Pair, served bool) plan.Claim {
	am := pair.AgentMachine
	claim := plan.Claim{
		Name: am.Name, Waiting: am.Waiting(), HasAgent: served || am.AgentName() != "", Ready: am.Ready(),
		Deleting: pair.Deleting(), Paused: am.Paused(), Running: pair.Machine != nil && pair.Machine.Running(),
		Selector: labels.Nothing(), CreatedAt: am.CreationTimestamp.Time,
	}
	if !claim.HasAgent && !claim.Waiting {
		claim.Silence = whySilent(pair)
	}
	if !claim.HasAgent {
		narrowed := Narrowed(am.Spec.AgentLabelSelector, o.Overlapping)
		claim.Reselect = !equality.Semantic.DeepEqual(narrowed, am.Spec.AgentLabelSelector)
		if selector, err := asSelector(narrowed); err == nil {
			claim.Selector, claim.Servable = selector, o.servable(selector)
		}
	}
	return claim
}

// whySilent names the likely cause when an AgentMachine has no Agent and the provider does not ask for one.
func whySilent(pair hub.Pair) string {
	am, namespace := pair.AgentMachine, pair.Key.Namespace
	switch {
	case am.Paused():
		return "remove the annotation cluster.x-k8s.io/paused from the AgentMachine"
	case am.ProviderError() != "":
		return "mend the error that the provider reports: " + am.ProviderError()
	case am.SeenByProvider() && pair.Machine != nil && pair.Machine.Spec.Bootstrap.DataSecretName != "":
		return fmt.Sprintf("the user-data Secret %s/%s is probably missing or unreadable; see the NodePool's conditions and the provider's log",
			namespace, pair.Machine.Spec.Bootstrap.DataSecretName)
	}
	return "the provider is probably not running; see its pod and its log in the namespace " + namespace
}

// Stage says how far a VsphereAgent's VM has come.
func Stage(pool *v1alpha1.VsphereAgentPool, va *v1alpha1.VsphereAgent) plan.Stage {
	switch record := &va.Status.Record; {
	case record.PoweredOnAt != nil || (record.Server == "" && va.Status.VM.BIOSUUID != ""): // the latter is agent-forge-operator's
		return plan.Started
	case record.ID != "" || record.CreatingSince != nil:
		return plan.Creating
	case record.Server != "" || va.Annotations[v1alpha1.AnnotationPoolUID] == string(pool.UID):
		return plan.Pending
	}
	return plan.Unknown
}

// Add puts a member into the snapshot.
func (o *Observation) Add(m Member) {
	va, conditions := m.Resource, status.OfVM(m.Resource)
	seen, record, releasing := &va.Status.VM, &va.Status.Record, conditions.Get(v1alpha1.ConditionReleasing)
	vm := plan.VM{
		Name: va.Name, CreatedAt: va.CreationTimestamp.Time, Stage: Stage(o.Pool, va), StartedAt: timeOf(record.PoweredOnAt),
		Domain: record.FailureDomain, TemplateHash: record.TemplateHash, ISOHash: record.ISOURLHash,
		Manual: va.Annotations[v1alpha1.AnnotationManual] != "", Restored: record.Restored, Deleting: va.DeletionTimestamp != nil,
		Phase: seen.Phase, Reason: seen.Reason, PhaseSince: timeOf(seen.LastTransitionTime),
		ProvisionFailure: conditions.Failure(v1alpha1.ConditionProvisioned), Trouble: conditions.Failure(v1alpha1.ConditionVMRunning),
		ApprovalRecorded: conditions.Get(v1alpha1.ConditionAgentApproved).Status == metav1.ConditionTrue,
		ReleaseBegun:     releasing.Status != "", Destroying: releasing.Reason == ReasonDestroying || releasing.Reason == ReasonDestroyed,
		HadAgent: seen.AgentRef != nil, HadMachine: seen.MachineRef != nil,
	}
	if vm.TemplateHash == "" {
		vm.Domain = o.Domain(va.Annotations[v1alpha1.AnnotationFailureDomain]).Name
	}
	if agent := cmp.Or(m.Elsewhere, m.Agent); agent != nil {
		_, labelled := agent.ClaimedBy()
		vm.Agent = &plan.Agent{
			Labelled: labelled, InCluster: agent.InCluster(), Free: agent.Free(), Healthy: agent.Healthy(),
			Returning: agent.Returning(), Fenced: agent.Fenced(), InstallationFailed: agent.InstallationFailed(),
		}
		if !vm.Agent.Healthy {
			vm.Agent.Complaint = agent.Complaint()
		}
		if !agent.Bound() {
			vm.Agent.Configured, vm.Agent.Configurable = o.configured(agent, va)
		}
	}
	if pair := m.Machine; pair != nil {
		vm.Machine = &plan.Machine{Name: pair.Key.Name, Draining: pair.Draining(), LetGo: m.LetGo}
		vm.Machine.Installed = pair.AgentMachine != nil && pair.AgentMachine.Ready()
		vm.Machine.Own = pair.Machine != nil && pair.Key.Namespace == o.MachineNamespace &&
			pair.Machine.Annotations[hub.AnnotationNodePool] == o.nodePoolKey().String()
	}
	o.Members, o.Snapshot.VMs = append(o.Members, m), append(o.Snapshot.VMs, vm)
}

func timeOf(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}
