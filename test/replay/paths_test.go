package replay

import "go.temporal.io/api/enums/v1"

// The paths through the workflows of which a history must be kept, grouped by the scenario that records them.

var plainPaths = []path{
	{"PoolWorkflow", "ended", inOrder(step("PlanPool"), step("FinishPool"), completed)},
	{"RefreshISO", "done", inOrder(step("CheckISO"), step("TransferISO"), step("PruneISOs"), completed)},
	{"ProvisionVM", "done", inOrder(step("CreateVM"), resultHas("is powered on"), completed)},
	{"ApproveAgent", "done", inOrder(step("SetUpAgent"), completed)},
	{"ReleaseVM", "done", inOrder(step("FenceAgent"), step("DestroyVM"), step("RemoveRecords"), completed)},
}

var waitPaths = []path{
	{"ApproveAgent", "signalled", inOrder(timerStarted, signalled, step("SetUpAgent"), resultHas("approved the Agent"), completed)},
	{"ApproveAgent", "timed-out", inOrder(timerStarted, is(enums.EVENT_TYPE_TIMER_FIRED), completed)},
	{"ReleaseVM", "held-by-drain", inOrder(
		step("FenceAgent"), resultHas("waiting for the Machine"), timerStarted, signalled,
		step("FenceAgent"), step("DestroyVM"), step("RemoveRecords"), completed,
	)},
}

var continuationPaths = []path{
	{"PoolWorkflow", "continued-with-children", continuedWithChildRunning},
	{"PoolWorkflow", "found-earlier-child", inOrder(
		continuesEarlierRun,
		is(enums.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_FAILED),
		is(enums.EVENT_TYPE_EXTERNAL_WORKFLOW_EXECUTION_SIGNALED),
	)},
}

var cancellationPaths = []path{
	{"RefreshISO", "cancelled", inOrder(step("TransferISO"), cancelRequested, stepCancelRequested, cancelled)},
	{"ProvisionVM", "cancelled", inOrder(step("CreateVM"), cancelRequested, stepCancelRequested, cancelled)},
	{"ApproveAgent", "cancelled", inOrder(timerStarted, cancelRequested, cancelled)},
	{"ReleaseVM", "cancelled", inOrder(timerStarted, cancelRequested, cancelled)},
	{"PoolWorkflow", "cancelled", inOrder(is(enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_CANCELED), step("PlanPool"), cancelRequested, cancelled)},
}

var failurePaths = []path{
	{"RefreshISO", "failed", inOrder(stepFailed, failed)},
	{"ProvisionVM", "failed", inOrder(step("CreateVM"), stepFailed, failed)},
	{"ProvisionVM", "retried", inOrder(step("CreateVM"), stepRetried, completed)},
	{"PoolWorkflow", "child-failed", inOrder(is(enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_FAILED), step("PlanPool"))},
}
