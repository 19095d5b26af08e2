package preflight

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/problem"
)

// checkNodePool returns only the errors that kept it from looking. Its findings go into the report.
func (c *checker) checkNodePool(ctx context.Context, r *Report, w *observe.World, pool *v1alpha1.VsphereAgentPool) error {
	others, err := c.otherPools(ctx, pool)
	if err != nil {
		return err
	}
	// The view is made again, because otherPools may have given the pool an age and a status.
	w.Pool = hub.VSphere.ViewPool(pool)
	var pools []*hub.Pool
	for i := range others {
		pools = append(pools, hub.VSphere.ViewPool(&others[i]))
	}
	r.judge(NodePool, w.DemandProblem(pools), "the pool's Agents will match the NodePool %s", w.Pool.Spec.NodePool)
	pausedBy := w.Pause(time.Now())
	if pausedBy != "" {
		r.add(NodePool, Warning, "Paused", "nothing is done while the pool is paused by %s; remove that to resume", pausedBy)
	}
	overlapping, err := w.Overlapping(ctx, c.hub, pools)
	for _, other := range overlapping {
		r.add(NodePool, Warning, "SelectorsOverlap", "this pool and %s/%s can take each other's Agents; give each a label of its own and select on it",
			other.Namespace, other.Name)
	}
	return err
}

// otherPools returns the pools of the hub and of the file, less this one. It also gives a pool from a file the age
// and status of the one that it would update.
func (c *checker) otherPools(ctx context.Context, pool *v1alpha1.VsphereAgentPool) ([]v1alpha1.VsphereAgentPool, error) {
	var list v1alpha1.VsphereAgentPoolList
	err := c.hub.List(ctx, &list)
	if apierrors.IsForbidden(err) {
		err = c.hub.List(ctx, &list, client.InNamespace(pool.Namespace))
	}
	if err != nil && !meta.IsNoMatchError(err) {
		return nil, problem.Transient("HubUnreadable", "cannot list the other pools: %w; check your permissions", err)
	}
	others := slices.Clone(c.earlier)
	for _, live := range list.Items {
		same := func(p v1alpha1.VsphereAgentPool) bool { return p.Namespace == live.Namespace && p.Name == live.Name }
		if same(*pool) {
			pool.CreationTimestamp = live.CreationTimestamp
			pool.Status = live.Status
		} else if !slices.ContainsFunc(c.earlier, same) {
			others = append(others, live)
		}
	}
	return others, nil
}
