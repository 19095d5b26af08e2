package observe

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/problem"
)

func poolID(pool *hub.Pool) string {
	return hub.LabelValue(pool.Namespace + "." + pool.Name)
}

// specLabels are spec.agent.labels without the spaces that pasting adds, and that no label can contain.
func (w *World) specLabels() labels.Set {
	set := labels.Set{}
	for key, value := range w.Pool.Spec.Agent.Labels {
		set[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return set
}

// appliedLabels are those that the pool puts on the Agent of a VM in a domain.
func (w *World) appliedLabels(domain string) labels.Set {
	set := labels.Merge(labels.Set{v1alpha1.LabelRole: w.Pool.Spec.Agent.Role}, w.specLabels())
	set[v1alpha1.LabelAgentPool] = poolID(w.Pool)
	if domain != "" {
		set[v1alpha1.LabelFailureDomain] = domain
	}
	return set
}

// lateLabels begin the keys that assisted-service adds once it knows the hardware. They get the benefit of the doubt.
var lateLabels = []string{
	"agent-install.openshift.io/", "inventory.agent-install.openshift.io/", "agentclassification.agent-install.openshift.io/",
}

// couldMatch reports whether the Agent of a new VM in a domain would match.
func (w *World) couldMatch(selector labels.Selector, domain string) bool {
	expected := labels.Set{hub.LabelInfraEnv: w.Pool.Spec.InfraEnv}
	if w.InfraEnv != nil {
		maps.Copy(expected, w.InfraEnv.Spec.AgentLabels)
	}
	maps.Copy(expected, w.appliedLabels(domain))
	requirements, _ := selector.Requirements()
	return !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		late := slices.ContainsFunc(lateLabels, func(prefix string) bool { return strings.HasPrefix(r.Key(), prefix) })
		return !r.Matches(expected) && (!late || expected.Has(r.Key()))
	})
}

// servable reports whether a new VM in some domain would match.
func (w *World) servable(selector labels.Selector) bool {
	return slices.ContainsFunc(w.Pool.Spec.Domains, func(domain string) bool { return w.couldMatch(selector, domain) })
}

// matchingDomains are the failure domains whose VMs the NodePool can take.
func (w *World) matchingDomains() []string {
	selector, err := w.selector()
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(w.Pool.Spec.Domains), func(domain string) bool { return !w.couldMatch(selector, domain) })
}

func (w *World) selector() (labels.Selector, error) {
	if w.NodePool == nil || w.NodePool.Spec.Platform.Agent == nil {
		return labels.Everything(), nil
	}
	return asSelector(w.NodePool.Spec.Platform.Agent.AgentLabelSelector)
}

// asSelector follows the agent provider, for which no selector matches every Agent.
func asSelector(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return labels.Everything(), nil
	}
	return metav1.LabelSelectorAsSelector(selector)
}

func (w *World) labelProblem() error {
	own := w.specLabels()
	for _, key := range slices.Sorted(maps.Keys(own)) {
		faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(own[key])...)
		if key == hub.LabelMachineRef {
			faults = []string{"the agent provider sets this label"}
		}
		if len(faults) > 0 {
			return problem.Config("InvalidLabels", "spec.agent.labels: %q: %q cannot be used: %s; correct it", key, own[key], faults[0])
		}
	}
	selector, err := w.selector()
	if err != nil {
		return problem.Config("InvalidSelector", "the NodePool's spec.platform.agent.agentLabelSelector is invalid: %w; correct it", err)
	}
	if !w.servable(selector) {
		return problem.Config("LabelsNeverMatch", "spec.agent.labels (%s) can never match the NodePool's selector (%s); change one of them", own, selector)
	}
	return nil
}

// Overlapping returns the pools that can take this pool's Agents, or whose Agents this pool's Machines can take.
func (w *World) Overlapping(ctx context.Context, r client.Reader, pools []*hub.Pool) ([]*hub.Pool, error) {
	mine, invalid := w.selector()
	var found []*hub.Pool
	for _, other := range pools {
		if w.NodePool == nil || (other.Namespace == w.Pool.Namespace && other.Spec.NodePool == w.Pool.Spec.NodePool) {
			continue
		}
		if _, namespace, err := AgentNamespace(ctx, r, other); err != nil {
			return nil, err
		} else if namespace != w.AgentNamespace {
			continue
		}
		peer, err := Read(ctx, r, other)
		if err != nil {
			return nil, err
		}
		theirs, err := peer.selector()
		if peer.NodePool != nil && ((invalid == nil && peer.servable(mine)) || (err == nil && w.servable(theirs))) {
			found = append(found, other)
		}
	}
	slices.SortFunc(found, func(a, b *hub.Pool) int { return strings.Compare(poolID(a), poolID(b)) })
	return found, nil
}

// Narrowed is an AgentMachine's selector without agent-forge-operator's pin, which no Agent of ours carries,
// and without the Agents of overlapping pools. Hosts of no pool, such as bare metal, still match.
func Narrowed(selector *metav1.LabelSelector, overlapping []*hub.Pool) *metav1.LabelSelector {
	if selector == nil && len(overlapping) == 0 {
		return nil
	}
	narrowed := &metav1.LabelSelector{}
	if selector != nil {
		selector.DeepCopyInto(narrowed)
	}
	delete(narrowed.MatchLabels, v1alpha1.LabelAgentMachine)
	if len(overlapping) == 0 {
		return narrowed
	}
	i := slices.IndexFunc(narrowed.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
		return r.Key == v1alpha1.LabelAgentPool && r.Operator == metav1.LabelSelectorOpNotIn
	})
	if i < 0 {
		i = len(narrowed.MatchExpressions)
		narrowed.MatchExpressions = append(narrowed.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: v1alpha1.LabelAgentPool, Operator: metav1.LabelSelectorOpNotIn})
	}
	excluded := &narrowed.MatchExpressions[i].Values
	for _, other := range overlapping {
		if !slices.Contains(*excluded, poolID(other)) {
			*excluded = append(*excluded, poolID(other))
		}
	}
	return narrowed
}
