package workflows

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// predecessorRetry is how soon a child that waits for its predecessor is considered again.
const predecessorRetry = 5 * time.Second

// handover moves a pool's children from the long IDs of the first release to shortened ones. A child starts only
// once nothing runs under its long ID. A pool whose IDs all fit takes no step here.
type handover struct {
	// shortens is false until the run first needs a long ID, and while it replays what the first release did.
	shortens bool
	// checks counts the version checks so far.
	checks int
	// ended holds the long IDs under which nothing runs.
	ended map[string]bool
}

// id is the ID under which this run starts and signals the child with that full ID.
func (h *handover) id(full string) string {
	if h.shortens {
		return shorten(full)
	}
	return full
}

// waits reports whether the child with that full ID must not start yet.
func (h *handover) waits(full string) bool {
	return h.shortens && tooLong(full) && !h.ended[full]
}

// prepare finds out which of a plan's children still have a predecessor, and tells those predecessors to look again.
func (h *handover) prepare(ctx workflow.Context, pool activities.PoolRef, next activities.PlanResult) {
	open := slices.DeleteFunc(fullIDs(pool, next), func(full string) bool { return !tooLong(full) || h.ended[full] })
	if len(open) == 0 || !h.beginShortening(ctx) {
		return
	}
	var running []string
	in := activities.Predecessors{Pool: pool, IDs: open, Signal: SignalLookAgain}
	err := workflow.ExecuteActivity(onHub(ctx, "Look for workflows that still run under long IDs"), act.SignalPredecessors, in).Get(ctx, &running)
	if err != nil {
		workflow.GetLogger(ctx).Warn("Cannot tell whether workflows run under long IDs", "error", err)
		return
	}
	for _, full := range open {
		h.ended[full] = !slices.Contains(running, full)
	}
}

// beginShortening reports whether the run shortens IDs from here on. Each check has a change ID of its own: with one for
// all, a run that began with long IDs would keep them, and on a SQL store none of its children would ever start.
func (h *handover) beginShortening(ctx workflow.Context) bool {
	if !h.shortens {
		h.shortens = workflow.GetVersion(ctx, fmt.Sprintf("short-ids-%d", h.checks), workflow.DefaultVersion, 1) == 1
		h.checks++
	}
	return h.shortens
}

// fullIDs lists the children that a plan starts or signals.
func fullIDs(pool activities.PoolRef, next activities.PlanResult) []string {
	var ids []string
	for _, task := range next.Tasks {
		ids = append(ids, fullVMID(pool, task.VM, task.Kind))
		if task.EndsApproval {
			ids = append(ids, fullVMID(pool, task.VM, KindApprove))
		}
	}
	if next.RefreshISO {
		ids = append(ids, fullISOID(pool))
	}
	return ids
}
