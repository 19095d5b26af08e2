package sandbox

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

func TestActionsAreCountedFromTheEventsInTheWindow(t *testing.T) {
	from := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	to := from.Add(time.Minute)
	event := func(kind enums.EventType, at time.Time) *history.HistoryEvent {
		return &history.HistoryEvent{EventType: kind, EventTime: timestamppb.New(at)}
	}
	upsert := func(name string) *history.HistoryEvent {
		e := event(enums.EVENT_TYPE_UPSERT_WORKFLOW_SEARCH_ATTRIBUTES, from)
		e.Attributes = &history.HistoryEvent_UpsertWorkflowSearchAttributesEventAttributes{
			UpsertWorkflowSearchAttributesEventAttributes: &history.UpsertWorkflowSearchAttributesEventAttributes{
				SearchAttributes: &common.SearchAttributes{IndexedFields: map[string]*common.Payload{name: {}}},
			},
		}
		return e
	}
	marker := func(name string) *history.HistoryEvent {
		e := event(enums.EVENT_TYPE_MARKER_RECORDED, from)
		e.Attributes = &history.HistoryEvent_MarkerRecordedEventAttributes{
			MarkerRecordedEventAttributes: &history.MarkerRecordedEventAttributes{MarkerName: name},
		}
		return e
	}

	actions := wire.Counts{}
	addEvents(actions, []*history.HistoryEvent{
		event(enums.EVENT_TYPE_TIMER_STARTED, from.Add(-time.Second)),
		event(enums.EVENT_TYPE_TIMER_STARTED, from),
		event(enums.EVENT_TYPE_TIMER_FIRED, from),
		event(enums.EVENT_TYPE_TIMER_STARTED, to),
		event(enums.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED, from),
		event(enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED, from),
		event(enums.EVENT_TYPE_SIGNAL_EXTERNAL_WORKFLOW_EXECUTION_INITIATED, from),
		event(enums.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW, from),
		upsert("TemporalChangeVersion"),
		upsert("PoolforgePhase"),
		marker("SideEffect"),
		marker("SideEffect"),
		marker("Version"),
		// The proxy has counted these already.
		event(enums.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED, from),
		event(enums.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED, from),
		event(enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED, from),
	}, from, to)

	require.Equal(t, wire.Counts{
		"timer": 1, "child": 2, "external signal": 1, "continue-as-new": 1, "search attribute upsert": 1, "side effect": 2,
	}, actions)
}
