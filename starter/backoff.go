package starter

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/internal/temporalconn"
)

// pace is how the starter answers one kind of shortage.
type pace struct {
	// The pause after a refused signal doubles from firstPause to longestPause.
	firstPause, longestPause time.Duration
	// grace is how long the shortage may last before the pool reports it.
	grace time.Duration
}

var paces = map[temporalconn.Shortage]pace{
	temporalconn.WorkflowBusy: {firstPause: time.Second, longestPause: time.Second, grace: time.Minute},
	temporalconn.Overloaded:   {firstPause: 2 * time.Second, longestPause: checkInterval, grace: 15 * time.Second},
	temporalconn.LimitReached: {firstPause: checkInterval, longestPause: checkInterval},
}

// pauseJitter keeps pools that were refused together from coming back together.
const pauseJitter = 0.2

// backoff holds back the signals of the pools that Temporal has refused for lack of resources.
type backoff struct {
	mu    sync.Mutex
	pools map[activities.PoolRef]refusals
}

// refusals is a pool's unbroken run of refused signals.
type refusals struct {
	since, retryAt time.Time
	pause          time.Duration
}

// remaining is how long the pool's next signal must still wait.
func (b *backoff) remaining(ref activities.PoolRef, now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return max(b.pools[ref].retryAt.Sub(now), 0)
}

// record takes the result of a signal. After a shortage it returns the pause before the next signal, and whether
// the shortage is still too young to report. Any other result ends the back-off.
func (b *backoff) record(ref activities.PoolRef, result error, now time.Time) (pause time.Duration, inGrace bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	pace, short := paces[temporalconn.ShortageOf(result)]
	if !short {
		delete(b.pools, ref)
		return 0, false
	}
	if b.pools == nil {
		b.pools = map[activities.PoolRef]refusals{}
	}
	run, known := b.pools[ref]
	if !known {
		run.since = now
	}
	run.pause = min(max(2*run.pause, pace.firstPause), pace.longestPause)
	pause = max(wait.Jitter(run.pause, pauseJitter), temporalconn.RequestedDelay(result))
	run.retryAt = now.Add(pause)
	b.pools[ref] = run
	// A long pause that Temporal asked for is reported when it begins, since nothing is scaled during it.
	return pause, run.retryAt.Sub(run.since) < pace.grace
}
