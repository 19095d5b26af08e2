package observe

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
)

// readDemand reads the AgentMachines and the Agents. A bind shows on both, and either may be seen first.
func (o *Observation) readDemand(ctx context.Context, cache client.Reader, directory *Directory) error {
	var machines hub.AgentMachineList
	if err := cache.List(ctx, &machines, client.MatchingFields{hub.IndexNodePool: o.nodePoolKey().String()}); err != nil {
		return err
	}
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
		pair.Machine, err = hub.Get[hub.Machine](ctx, cache, pair.Key)
		if err != nil {
			return err
		}
		served, err := o.isServed(ctx, cache, am)
		if err != nil {
			return err
		}
		o.Pairs[am.Name] = pair
		o.Snapshot.Claims = append(o.Snapshot.Claims, o.claim(pair, served))
	}
	return o.readFreeHosts(ctx, cache, directory, machines.Items)
}

// agentsWith reads the Agents in the pool's namespace for Agents that hub.IndexLabel has under a label.
func (o *Observation) agentsWith(ctx context.Context, cache client.Reader, label string) ([]hub.Agent, error) {
	options := []client.ListOption{client.InNamespace(o.AgentNamespace)}
	if label != anyLabel {
		options = append(options, client.MatchingFields{hub.IndexLabel: label})
	}
	var agents hub.AgentList
	err := cache.List(ctx, &agents, options...)
	return agents.Items, err
}

// readFreeHosts notes the free Agents of others that a waiting Machine may be able to take.
func (o *Observation) readFreeHosts(ctx context.Context, cache client.Reader, directory *Directory, machines []hub.AgentMachine) error {
	wanted := sets.New[string]()
	for _, claim := range o.Snapshot.Claims {
		if claim.Waiting && !claim.HasAgent {
			wanted.Insert(directory.rarestLabel(o.AgentNamespace, claim.Selector))
		}
	}
	passedOver := sets.New[string]()
	for i := range machines {
		passedOver.Insert(machines[i].AgentName())
	}
	for _, member := range o.Members {
		if member.Agent != nil {
			passedOver.Insert(member.Agent.Name)
		}
	}
	for _, label := range sets.List(wanted) {
		free, err := o.agentsWith(ctx, cache, hub.FreeWith(label))
		if err != nil {
			return err
		}
		for i := range free {
			if !passedOver.Has(free[i].Name) {
				passedOver.Insert(free[i].Name)
				o.Snapshot.FreeHosts = append(o.Snapshot.FreeHosts, free[i].Labels)
			}
		}
	}
	return nil
}

// isServed reports whether the AgentMachine names an Agent, or an Agent names it.
func (o *Observation) isServed(ctx context.Context, cache client.Reader, am *hub.AgentMachine) (bool, error) {
	if am.AgentName() != "" {
		return true, nil
	}
	claimed, err := o.agentsWith(ctx, cache, hub.LabelMachineRef+"="+am.Name)
	for i := range claimed {
		claimant, _ := claimed[i].ClaimedBy()
		if cmp.Or(claimant.Namespace, o.MachineNamespace) == am.Namespace {
			return true, nil
		}
	}
	return false, err
}

// countAgents counts the Agents that have the pool's labels, whoever made them.
func (o *Observation) countAgents(ctx context.Context, cache client.Reader, directory *Directory) error {
	matching := labels.SelectorFromValidatedSet(o.specLabels())
	agents, err := o.agentsWith(ctx, cache, directory.rarestLabel(o.AgentNamespace, matching))
	for i := range agents {
		agent := &agents[i]
		if !matching.Matches(labels.Set(agent.Labels)) || agent.Fenced() {
			continue
		}
		o.MatchingAgents++
		if agent.Bound() {
			o.BoundAgents++
		}
	}
	return err
}

func (o *Observation) claim(pair hub.Pair, served bool) plan.Claim {
	am := pair.AgentMachine
	claim := plan.Claim{
		Name: am.Name, Waiting: am.Waiting(), HasAgent: served, Ready: am.Ready(),
		Deleting: pair.Deleting(), Paused: am.Paused(), Running: pair.Machine != nil && pair.Machine.Running(),
		Selector: labels.Nothing(), CreatedAt: am.CreationTimestamp.Time,
	}
	if !claim.HasAgent && !claim.Waiting {
		claim.Silence = whySilent(pair)
	}
	if !claim.HasAgent {
		narrowed := Narrowed(am.Spec.AgentLabelSelector, o.Overlapping)
		claim.Reselect = !equality.Semantic.DeepEqual(narrowed, am.Spec.AgentLabelSelector)
		selector, err := asSelector(narrowed)
		if err == nil {
			claim.Selector = selector
			claim.Servable = o.InfraEnv == nil || o.servable(selector)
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
