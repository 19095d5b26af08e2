package replay

import (
	"bytes"
	"slices"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
)

// path is one way through a workflow, recognised by its events.
type path struct {
	workflow string
	name     string
	shownBy  historyCheck
}

func (p path) String() string { return p.workflow + "-" + p.name }

func (p path) takenBy(h *history.History) bool {
	return workflowType(h) == p.workflow && p.shownBy(h.Events)
}

func workflowType(h *history.History) string {
	return h.Events[0].GetWorkflowExecutionStartedEventAttributes().GetWorkflowType().GetName()
}

type (
	historyCheck func([]*history.HistoryEvent) bool
	eventCheck   func(*history.HistoryEvent) bool
)

// inOrder accepts a history that has such events in this order, with any others between them.
func inOrder(checks ...eventCheck) historyCheck {
	return func(events []*history.HistoryEvent) bool {
		for _, check := range checks {
			index := slices.IndexFunc(events, check)
			if index < 0 {
				return false
			}
			events = events[index+1:]
		}
		return true
	}
}

var (
	timerStarted        = is(enums.EVENT_TYPE_TIMER_STARTED)
	signalled           = is(enums.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED)
	stepFailed          = is(enums.EVENT_TYPE_ACTIVITY_TASK_FAILED)
	stepCancelRequested = is(enums.EVENT_TYPE_ACTIVITY_TASK_CANCEL_REQUESTED)
	cancelRequested     = is(enums.EVENT_TYPE_WORKFLOW_EXECUTION_CANCEL_REQUESTED)
	cancelled           = is(enums.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED)
	completed           = is(enums.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED)
	failed              = is(enums.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED)
)

func is(kind enums.EventType) eventCheck {
	return func(event *history.HistoryEvent) bool { return event.EventType == kind }
}

// step accepts the event that schedules an activity.
func step(activity string) eventCheck {
	return func(event *history.HistoryEvent) bool {
		return event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName() == activity
	}
}

// resultHas accepts the completion of an activity whose result contains the text.
func resultHas(text string) eventCheck {
	return func(event *history.HistoryEvent) bool {
		payloads := event.GetActivityTaskCompletedEventAttributes().GetResult().GetPayloads()
		return len(payloads) == 1 && bytes.Contains(payloads[0].Data, []byte(text))
	}
}

func stepRetried(event *history.HistoryEvent) bool {
	return event.GetActivityTaskStartedEventAttributes().GetLastFailure() != nil
}

func continuesEarlierRun(event *history.HistoryEvent) bool {
	return event.GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId() != ""
}

// continuedWithChildRunning accepts a run that continued as new when more children had started than ended.
func continuedWithChildRunning(events []*history.HistoryEvent) bool {
	running := 0
	for _, event := range events {
		switch event.EventType {
		case enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED:
			running++
		case enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_COMPLETED,
			enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_FAILED,
			enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_CANCELED,
			enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_TERMINATED,
			enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_TIMED_OUT:
			running--
		case enums.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW:
			return running > 0
		}
	}
	return false
}
