package starter

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/serviceerror"
	temporal "go.temporal.io/sdk/client"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/temporalconn"
	"github.com/poolforge/poolforge/workflows"
)

// signal tells the pool's workflow to look again, and starts it if it is not running.
func (s *Starter) signal(ctx context.Context, ref activities.PoolRef, changes *activities.Changes) error {
	if err := s.endPredecessor(ctx, ref); err != nil {
		return err
	}
	id := workflows.PoolID(ref)
	options := temporal.StartWorkflowOptions{
		ID:            id,
		TaskQueue:     s.TaskQueue,
		StaticSummary: workflows.PoolSummaryLine(ref),
	}
	return temporalconn.Call(ctx, signalTimeout, func(ctx context.Context) error {
		_, err := s.Temporal.SignalWithStartWorkflow(ctx, id, workflows.SignalPoolChanged, changes, options, workflows.PoolWorkflow, workflows.PoolInput{Pool: ref})
		return err
	})
}

// endPredecessor terminates the workflow that an earlier release started under an ID that is now shortened. A pool's
// workflow never ends by itself, and nothing is lost with it: its children go on, and its successor waits for them.
func (s *Starter) endPredecessor(ctx context.Context, ref activities.PoolRef) error {
	long := workflows.FullPoolID(ref)
	short := workflows.PoolID(ref)
	if long == short {
		return nil
	}
	err := temporalconn.Call(ctx, signalTimeout, func(ctx context.Context) error {
		return s.Temporal.TerminateWorkflow(ctx, long, "", "succeeded by "+short)
	})
	if temporalconn.NotRunning(err) {
		return nil
	}
	return err
}

// signalMissing lets the workflow of a missing pool end. It starts one only if the pool has left members, whose
// records must say that it is gone.
func (s *Starter) signalMissing(ctx context.Context, key hub.PoolKey, changes *activities.Changes) error {
	ref := poolRef(key)
	members, err := s.Hub.CachedMembers(ctx, key)
	if err != nil {
		return err
	}
	if len(members) > 0 {
		return s.signal(ctx, ref, changes)
	}
	if err := s.endPredecessor(ctx, ref); err != nil {
		return err
	}
	err = temporalconn.Call(ctx, signalTimeout, func(ctx context.Context) error {
		return s.Temporal.SignalWorkflow(ctx, workflows.PoolID(ref), "", workflows.SignalPoolChanged, nil)
	})
	if _, ended := errors.AsType[*serviceerror.NotFound](err); ended {
		return nil
	}
	return err
}

// explainSignal turns the error of a signal into what the pool says.
func explainSignal(err error) error {
	refusal := temporalconn.Refusal(err)
	if refusal != nil {
		return fmt.Errorf("the pool's workflow cannot be signalled, so nothing is scaled: %w", refusal)
	}
	return problem.Transient("TemporalUnreachable", "the pool's workflow cannot be reached, so nothing is scaled: %w; "+
		"check Temporal and the TEMPORAL_* settings", err)
}
