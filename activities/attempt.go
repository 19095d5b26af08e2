package activities

import (
	"context"
	"errors"
	"slices"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowapi "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/poolforge/poolforge/internal/step"
)

var (
	errNotWanted  = errors.New("the step was cancelled, paused or reset, or its workflow has ended")
	errSuperseded = errors.New("the step is still wanted, but Temporal has timed this attempt out")
)

// reportAttempt sends a heartbeat, and returns nil if this is still the attempt that Temporal waits for. It goes through
// the client because activity.RecordHeartbeat cancels the activity as soon as Temporal cannot be reached.
func reportAttempt(ctx context.Context) error {
	info := activity.GetInfo(ctx)
	err := activity.GetClient(ctx).RecordActivityHeartbeat(ctx, info.TaskToken, step.LatestHeartbeat(ctx))
	if temporal.IsCanceledError(err) || errors.Is(err, activity.ErrActivityPaused) || errors.Is(err, activity.ErrActivityReset) {
		return errNotWanted
	}
	if !isNotFound(err) {
		return err
	}
	// A workflow that has ended and an attempt that has timed out get the same answer. Only the workflow tells them apart.
	described, err := activity.GetClient(ctx).DescribeWorkflow(ctx, info.WorkflowExecution.ID, info.WorkflowExecution.RunID)
	if isNotFound(err) {
		return errNotWanted
	}
	if err != nil {
		return err
	}
	run := described.RawResponse
	running := run.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING
	awaited := slices.ContainsFunc(run.PendingActivities, func(pending *workflowapi.PendingActivityInfo) bool {
		return pending.ActivityId == info.ActivityID && !pending.Paused && pending.State != enums.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED
	})
	if running && awaited {
		return errSuperseded
	}
	return errNotWanted
}

func isNotFound(err error) bool {
	_, found := errors.AsType[*serviceerror.NotFound](err)
	return found
}
