package replay

import (
	"slices"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"

	"github.com/poolforge/poolforge/internal/sandbox/actors"
)

// holdApproval scales to one node, and returns once its ApproveAgent waits for an Agent that does not come.
func (r recorder) holdApproval() {
	r.T.Helper()
	r.Tune(func(b *actors.Behavior) { b.NeverRegister = true })
	r.Must(r.Scale(r.T.Context(), 1))
	r.awaitEvent(r.childID("approve"), timerStarted)
}

func (r recorder) finishApproval() {
	r.T.Helper()
	r.Tune(func(b *actors.Behavior) { b.NeverRegister = false })
	r.Settle(1, 0)
}

// holdRelease scales the only node away, and returns once its ReleaseVM waits for the drain.
func (r recorder) holdRelease() {
	r.T.Helper()
	r.Tune(func(b *actors.Behavior) { b.HoldDrain = true })
	r.Must(r.Scale(r.T.Context(), 0))
	r.awaitEvent(r.childID("release"), timerStarted)
}

func (r recorder) finishRelease() {
	r.T.Helper()
	r.Tune(func(b *actors.Behavior) { b.HoldDrain = false })
	r.Settle(0, 0)
}

// childID returns the ID of a workflow of the pool's only VM.
func (r recorder) childID(kind string) string {
	r.T.Helper()
	r.Until("the pool has one VsphereAgent", func() bool { return len(r.Members()) == 1 })
	return poolID + "/" + r.Members()[0].Name + "/" + kind
}

// awaitEvent waits until a workflow exists, and its latest run has such an event.
func (r recorder) awaitEvent(id string, check eventCheck) {
	r.T.Helper()
	r.Until(id+" has come far enough", func() bool {
		recorded, err := r.Hub.Temporal.History(r.T.Context(), id, "")
		return err == nil && slices.ContainsFunc(recorded.Events, check)
	})
}

func (r recorder) latestRunID(id string) string {
	r.T.Helper()
	described, err := r.Hub.Temporal.Describe(r.T.Context(), id, "")
	r.Must(err)
	return described.WorkflowExecutionInfo.Execution.RunId
}

// cancel cancels the latest run of a workflow, and waits until it has ended as cancelled.
func (r recorder) cancel(id string) {
	r.T.Helper()
	runID := r.latestRunID(id)
	r.Must(r.Hub.Temporal.Client.CancelWorkflow(r.T.Context(), id, runID))
	var state enums.WorkflowExecutionStatus
	r.Until(id+" has ended", func() bool {
		described, err := r.Hub.Temporal.Describe(r.T.Context(), id, runID)
		r.Must(err)
		state = described.WorkflowExecutionInfo.Status
		return state != enums.WORKFLOW_EXECUTION_STATUS_RUNNING
	})
	require.Equal(r.T, enums.WORKFLOW_EXECUTION_STATUS_CANCELED, state, id)
}
