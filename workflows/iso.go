package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// RefreshISO brings a pool's discovery ISO on the datastore up to date.
func RefreshISO(ctx workflow.Context, pool activities.PoolRef) (activities.Outcome, error) {
	defer dropReminders(ctx)
	// Only the transfer takes one of the few ISO slots, so a check never queues behind one.
	var check activities.ISOCheck
	err := workflow.ExecuteActivity(onVSphere(ctx, "Check the datastore and the image service"), act.CheckISO, pool).Get(ctx, &check)
	result := check.Outcome
	if err == nil && check.Download {
		result, err = outcome(ctx, workflow.ExecuteActivity(onISO(ctx, "Download, verify and upload the ISO"), act.TransferISO, check))
	}
	if err != nil || result.Result != activities.Done {
		return result, err
	}
	_, err = outcome(ctx, workflow.ExecuteActivity(onVSphere(ctx, "Delete old ISOs that no VM has attached"), act.PruneISOs, pool))
	return result, err
}
