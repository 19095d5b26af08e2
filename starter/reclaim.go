package starter

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/temporalconn"
)

// Reasons of the Warning Events about foreign runs.
const (
	reasonWorkflowReplaced   = "WorkflowReplaced"
	reasonWorkflowIDConflict = "WorkflowIDConflict"
)

// reclaimer frees the workflow IDs that foreign runs hold. It starts nothing, because the next signal or plan starts
// whichever of our workflows is missing.
type reclaimer struct {
	*Starter
	// unserved holds the task queues that the previous round found without Poolforge workers.
	unserved sets.Set[string]
}

// reclaimIDs looks for foreign runs for as long as this starter leads.
func (s *Starter) reclaimIDs(ctx context.Context) error {
	r := &reclaimer{Starter: s}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := r.round(ctx)
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Info("Cannot check the pools' workflow IDs", "error", err.Error())
		}
	}, checkInterval)
	return nil
}

// round terminates the foreign runs of each task queue that lacks Poolforge workers for the second round in a row.
// One round proves nothing, because a Temporal server that has just restarted knows of no workers.
func (r *reclaimer) round(ctx context.Context) error {
	unservedBefore := r.unserved
	r.unserved = sets.New[string]()
	runs, err := r.findForeignRuns(ctx)
	if err != nil {
		return err
	}
	var errs []error
	for taskQueue, runs := range byTaskQueue(runs) {
		lastPoll, err := r.lastPoll(ctx, taskQueue)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		if !lastPoll.IsZero() {
			r.reportConflicts(runs)
			continue
		}
		r.unserved.Insert(taskQueue)
		if unservedBefore.Has(taskQueue) {
			errs = append(errs, r.terminateAll(ctx, runs))
		}
	}
	return errors.Join(errs...)
}

func byTaskQueue(runs []foreignRun) map[string][]foreignRun {
	grouped := map[string][]foreignRun{}
	for _, run := range runs {
		grouped[run.taskQueue] = append(grouped[run.taskQueue], run)
	}
	return grouped
}

// reportConflicts tells each pool once that another installation holds its IDs. Those runs are left alone, or the two
// installations would terminate each other's workflows without end.
func (r *reclaimer) reportConflicts(runs []foreignRun) {
	told := sets.New[hub.PoolKey]()
	for _, run := range runs {
		if told.Has(run.pool.Key()) {
			continue
		}
		told.Insert(run.pool.Key())
		r.Events.Eventf(run.pool.Object, corev1.EventTypeWarning, reasonWorkflowIDConflict,
			"the workflow %s runs on the task queue %q, which other Poolforge workers serve, so it cannot start on %q; "+
				"stop those workers, or give each installation a Temporal namespace of its own", run.id, run.taskQueue, r.TaskQueue)
	}
}

func (r *reclaimer) terminateAll(ctx context.Context, runs []foreignRun) error {
	var errs []error
	for _, run := range runs {
		errs = append(errs, r.terminate(ctx, run))
	}
	return errors.Join(errs...)
}

// terminate names the very run that was listed. The list may be out of date, and the ID may be ours again by now.
func (r *reclaimer) terminate(ctx context.Context, run foreignRun) error {
	why := fmt.Sprintf("Poolforge needs this ID on the task queue %q", r.TaskQueue)
	err := temporalconn.Call(ctx, signalTimeout, func(ctx context.Context) error {
		return r.Temporal.TerminateWorkflow(ctx, run.id, run.runID, why)
	})
	if temporalconn.NotRunning(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("terminating the workflow %s of the task queue %q: %w", run.id, run.taskQueue, err)
	}
	r.Events.Eventf(run.pool.Object, corev1.EventTypeWarning, reasonWorkflowReplaced,
		"terminated the workflow %s, which was started on the task queue %q that no Poolforge worker serves; "+
			"it starts on %q when it has work", run.id, run.taskQueue, r.TaskQueue)
	return nil
}
