package sandbox

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflow/v1"

	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

// visibilityLag is how long a new run may be missing from the list of runs.
const visibilityLag = time.Second

// billedCalls gives the kind of Action for each call that is one. An activity attempt is counted by its answer,
// because a poll may come back empty and an eager attempt needs none. So an attempt that never answers is missed.
var billedCalls = map[string]string{
	"StartWorkflowExecution":           "start",
	"SignalWorkflowExecution":          "signal",
	"SignalWithStartWorkflowExecution": "signal-with-start",
	"QueryWorkflow":                    "query",
	"RecordActivityTaskHeartbeat":      "heartbeat",
	"RespondActivityTaskCompleted":     "activity attempt",
	"RespondActivityTaskFailed":        "activity attempt",
	"RespondActivityTaskCanceled":      "activity attempt",
}

// Moment is one end of a window in which a product's Actions are counted.
type Moment struct {
	at        time.Time
	calls     wire.Counts
	taskQueue string
}

// Now marks this moment for Temporal.Actions.
func (p *Product) Now() Moment {
	return Moment{at: time.Now(), calls: p.Temporal.Calls(), taskQueue: p.taskQueue()}
}

// taskQueue is empty if the product uses its default.
func (p *Product) taskQueue() string {
	queue := ""
	for _, arg := range p.args {
		value, found := strings.CutPrefix(arg, "--task-queue=")
		if found {
			queue = value
		}
	}
	return queue
}

// Actions counts by kind what Temporal Cloud would bill between two moments of one product. The kinds are the values
// of billedCalls, and "timer", "child", "external signal", "continue-as-new", "search attribute upsert" and
// "side effect". A child counts twice, so the total is the bill.
//
// Only the workflows on the product's task queue are counted, or all of them if its options name no queue.
func (t *Temporal) Actions(ctx context.Context, from, to Moment) (wire.Counts, error) {
	actions := wire.Counts{}
	for method, calls := range to.calls.Since(from.calls) {
		kind, billed := billedCalls[method]
		if billed {
			actions[kind] += calls
		}
	}
	time.Sleep(time.Until(to.at.Add(visibilityLag)))
	runs, err := t.Runs(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the runs: %w", err)
	}
	for _, run := range runs {
		if !mayHaveActedSince(run, from) {
			continue
		}
		past, err := t.History(ctx, run.Execution.WorkflowId, run.Execution.RunId)
		if err != nil {
			return nil, fmt.Errorf("read the history of %s: %w", run.Execution.WorkflowId, err)
		}
		addEvents(actions, past.Events, from.at, to.at)
	}
	return actions, nil
}

func mayHaveActedSince(run *workflow.WorkflowExecutionInfo, from Moment) bool {
	if from.taskQueue != "" && run.TaskQueue != from.taskQueue {
		return false
	}
	return run.CloseTime == nil || !run.CloseTime.AsTime().Before(from.at)
}

// addEvents adds the Actions that one run asked for in the window. They travel inside the answers to workflow tasks,
// where the proxy does not see them.
func addEvents(actions wire.Counts, events []*history.HistoryEvent, from, to time.Time) {
	for _, event := range events {
		at := event.EventTime.AsTime()
		if at.Before(from) || !at.Before(to) {
			continue
		}
		switch event.EventType {
		case enums.EVENT_TYPE_TIMER_STARTED:
			actions["timer"]++
		case enums.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED:
			actions["child"] += 2
		case enums.EVENT_TYPE_SIGNAL_EXTERNAL_WORKFLOW_EXECUTION_INITIATED:
			actions["external signal"]++
		case enums.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW:
			actions["continue-as-new"]++
		case enums.EVENT_TYPE_UPSERT_WORKFLOW_SEARCH_ATTRIBUTES:
			if isBilledUpsert(event) {
				actions["search attribute upsert"]++
			}
		case enums.EVENT_TYPE_MARKER_RECORDED:
			if event.GetMarkerRecordedEventAttributes().GetMarkerName() == "SideEffect" {
				actions["side effect"]++
			}
		}
	}
}

// isBilledUpsert is false for the upsert that GetVersion makes, which is free.
func isBilledUpsert(event *history.HistoryEvent) bool {
	for name := range event.GetUpsertWorkflowSearchAttributesEventAttributes().GetSearchAttributes().GetIndexedFields() {
		if name != "TemporalChangeVersion" {
			return true
		}
	}
	return false
}
