package starter

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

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

// age counts from the first time that it is asked, for a pool that has not answered yet.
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

func (p *progress) problem(ref activities.PoolRef, taskQueue string) error {
	if p.age(ref) < stalledAfter {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if refusal := p.refused[ref]; refusal != nil {
		return fmt.Errorf("the pool's workflow cannot be asked whether it makes progress: %w", refusal)
	}
	return problem.Config("NotProgressing", "the pool has not been observed for minutes; check that a worker polls the task queue %q, "+
		"and look at the workflow %s", taskQueue, workflows.PoolID(ref))
}

// monitor serves the pools' gauges and keeps asking their workflows, for as long as this starter leads.
func (s *Starter) monitor(ctx context.Context) error {
	collector := gauges{s}
	if err := metrics.Registry.Register(collector); err != nil {
		return err
	}
	defer metrics.Registry.Unregister(collector)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(resync):
		}
		if err := s.askWorkflows(ctx); err != nil {
			log.FromContext(ctx).V(1).Info("A workflow did not answer the status query", "error", err.Error())
		}
	}
}

func (s *Starter) askWorkflows(ctx context.Context) error {
	keys, err := s.pools(ctx, nil)
	if err != nil {
		return err
	}
	exists := map[activities.PoolRef]bool{}
	var group errgroup.Group
	group.SetLimit(16)
	for _, key := range keys {
		ref := activities.PoolRef{Namespace: key.Namespace, Name: key.Name}
		exists[ref] = true
		s.progress.age(ref)
		group.Go(func() error { return s.askWorkflow(ctx, ref) })
	}
	err = group.Wait()
	s.progress.mu.Lock()
	defer s.progress.mu.Unlock()
	maps.DeleteFunc(s.progress.observed, func(ref activities.PoolRef, _ time.Time) bool { return !exists[ref] })
	maps.DeleteFunc(s.progress.refused, func(ref activities.PoolRef, _ error) bool { return !exists[ref] })
	return err
}

func (s *Starter) askWorkflow(ctx context.Context, ref activities.PoolRef) error {
	var summary activities.PoolSummary
	err := temporalconn.Call(ctx, 2*signalTimeout, func(ctx context.Context) error {
		answer, err := s.Temporal.QueryWorkflow(ctx, workflows.PoolID(ref), "", workflows.QueryStatus)
		if err != nil {
			return err
		}
		return answer.Get(&summary)
	})
	s.progress.noteAnswer(ref, err)
	if err != nil || summary.ObservedAt.IsZero() {
		return err
	}
	s.progress.mu.Lock()
	defer s.progress.mu.Unlock()
	s.progress.observed[ref] = summary.ObservedAt
	return nil
}
