package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// ProvisionVM makes one VM and boots it into discovery. It stops if the VM is no longer wanted.
func ProvisionVM(ctx workflow.Context, in VMInput) (activities.Outcome, error) {
	run := newVMRun(ctx, in)
	outcome, err := run.provision(ctx)
	return run.end(ctx, outcome, err)
}

func (r *vmRun) provision(ctx workflow.Context) (activities.Outcome, error) {
	created, err := r.step(onPlatformQueue(ctx, r.vm.Pool, "Place, create and power on the VM"), steps.CreateVM)
	if err != nil || created.Result != activities.Done || created.PoweredOn {
		return created, err
	}
	return r.step(onPlatformQueue(ctx, r.vm.Pool, "Finish setting up the VM and power it on"), steps.PowerOnVM)
}
