package observe

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
)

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
		pair.Machine, err = hub.Get[hub.Machine](ctx, cache, pair.Key)
		if err != nil {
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
		key, ok := agent.ClaimedBy()
		if ok {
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
