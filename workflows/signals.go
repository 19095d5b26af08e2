package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"
)

// Signals and the query of PoolWorkflow. Signals take any payload, or none.
const (
	// SignalPoolChanged means "look again". The starter sends activities.Changes with it.
	SignalPoolChanged = "pool-changed"
	// SignalRefreshISO forces a download of the discovery ISO.
	SignalRefreshISO = "refresh-iso"
	// QueryStatus answers with an activities.PoolSummary.
	QueryStatus = "status"
)

// SignalLookAgain ends the wait of a VM's workflow. The pool sends it when there is new work for the child, and when
// it has given the VM up. If that was for a fault, the payload is a v1alpha1.Finding.
const SignalLookAgain = "look-again"

// drainSignals empties a signal channel, and reports whether it held any signal. It receives into nil, because
// the SDK drops a signal whose payload does not fit the receiver's type.
func drainSignals(signals workflow.ReceiveChannel) bool {
	received := false
	for signals.ReceiveAsync(nil) {
		received = true
	}
	return received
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

// isLive reports whether the run takes the path of this release at a change, and is not replaying an earlier one's.
// The first answer for a change holds for the rest of the run.
func isLive(ctx workflow.Context, change string) bool {
	return workflow.GetVersion(ctx, change, workflow.DefaultVersion, 1) == 1
}
