package preflight

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/problem"
)

// checkNodePool returns only the errors that kept it from looking. Its findings go into the report.
func (c *checker) checkNodePool(ctx context.Context, r *Report, w *observe.World) error {
	pools, err := c.otherPools(ctx, w.Pool)
	if err != nil {
		return err
	}
	r.judge(NodePool, w.DemandProblem(pools), "the pool's Agents will match the NodePool %s", w.Pool.Spec.NodePool)
	pausedBy := w.Pause(time.Now())
	if pausedBy != "" {
		r.add(NodePool, Warning, "Paused", "nothing is done while the pool is paused by %s; remove that to resume", pausedBy)
	}
	overlapping, err := w.Overlapping(ctx, c.hub, pools)
	for _, other := range overlapping {
		r.add(NodePool, Warning, "SelectorsOverlap", "this pool and %s can take each other's Agents; give each a label of its own and select on it",
			nameBeside(other, w.Pool))
	}
	return err
}

// nameBeside names another pool, with its kind if that is not the pool's own.
func nameBeside(other, pool *hub.Pool) string {
	if other.Kind == pool.Kind {
		return other.Key().String()
	}
	return "the " + other.Kind.Pool + " " + other.Key().String()
}

// otherPools returns the pools of the hub and of the file, less this one. It also gives a pool from a file the UID, age
// and status of the one that it would update.
func (c *checker) otherPools(ctx context.Context, pool *hub.Pool) ([]*hub.Pool, error) {
	onHub, err := c.poolsOfHub(ctx, pool)
	if err != nil {
		return nil, err
	}
	others := slices.Clone(c.earlier)
	for _, live := range onHub {
		same := func(p *hub.Pool) bool { return p.Key() == live.Key() }
		if same(pool) {
			pool.UID = live.UID
			pool.CreationTimestamp = live.CreationTimestamp
			*pool.Status = *live.Status
		} else if !slices.ContainsFunc(c.earlier, same) {
			others = append(others, live)
		}
	}
	return others, nil
}

// poolsOfHub lists what the user may see. A user needs rights only to the pool's own kind in its own namespace.
func (c *checker) poolsOfHub(ctx context.Context, pool *hub.Pool) ([]*hub.Pool, error) {
	var all []*hub.Pool
	for _, kind := range hub.Kinds {
		pools, err := kind.ListPools(ctx, c.hub)
		if apierrors.IsForbidden(err) {
			pools, err = kind.ListPools(ctx, c.hub, client.InNamespace(pool.Namespace))
		}
		unserved := meta.IsNoMatchError(err) || runtime.IsNotRegisteredError(err)
		withheld := apierrors.IsForbidden(err) && kind != pool.Kind
		if err != nil && !unserved && !withheld {
			return nil, problem.Transient("HubUnreadable", "cannot list the other pools: %w; check your permissions", err)
		}
		all = append(all, pools...)
	}
	return all, nil
}
