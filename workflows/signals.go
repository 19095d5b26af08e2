package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"
)

// Signals and the query of PoolWorkflow. Signals take any payload, or none.
const (
	// SignalPoolChanged means "look again".
	SignalPoolChanged = "pool-changed"
	// SignalRefreshISO forces a download of the discovery ISO.
	SignalRefreshISO = "refresh-iso"
	// QueryStatus answers with an activities.PoolSummary.
	QueryStatus = "status"
)

// SignalLookAgain ends the wait of ApproveAgent or ReleaseVM. The pool sends it as a reminder to a child that has work.
const SignalLookAgain = "look-again"

// longestWait limits a wait for a reminder that has no deadline of its own. Giving up loses nothing, because the
// pool starts the child again when there is work.
const longestWait = 30 * time.Minute

// drainSignals empties a signal channel, and reports whether it held any signal. It receives into nil, because
// the SDK drops a signal whose payload does not fit the receiver's type.
func drainSignals(signals workflow.ReceiveChannel) bool {
	received := false
	for signals.ReceiveAsync(nil) {
		received = true
	}
	return received
}

// sendReminder sends SignalLookAgain to whatever runs under the ID. The future fails if nothing does.
func sendReminder(ctx workflow.Context, id string) workflow.Future {
	return workflow.SignalExternalWorkflow(ctx, id, "", SignalLookAgain, nil)
}

// awaitReminder waits for SignalLookAgain, and reports false if the deadline comes first. The summary, which is
// Markdown, describes the wait in the Web UI.
func awaitReminder(ctx workflow.Context, deadline time.Time, summary string) (bool, error) {
	reminders := workflow.GetSignalChannel(ctx, SignalLookAgain)
	timeLeft := deadline.Sub(workflow.Now(ctx))
	if timeLeft > 0 {
		reminded := func() bool { return reminders.Len() > 0 }
		if err := awaitAtMost(ctx, timeLeft, summary, reminded); err != nil {
			return false, err
		}
	}
	return drainSignals(reminders), nil
}

// discardReminders drops the reminders that a child got while it was busy. Every child calls it as it ends,
// because the SDK logs a warning about signals that were never received.
func discardReminders(ctx workflow.Context) {
	drainSignals(workflow.GetSignalChannel(ctx, SignalLookAgain))
}

// awaitAtMost waits until the condition holds or the timeout passes. It fails only if the workflow is cancelled.
func awaitAtMost(ctx workflow.Context, timeout time.Duration, summary string, condition func() bool) error {
	options := workflow.AwaitOptions{
		Timeout:      timeout,
		TimerOptions: workflow.TimerOptions{Summary: summary},
	}
	_, err := workflow.AwaitWithOptions(ctx, options, condition)
	return err
}
