package pool

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

// awaitNamespace ends a pass that could not read a namespace. What it cannot see may be in use, so it starts no work
// but the clean-up of a deleted pool that has no VM.
func (m Manager) awaitNamespace(ctx context.Context, key hub.PoolKey, memory Memory, missing error) (Next, error) {
	pool, err := hub.GetPool(ctx, m.Hub.Live, key)
	if err != nil || pool == nil {
		return Next{}, err
	}
	if pool.DeletionTimestamp != nil && !slices.Contains(pool.Finalizers, key.Kind.PoolFinalizer) {
		return Next{Gone: true}, nil
	}
	finish, err := m.onlyCleanUpIsLeft(ctx, pool)
	if err != nil {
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
		Finish:     finish,
		Announced:  memory.Announced,
		Retry:      problem.Of(missing).Message,
		Decision:   "held up by " + hub.ReasonNamespaceNotGranted,
		Pool:       pool,
		ObservedAt: time.Now(),
	}, nil
}

// onlyCleanUpIsLeft reports whether the pool is deleted, has no records and is not paused.
func (m Manager) onlyCleanUpIsLeft(ctx context.Context, pool *hub.Pool) (bool, error) {
	if pool.DeletionTimestamp == nil {
		return false, nil
	}
	world, err := observe.ReadOwnNamespace(ctx, m.Hub.Cache, pool)
	if err != nil {
		return false, err
	}
	members, err := hub.ListMembers(ctx, m.Hub.Live, pool.Key(), client.InNamespace(pool.Namespace))
	if err != nil {
		return false, err
	}
	return len(members) == 0 && !m.Policy(world).Paused, nil
}

// missingNamespace is the pass's problem with its Machines' namespace, if it has one. Granting a namespace changes
// nothing that is watched, so only a retry is sure to notice.
func (p *pass) missingNamespace() error {
	if problem.Is(p.Demand, hub.ReasonNamespaceNotGranted) {
		return p.Demand
	}
	return nil
}

// grantCheckInterval is how soon a VM that is held for a Machine which cannot be read is judged again.
const grantCheckInterval = 5 * time.Minute

// planGrantCheck asks for a pass while a VM is held like that. It is no retry, because the pass has done its work.
func (p *pass) planGrantCheck(next *Next) {
	isHeld := func(member observe.Member) bool { return member.Machine != nil && member.Machine.NotGranted != nil }
	if slices.ContainsFunc(p.Members, isHeld) {
		next.wakeAt(next.ObservedAt.Add(grantCheckInterval), "the namespace of a VM's Machine may have been granted")
	}
}
