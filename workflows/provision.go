package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// ProvisionVM makes one VM and boots it into discovery. Each step stops if the VM is no longer wanted.
func ProvisionVM(ctx workflow.Context, in VMInput) (activities.Outcome, error) {
	defer dropReminders(ctx)
	created, err := outcome(ctx, workflow.ExecuteActivity(onVSphere(ctx, "Choose a datastore and create the VM"), act.CreateVM, in.VM))
	if err != nil || created.Result != activities.Done {
		return created, err
	}
	return outcome(ctx, workflow.ExecuteActivity(onVSphere(ctx, "Tag the VM and power it on"), act.PowerOnVM, in.VM))
}
