package workflows

import "go.temporal.io/sdk/workflow"

// note puts a line into the workflow's history. It is a side effect, because that needs no worker and the Web UI's
// timeline shows its summary. The result keeps what the summary cuts off.
func note(ctx workflow.Context, text string) {
	options := workflow.SideEffectOptions{Summary: eventSummaryOf(text)}
	workflow.SideEffectWithOptions(ctx, options, func(workflow.Context) any { return text })
}
