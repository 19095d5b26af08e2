package watch

import (
	"context"
	"slices"
	"time"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
)

const (
	// isoChecksAtOnce spares the image service when all pools are due, as after an outage.
	isoChecksAtOnce = 8
	// pruneRetry is how soon the removal of the same ISOs is asked for again. Another's VM can keep one for months.
	pruneRetry = 6 * time.Hour
)

// isoCheckMayBeDue needs only the pool, so that a round costs little for all the pools that are not due.
func isoCheckMayBeDue(pool *hub.Pool, now time.Time) bool {
	rules := plan.ISO{Spec: pool.Spec.ISO, Status: &pool.Status.ISO}
	return rules.Status.CheckedAt != nil && !now.Before(rules.NextCheck())
}

// checkISOOrBackOff keeps an image service that is down from taking the turns of the others.
func (w *Watcher) checkISOOrBackOff(ctx context.Context, key hub.PoolKey, state *watchedPool) error {
	if time.Now().Before(state.isoRetryAt) {
		return nil
	}
	err := w.checkISO(ctx, key, state)
	if err == nil {
		state.isoFailures = 0
		return nil
	}
	state.isoRetryAt = time.Now().Add(plan.UpkeepDelay(state.isoFailures))
	state.isoFailures++
	return err
}

func (w *Watcher) checkISO(ctx context.Context, key hub.PoolKey, state *watchedPool) error {
	select {
	case w.isoChecks <- struct{}{}:
		defer func() { <-w.isoChecks }()
	case <-ctx.Done():
		return ctx.Err()
	}
	world, err := w.read(ctx, key)
	if err != nil || !w.pools.Images.RoutineCheckDue(world, time.Now()) {
		return err
	}
	members, err := w.pools.Hub.CachedMembers(ctx, key)
	if err != nil {
		return err
	}

	prunable := w.pools.Images.Prunable(world.Pool, members)
	askedLately := slices.Equal(prunable, state.pruning) && time.Since(state.prunedAt) < pruneRetry
	wantPrune := len(prunable) > 0 && !askedLately
	err = w.pools.Images.RoutineCheck(ctx, world, wantPrune)
	if err == nil && wantPrune {
		state.pruning = prunable
		state.prunedAt = time.Now()
	}
	return err
}
