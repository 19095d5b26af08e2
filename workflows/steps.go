package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// act only names activities; the worker has the real value.
var act *activities.Activities

// heartbeatTimeout is how soon the work of a dead worker is taken up again.
const heartbeatTimeout = 15 * time.Second

// onQueue sets up one activity. It is retried for at most patience; then its workflow fails, and the next
// plan starts another if the work is still wanted.
func onQueue(ctx workflow.Context, queue string, patience time.Duration, summary string) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:              queue,
		Summary:                summary,
		ScheduleToCloseTimeout: patience,
		HeartbeatTimeout:       heartbeatTimeout,
		RetryPolicy:            &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 10 * time.Second},
	})
}

func onHub(ctx workflow.Context, summary string) workflow.Context {
	return onQueue(ctx, workflow.GetInfo(ctx).TaskQueueName, 10*time.Minute, summary)
}

// onVSphere is patient because zeroing a large disk takes hours.
func onVSphere(ctx workflow.Context, summary string) workflow.Context {
	return onQueue(ctx, VSphereQueue(workflow.GetInfo(ctx).TaskQueueName), 6*time.Hour, summary)
}

func onISO(ctx workflow.Context, summary string) workflow.Context {
	return onQueue(ctx, ISOQueue(workflow.GetInfo(ctx).TaskQueueName), 2*time.Hour, summary)
}

func outcome(ctx workflow.Context, future workflow.Future) (out activities.Outcome, err error) {
	err = future.Get(ctx, &out)
	return out, err
}

// drain empties a signal channel. Receiving into nil accepts any payload.
func drain(signals workflow.ReceiveChannel) (received bool) {
	for signals.ReceiveAsync(nil) {
		received = true
	}
	return received
}

// dropReminders discards the pool's signals to a child that was busy anyway, of which the SDK would warn.
func dropReminders(ctx workflow.Context) { drain(workflow.GetSignalChannel(ctx, SignalLookAgain)) }

// lookAgain waits until the pool signals, and reports false if the deadline comes first.
func lookAgain(ctx workflow.Context, deadline time.Time, summary string) (bool, error) {
	signals := workflow.GetSignalChannel(ctx, SignalLookAgain)
	if left := deadline.Sub(workflow.Now(ctx)); left > 0 {
		options := workflow.AwaitOptions{Timeout: left, TimerOptions: workflow.TimerOptions{Summary: summary}}
		if _, err := workflow.AwaitWithOptions(ctx, options, func() bool { return signals.Len() > 0 }); err != nil {
			return false, err
		}
	}
	return drain(signals), nil
}

// VMInput is the input of a VM's workflows.
type VMInput struct {
	VM activities.VMRef `json:"vm"`
	// Due tells ApproveAgent that the Agent is there already. Deadline ends its wait.
	Due      bool      `json:"due,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
}
