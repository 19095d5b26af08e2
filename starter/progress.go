package starter

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/temporalconn"
	"github.com/poolforge/poolforge/workflows"
)

// stalledAfter is several resyncs, each of which should have led to an observation.
const stalledAfter = 3 * time.Minute

// progress is when each pool was last observed. An idle pool writes no status, so its workflow is asked.
type progress struct {
	mu       sync.Mutex
	observed map[activities.PoolRef]time.Time
	// refused holds the pools whose last query Temporal turned down. That they seem stalled says nothing about their workers.
	refused map[activities.PoolRef]error
}

// noteAnswer remembers whether Temporal turned a pool's query down.
func (p *progress) noteAnswer(ref activities.PoolRef, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refused == nil {
		p.refused = map[activities.PoolRef]error{}
	}
	p.refused[ref] = temporalconn.Refusal(err)
}

// age is the time since a pool was last observed. For one that has not answered yet, it counts from the first call.
func (p *progress) age(ref activities.PoolRef) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.observed == nil {
		p.observed = map[activities.PoolRef]time.Time{}
	}
	if p.observed[ref].IsZero() {
		p.observed[ref] = time.Now()
	}
	return time.Since(p.observed[ref])
}

// problem says why a pool has not been observed for too long. It is nil for a pool that has.
func (p *progress) problem(ref activities.PoolRef, taskQueue string) error {
	if p.age(ref) < stalledAfter {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	refusal := p.refused[ref]
	if refusal != nil {
		return fmt.Errorf("the pool's workflow cannot be asked whether it makes progress: %w", refusal)
	}
	return problem.Config("NotProgressing", "the pool has not been observed for minutes; check that a worker polls the task queue %q, "+
		"and look at the workflow %s", taskQueue, workflows.PoolID(ref))
}

// noteObservation records when a pool's workflow says that it last observed the pool.
func (p *progress) noteObservation(ref activities.PoolRef, at time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.observed[ref] = at
}

// keepOnly forgets the pools that no longer exist.
func (p *progress) keepOnly(exists map[activities.PoolRef]bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.observed, func(ref activities.PoolRef, _ time.Time) bool { return !exists[ref] })
	maps.DeleteFunc(p.refused, func(ref activities.PoolRef, _ error) bool { return !exists[ref] })
}
