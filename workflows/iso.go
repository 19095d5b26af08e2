package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// RefreshISO brings a pool's discovery ISO on the platform up to date.
func RefreshISO(ctx workflow.Context, pool activities.PoolRef) (activities.Outcome, error) {
	// The SDK logs a warning about signals that were never received.
	defer drainSignals(workflow.GetSignalChannel(ctx, SignalLookAgain))

	// The check runs on the platform's queue, so that it never waits for one of the few slots that transfers share.
	var check activities.ISOCheck
	checkCtx := onPlatformQueue(ctx, pool, "Check the platform's ISO and the image service")
	err := workflow.ExecuteActivity(checkCtx, steps.CheckISO, pool).Get(ctx, &check)
	if err != nil {
		return check.Outcome, err
	}

	refreshed := check.Outcome
	if check.Download {
		transferCtx := onISOQueue(ctx, "Download, verify and upload the ISO")
		refreshed, err = runStep(transferCtx, steps.TransferISO, check)
	}
	if err != nil || refreshed.Result != activities.Done {
		return refreshed, err
	}

	pruneCtx := onPlatformQueue(ctx, pool, "Delete old ISOs that no VM has attached")
	_, err = runStep(pruneCtx, steps.PruneISOs, pool)
	return refreshed, err
}
