package pool

import (
	"context"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

// awaitNamespace ends a pass that could not read a namespace. What it cannot see may be in use, so it starts no work.
func (m Manager) awaitNamespace(ctx context.Context, key hub.PoolKey, memory Memory, missing error) (Next, error) {
	pool, err := hub.GetPool(ctx, m.Hub.Live, key)
	if err != nil || pool == nil {
		return Next{}, err
	}
	generation := pool.Generation
	pool, err = m.Status.Pool(ctx, pool, func(pool *hub.Pool) error {
		status.OfPool(pool).At(generation).Fail(v1alpha1.ConditionDemandFound, missing)
		pool.Status.ObservedGeneration = generation
		// No plan was made, so the pool neither asks its neighbours for room nor offers any.
		pool.Status.PlannedWith = ""
		pool.Status.Quota = nil
		return nil
	})
	if err != nil {
		return Next{}, err
	}
	return Next{
		Announced:  memory.Announced,
		Retry:      problem.Of(missing).Message,
		Decision:   "held up by " + hub.ReasonNamespaceNotGranted,
		Pool:       pool,
		ObservedAt: time.Now(),
	}, nil
}

// missingNamespace is the pass's problem with its Machines' namespace, if it has one. Granting a namespace changes
// nothing that is watched, so only a retry is sure to notice.
func (p *pass) missingNamespace() error {
	if problem.Is(p.Demand, hub.ReasonNamespaceNotGranted) {
		return p.Demand
	}
	return nil
}
