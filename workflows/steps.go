package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// steps names the activities. It stays nil, because Temporal takes only a method's name from it and the worker
// holds the real value.
var steps *activities.Activities

// These limit a step together with its retries. After that its workflow fails, and the next plan starts another
// if the work is still wanted.
const (
	hubStepTimeout = 10 * time.Minute
	// platformStepTimeout is long because zeroing a large disk takes hours.
	platformStepTimeout = 6 * time.Hour
	isoStepTimeout      = 2 * time.Hour
)

// heartbeatTimeout is how soon the work of a dead worker is taken up again.
const heartbeatTimeout = 15 * time.Second

// onHubQueue returns the context for a step that needs only the API server. The summary describes the step in the Web UI.
func onHubQueue(ctx workflow.Context, summary string) workflow.Context {
	queue := workflow.GetInfo(ctx).TaskQueueName
	return onQueue(ctx, queue, hubStepTimeout, summary)
}

// onPlatformQueue returns the context for a step that calls the pool's platform.
func onPlatformQueue(ctx workflow.Context, pool activities.PoolRef, summary string) workflow.Context {
	queue := PlatformQueue(workflow.GetInfo(ctx).TaskQueueName, pool.Kind)
	return onQueue(ctx, queue, platformStepTimeout, summary)
}

// onISOQueue returns the context for an ISO transfer.
func onISOQueue(ctx workflow.Context, summary string) workflow.Context {
	queue := ISOQueue(workflow.GetInfo(ctx).TaskQueueName)
	return onQueue(ctx, queue, isoStepTimeout, summary)
}

func onQueue(ctx workflow.Context, queue string, timeout time.Duration, summary string) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:              queue,
		Summary:                summary,
		ScheduleToCloseTimeout: timeout,
		HeartbeatTimeout:       heartbeatTimeout,
		RetryPolicy:            &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 10 * time.Second},
	})
}

// runStep executes an activity that returns an Outcome, and waits for it.
func runStep(ctx workflow.Context, activity, input any) (activities.Outcome, error) {
	var outcome activities.Outcome
	err := workflow.ExecuteActivity(ctx, activity, input).Get(ctx, &outcome)
	return outcome, err
}
