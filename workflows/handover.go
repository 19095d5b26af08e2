package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// predecessorRetry is how soon a child that waits for its predecessor is considered again.
const predecessorRetry = 5 * time.Second

// handover moves a pool's children from the long IDs of the first release to shortened ones. A child's predecessor
// is the workflow under its long ID, and the child starts only once that has ended. A pool whose IDs all fit takes
// no step here.
type handover struct {
	pool activities.PoolRef
	// vacantIDs holds the long IDs under which nothing runs.
	vacantIDs map[string]bool
}

// hasPredecessor reports whether the child with that full ID must not start yet, because its predecessor may be running.
func (h handover) hasPredecessor(fullID string) bool { return tooLong(fullID) && !h.vacantIDs[fullID] }

// findPredecessors finds out which of the requested children still have a predecessor, and signals those predecessors.
func (h handover) findPredecessors(ctx workflow.Context, requests []childRequest) {
	var longIDs []string
	for _, request := range requests {
		for _, id := range []string{request.fullID, request.supersedes} {
			if h.hasPredecessor(id) {
				longIDs = append(longIDs, id)
			}
		}
	}
	if len(longIDs) == 0 {
		return
	}

	var runningIDs []string
	input := activities.Predecessors{Pool: h.pool, IDs: longIDs, Signal: SignalLookAgain}
	signalCtx := onHubQueue(ctx, "Look for workflows that still run under long IDs")
	err := workflow.ExecuteActivity(signalCtx, steps.SignalPredecessors, input).Get(ctx, &runningIDs)
	if err != nil {
		workflow.GetLogger(ctx).Warn("Cannot tell whether workflows run under long IDs", "error", err)
		return
	}
	for _, id := range longIDs {
		h.vacantIDs[id] = !slices.Contains(runningIDs, id)
	}
}
