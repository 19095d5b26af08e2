package starter

import (
	"context"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/internal/temporalconn"
	"github.com/poolforge/poolforge/workflows"
)

// monitor serves the pools' gauges and keeps asking their workflows, for as long as this starter leads.
func (s *Starter) monitor(ctx context.Context) error {
	collector := gauges{s}
	if err := metrics.Registry.Register(collector); err != nil {
		return err
	}
	defer metrics.Registry.Unregister(collector)
	// The pause follows each round, so that a Temporal that answers slowly is not asked without a break.
	const immediate, sliding = false, true
	pause := wait.Backoff{Duration: resync}.DelayFunc()
	// The only error is the end of the context, which is how a monitor stops.
	_ = pause.Until(ctx, immediate, sliding, func(ctx context.Context) (done bool, _ error) {
		if err := s.askWorkflows(ctx); err != nil {
			log.FromContext(ctx).V(1).Info("A workflow did not answer the status query", "error", err.Error())
		}
		return false, nil
	})
	return nil
}

func (s *Starter) askWorkflows(ctx context.Context) error {
	keys, err := s.poolsWhere(ctx, anyPool)
	if err != nil {
		return err
	}
	exists := map[activities.PoolRef]bool{}
	var group errgroup.Group
	group.SetLimit(poolsAtOnce)
	for _, key := range keys {
		ref := poolRef(key)
		exists[ref] = true
		// This starts the clock of a pool that is new.
		s.progress.age(ref)
		group.Go(func() error { return s.askWorkflow(ctx, ref) })
	}
	err = group.Wait()
	s.progress.keepOnly(exists)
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
	if err != nil {
		return err
	}
	if !summary.ObservedAt.IsZero() {
		s.progress.noteObservation(ref, summary.ObservedAt)
	}
	return nil
}
