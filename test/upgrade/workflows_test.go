package upgrade

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflow/v1"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/internal/sandbox"
)

// faultsOfTheCode are the causes of a failed workflow task that a restart alone does not explain. The second is a panic.
var faultsOfTheCode = []enums.WorkflowTaskFailedCause{
	enums.WORKFLOW_TASK_FAILED_CAUSE_NON_DETERMINISTIC_ERROR,
	enums.WORKFLOW_TASK_FAILED_CAUSE_WORKFLOW_WORKER_UNHANDLED_FAILURE,
}

// assertEveryWorkflowReplayed looks through all histories for a task that the workflow's code could not carry on.
func assertEveryWorkflowReplayed(t *testing.T, temporal *sandbox.Temporal) {
	// The test's own context has ended by the time of a cleanup.
	ctx := context.Background()
	runs, err := temporal.Runs(ctx)
	require.NoError(t, err)
	require.NotEmpty(t, runs)
	for _, run := range runs {
		history, err := temporal.History(ctx, run.Execution.WorkflowId, run.Execution.RunId)
		require.NoError(t, err)
		for _, event := range history.Events {
			failed := event.GetWorkflowTaskFailedEventAttributes()
			if failed != nil {
				assert.NotContains(t, faultsOfTheCode, failed.Cause, "%s: %s", run.Execution.WorkflowId, failed.Failure.GetMessage())
			}
		}
	}
}

// run is one run of a workflow.
type run struct{ id, runID string }

// describe reads a run. An empty runID means the latest.
func (c cluster) describe(r run) *workflow.WorkflowExecutionInfo {
	c.T.Helper()
	described, err := c.Hub.Temporal.Describe(c.T.Context(), r.id, r.runID)
	c.Must(err)
	return described.WorkflowExecutionInfo
}

// latestRun returns the latest run of a workflow, whether or not it has ended.
func (c cluster) latestRun(id string) run {
	c.T.Helper()
	return run{id: id, runID: c.describe(run{id: id}).Execution.RunId}
}

// openRun returns the latest run of a workflow that must be running.
func (c cluster) openRun(id string) run {
	c.T.Helper()
	latest := c.latestRun(id)
	require.Equal(c.T, enums.WORKFLOW_EXECUTION_STATUS_RUNNING, c.describe(latest).Status, id)
	return latest
}

// awaitDone waits until this very run has done its work. A successor that makes up for it does not count.
func (c cluster) awaitDone(r run) {
	c.T.Helper()
	c.Until(r.id+" has ended", func() bool { return c.describe(r).Status != enums.WORKFLOW_EXECUTION_STATUS_RUNNING })
	var outcome activities.Outcome
	c.Must(c.Hub.Temporal.Client.GetWorkflow(c.T.Context(), r.id, r.runID).Get(c.T.Context(), &outcome))
	assert.Equal(c.T, activities.Done, outcome.Result, "%s: %s", r.id, outcome.Note)
}

// assertCarriedOn checks that a pool's run was not ended in order to start afresh.
func (c cluster) assertCarriedOn(r run) {
	c.T.Helper()
	alive := []enums.WorkflowExecutionStatus{enums.WORKFLOW_EXECUTION_STATUS_RUNNING, enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW}
	assert.Contains(c.T, alive, c.describe(r).Status, r.id)
}
