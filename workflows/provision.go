package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// ProvisionVM makes one VM and boots it into discovery. Each step stops if the VM is no longer wanted.
func ProvisionVM(ctx workflow.Context, in VMInput) (activities.Outcome, error) {
	defer discardReminders(ctx)

	createCtx := onPlatformQueue(ctx, in.VM.Pool, "Place and create the VM")
	created, err := runStep(createCtx, steps.CreateVM, in.VM)
	if err != nil || created.Result != activities.Done {
		return created, err
	}

	powerOnCtx := onPlatformQueue(ctx, in.VM.Pool, "Finish setting up the VM and power it on")
	return runStep(powerOnCtx, steps.PowerOnVM, in.VM)
}
