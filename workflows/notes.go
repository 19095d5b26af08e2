package workflows

import (
	"context"
	"time"

	"go.temporal.io/sdk/workflow"
)

// note puts a line into the workflow's history. It is a local activity, because that is the cheapest event whose
// summary the Web UI shows in both the timeline and the list of events.
func note(ctx workflow.Context, text string) {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{Summary: summaryOf(text), ScheduleToCloseTimeout: 10 * time.Second})
	// A note is only for people, so one that is lost changes nothing.
	_ = workflow.ExecuteLocalActivity(ctx, Note, text).Get(ctx, nil)
}

// Note is the local activity that does nothing but put its text into a history.
func Note(_ context.Context, text string) (string, error) { return text, nil }
