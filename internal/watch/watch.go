// Package watch looks at the platforms and the image service outside Temporal, because looking changes nothing.
// It records a difference on the resource. The starter sees that and signals, and a workflow acts.
package watch

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/pool"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/step"
)

const (
	// roundInterval is how often the cache is searched for pools that are due.
	roundInterval = 5 * time.Second
	// lookSpacing spreads the looks of one round. It takes the place of a limit, which one hung platform would use up.
	lookSpacing = 4 * time.Millisecond
)

// Watcher keeps an eye on all pools. One in an installation is enough, and more do no harm.
type Watcher struct {
	pools pool.Manager
	// isoChecks has an entry for each check of an ISO that is running.
	isoChecks chan struct{}
	running   sync.WaitGroup

	mu      sync.Mutex
	watched map[types.UID]*watchedPool
	// follows has the watch of each login, by platform.Platform's Login.
	follows map[string]*follow
}

// watchedPool is what the watcher remembers of a pool. The Watcher's mutex guards its jobs and its login.
// The rest belongs to the ISO's check.
type watchedPool struct {
	look, isoCheck job
	// login is the one with which the pool's platform was last read.
	login string
	// pruning names the ISOs whose removal was last asked for, at prunedAt.
	pruning  []string
	prunedAt time.Time
	// isoFailures counts the ISO's checks in a row that have failed. The next one waits until isoRetryAt.
	isoFailures int
	isoRetryAt  time.Time
}

// job is something that is done for a pool from time to time, and never twice at once.
type job struct {
	running   bool
	startedAt time.Time
}

// New returns a watcher that looks through the manager, at a healthy pool once in its SurveyInterval.
func New(pools pool.Manager) *Watcher {
	return &Watcher{
		pools:     pools,
		isoChecks: make(chan struct{}, isoChecksAtOnce),
		watched:   map[types.UID]*watchedPool{},
		follows:   map[string]*follow{},
	}
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	metrics.Watching.Set(1)
	defer metrics.Watching.Set(0)
	defer w.running.Wait()
	w.running.Go(func() { wait.UntilWithContext(ctx, w.tendQuotas, min(roundInterval, w.pools.SurveyInterval)) })
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		if err := w.round(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot tell which pools to look at")
		}
	}, min(roundInterval, w.pools.SurveyInterval))
}

// tendQuotas runs beside the rounds, so that a quota that cannot be written holds up no look.
func (w *Watcher) tendQuotas(ctx context.Context) {
	if err := w.pools.TendQuotas(ctx); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot keep the PoolQuotas current")
	}
}

// round starts the jobs that are due, and forgets the pools and the logins that have gone.
func (w *Watcher) round(ctx context.Context) error {
	now := time.Now()
	present := map[types.UID]bool{}
	pools, err := hub.AllPools(ctx, w.pools.Hub.Cache)
	if err != nil {
		return err
	}
	for _, listed := range pools {
		// A pool without the finalizer has yet to get a workflow, or has been cleaned up.
		if !slices.Contains(listed.Finalizers, listed.Kind.PoolFinalizer) {
			continue
		}
		present[listed.UID] = true
		if err := w.visit(ctx, listed, now); err != nil {
			return err
		}
	}
	w.keepOnly(present)
	return nil
}

func (w *Watcher) visit(ctx context.Context, listed *hub.Pool, now time.Time) error {
	members, err := w.pools.Hub.CachedMembers(ctx, listed.Key())
	if err != nil {
		return err
	}
	// Looks fall due at multiples of their interval, so that the pools of one login share a listing.
	lookDue := now.Truncate(w.pools.SurveyInterval)
	if pool.AwaitsRemedy(listed, members) {
		lookDue = now.Truncate(min(pool.RemedyInterval, w.pools.SurveyInterval))
	}
	state := w.stateOf(listed)
	if w.start(ctx, &state.look, lookDue, listed.Key(), w.look) {
		time.Sleep(lookSpacing)
	}
	if isoCheckMayBeDue(listed, now) {
		check := func(ctx context.Context, key hub.PoolKey) error { return w.checkISOOrBackOff(ctx, key, state) }
		w.start(ctx, &state.isoCheck, now.Truncate(pool.RemedyInterval), listed.Key(), check)
	}
	return nil
}

func (w *Watcher) stateOf(pool *hub.Pool) *watchedPool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watched[pool.UID] == nil {
		w.watched[pool.UID] = &watchedPool{}
	}
	return w.watched[pool.UID]
}

// start runs a job in the background, unless it is running or has been started since it fell due.
func (w *Watcher) start(ctx context.Context, job *job, due time.Time, key hub.PoolKey, work func(context.Context, hub.PoolKey) error) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if job.running || !job.startedAt.Before(due) {
		return false
	}
	job.running = true
	job.startedAt = time.Now()
	w.running.Go(func() {
		logger := log.FromContext(ctx).WithValues("pool", key.String())
		err := work(log.IntoContext(ctx, logger), key)
		if step.Failed(err) && ctx.Err() == nil {
			logger.Info("A look at the pool failed", "error", problem.Of(err).Message)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		job.running = false
	})
	return true
}

// read returns a pool's world from the cache, which is good enough because the next look corrects a stale one.
func (w *Watcher) read(ctx context.Context, key hub.PoolKey) (*observe.World, error) {
	return w.pools.ReadWorld(ctx, w.pools.Hub.Cache, key)
}

func (w *Watcher) look(ctx context.Context, key hub.PoolKey) error {
	world, err := w.read(ctx, key)
	if err != nil {
		return err
	}
	opened, err := w.pools.Look(ctx, world)
	if opened != nil {
		w.ensureFollowed(ctx, world.Pool, opened)
	}
	return err
}

func (w *Watcher) keepOnly(present map[types.UID]bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	inUse := map[string]bool{}
	for uid, state := range w.watched {
		if present[uid] {
			inUse[state.login] = true
		} else {
			delete(w.watched, uid)
		}
	}
	for login, followed := range w.follows {
		if !inUse[login] {
			followed.stop()
			delete(w.follows, login)
		}
	}
}
