package observe

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

// Overlapping returns the pools that can take this pool's Agents, or whose Agents this pool's Machines can take.
func (w *World) Overlapping(ctx context.Context, r client.Reader, pools []*hub.Pool) ([]*hub.Pool, error) {
	mine, invalid := w.selector()
	var found []*hub.Pool
	for _, other := range pools {
		if w.NodePool == nil || (other.Namespace == w.Pool.Namespace && other.Spec.NodePool == w.Pool.Spec.NodePool) {
			continue
		}
		_, namespace, err := AgentNamespace(ctx, r, other)
		if err != nil {
			return nil, err
		}
		if namespace != w.AgentNamespace {
			continue
		}
		peer, err := Read(ctx, r, other)
		if err != nil {
			return nil, err
		}
		theirs, err := peer.selector()
		weTakeTheirs := invalid == nil && peer.servable(mine)
		theyTakeOurs := err == nil && w.servable(theirs)
		if peer.NodePool != nil && (weTakeTheirs || theyTakeOurs) {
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
