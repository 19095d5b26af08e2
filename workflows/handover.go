package workflows

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

const (
	// predecessorRetry is how soon a child that waits for its predecessor is considered again.
	predecessorRetry = 5 * time.Second
	// predecessorStartTimeout is how long an unconfirmed start under a long ID counts as a predecessor.
	// It needs a limit because a SQL store never confirms such a start.
	predecessorStartTimeout = 15 * time.Second
)

// handover moves a pool's children from the long IDs of the first release to shortened ones. A child's predecessor
// is the workflow under its long ID, and the child starts only once that has ended. A pool whose IDs all fit takes
// no step here.
type handover struct {
	pool activities.PoolRef
	// shortensIDs is false until the run first needs a long ID, and while it replays what the first release did.
	shortensIDs bool
	// versionChecks counts the calls of workflow.GetVersion so far.
	versionChecks int
	// vacantIDs holds the long IDs under which nothing runs.
	vacantIDs map[string]bool
}

func newHandover(pool activities.PoolRef) *handover {
	return &handover{pool: pool, vacantIDs: map[string]bool{}}
}

// currentID returns the ID under which this run starts and signals the child with that full ID.
func (h *handover) currentID(fullID string) string {
	if h.shortensIDs {
		return shorten(fullID)
	}
	return fullID
}

// isRetired reports whether the ID is a long one, and this run has moved on to shortened ones.
func (h *handover) isRetired(id string) bool {
	return h.shortensIDs && tooLong(id)
}

// hasPredecessor reports whether the child with that full ID must not start yet, because its predecessor may be running.
func (h *handover) hasPredecessor(fullID string) bool {
	return h.isRetired(fullID) && !h.vacantIDs[fullID]
}

// expectPredecessor forgets that nothing was found under a long ID, so that the next plan looks again.
func (h *handover) expectPredecessor(fullID string) {
	delete(h.vacantIDs, fullID)
}

// findPredecessors finds out which of the requested children still have a predecessor, and reminds those predecessors.
func (h *handover) findPredecessors(ctx workflow.Context, requests []childRequest) {
	longIDs := h.idsToCheck(requests)
	if len(longIDs) == 0 {
		return
	}
	h.beginShortening(ctx)
	if !h.shortensIDs {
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

// idsToCheck lists the long IDs in the requests that are not known to be vacant.
func (h *handover) idsToCheck(requests []childRequest) []string {
	var ids []string
	for _, request := range requests {
		for _, id := range []string{request.fullID, request.supersedes} {
			if tooLong(id) && !h.vacantIDs[id] {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// beginShortening makes the run shorten IDs from here on, unless it is replaying what the first release did.
// Each check has a change ID of its own. With one for all, a run that began with long IDs would keep them, and on
// a SQL store none of its children would ever start.
func (h *handover) beginShortening(ctx workflow.Context) {
	if h.shortensIDs {
		return
	}
	changeID := fmt.Sprintf("short-ids-%d", h.versionChecks)
	version := workflow.GetVersion(ctx, changeID, workflow.DefaultVersion, 1)
	h.versionChecks++
	h.shortensIDs = version == 1
}
