package bench

import (
	"context"
	"encoding/json"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/errgroup"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// large is 0 → 500, with a second pool asking for one VM in the thick of it.
func large(ctx context.Context, options Options, f *figures) error {
	return inWorld(ctx, options, func(w *world) error {
		clusters, err := w.pools(ctx, 2)
		if err != nil {
			return err
		}
		group, running := errgroup.WithContext(ctx)
		group.Go(func() error { return w.burst(running, f, fiveHundred, clusters[:1], 500, 1) })
		group.Go(func() error {
			if err := await(running, "the burst is under way", func() bool { return w.vcenter.Count(vcenter.PowerOn) >= 150 }); err != nil {
				return err
			}
			took, err := w.single(running, clusters[1], 1)
			f.add(oneInBurst, took)
			return err
		})
		if err := group.Wait(); err != nil {
			return err
		}
		return w.sizes(ctx, f, clusters[0])
	})
}

// sizes measures what has a limit: the pool object, and its workflow's histories and events.
func (w *world) sizes(ctx context.Context, f *figures, c *sandbox.Cluster) error {
	pool, err := c.Pool(ctx)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(pool)
	if err != nil {
		return err
	}
	f.add(fiveHundred+": pool object (KiB)", float64(len(encoded))/1024)
	temporal := w.hub.Temporal.Client
	runs, err := temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: "WorkflowType = 'PoolWorkflow'"})
	if err != nil {
		return err
	}
	var longest, heaviest, largestEvent int
	for _, run := range runs.Executions {
		count, bytes := 0, 0
		events := temporal.GetWorkflowHistory(ctx, run.Execution.WorkflowId, run.Execution.RunId, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for events.HasNext() {
			event, err := events.Next()
			if err != nil {
				return err
			}
			count, bytes, largestEvent = count+1, bytes+event.Size(), max(largestEvent, event.Size())
		}
		longest, heaviest = max(longest, count), max(heaviest, bytes)
	}
	f.add(fiveHundred+": longest history (events)", float64(longest))
	f.add(fiveHundred+": largest history (KiB)", float64(heaviest)/1024)
	f.add(fiveHundred+": largest history event (KiB)", float64(largestEvent)/1024)
	return nil
}
