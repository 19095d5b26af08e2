package starter

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/temporalconn"
	"github.com/poolforge/poolforge/workflows"
)

// stalledAfter is longer than two of a worker's polls, which last a minute each while there is no work.
const stalledAfter = 3 * time.Minute

// progress is when each pool's status was last known to be current. A quiet pool is not planned, so that is when its
// workflow had nothing overdue and a worker was there to take a change.
type progress struct {
	mu    sync.Mutex
	pools map[activities.PoolRef]*poolProgress

	// lastPoll is Temporal's time of a worker's last poll, and workerSeenAt is ours. The two clocks are never compared.
	lastPoll, workerSeenAt time.Time
	// pollersRefused is set if Temporal turned down the last question about the workers.
	pollersRefused error
}

type poolProgress struct {
	observedAt, checkedAt time.Time
	// pending identifies the step that the workflow was waiting for at the last check.
	pending string
	// refused is set if Temporal turned the last check down. That the pool seems stalled then says nothing about its workers.
	refused error
}

// of needs the mutex. The clock of a pool that is new starts now.
func (p *progress) of(ref activities.PoolRef) *poolProgress {
	if p.pools == nil {
		p.pools = map[activities.PoolRef]*poolProgress{}
	}
	if p.pools[ref] == nil {
		p.pools[ref] = &poolProgress{observedAt: time.Now(), checkedAt: time.Now()}
	}
	return p.pools[ref]
}

// notePoll takes the answer to the question when a worker last polled.
func (p *progress) notePoll(lastPoll time.Time, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pollersRefused = temporalconn.Refusal(err)
	if !lastPoll.IsZero() && !lastPoll.Equal(p.lastPoll) {
		p.lastPoll = lastPoll
		p.workerSeenAt = time.Now()
	}
}

// noteCheck takes the result of a look at a pool's workflow. A step that two checks have found pending is overdue.
func (p *progress) noteCheck(ref activities.PoolRef, pending string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	pool := p.of(ref)
	pool.checkedAt = time.Now()
	pool.refused = temporalconn.Refusal(err)
	if err != nil {
		return
	}
	overdue := pending != "" && pending == pool.pending
	pool.pending = pending
	if !overdue && p.workerSeenAt.After(pool.observedAt) {
		pool.observedAt = p.workerSeenAt
	}
}

// untilCheck is how long it is until the pool's workflow is to be looked at again.
func (p *progress) untilCheck(ref activities.PoolRef) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Until(p.of(ref).checkedAt.Add(checkInterval))
}

// age is the time since a pool's status was last known to be current.
func (p *progress) age(ref activities.PoolRef) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.of(ref).observedAt)
}

// problem says why a pool has not been observed for too long. It is nil for a pool that has.
func (p *progress) problem(ref activities.PoolRef, taskQueue string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	pool := p.of(ref)
	if time.Since(pool.observedAt) < stalledAfter {
		return nil
	}
	refusal := cmp.Or(pool.refused, p.pollersRefused)
	if refusal != nil {
		return fmt.Errorf("the pool's workflow cannot be asked whether it makes progress: %w", refusal)
	}
	return problem.Config("NotProgressing", "the pool has not been observed for minutes; check that a worker polls the task queue %q, "+
		"and look at the workflow %s", taskQueue, workflows.PoolID(ref))
}

func (p *progress) forget(ref activities.PoolRef) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.pools, ref)
}
