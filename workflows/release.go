package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// ReleaseVM removes a VM once nothing uses it. Every step checks that again, and stops if something does.
func ReleaseVM(ctx workflow.Context, in VMInput) (activities.Outcome, error) {
	defer discardReminders(ctx)

	fenced, err := fenceAgent(ctx, in.VM)
	if err != nil || fenced.Result != activities.Done {
		return fenced, err
	}

	destroyCtx := onPlatformQueue(ctx, in.VM.Pool, "Power off, detach volumes and destroy the VM")
	destroyed, err := runStep(destroyCtx, steps.DestroyVM, in.VM)
	if err != nil || destroyed.Result != activities.Done {
		return destroyed, err
	}

	removeCtx := onHubQueue(ctx, "Delete the Agent and the VM's record")
	return runStep(removeCtx, steps.RemoveRecords, in.VM)
}

// fenceAgent keeps any Machine from taking the VM's Agent. While the step has to wait, as it does during a drain,
// it is repeated on each reminder. The outcome is still Waiting if that lasts longer than longestWait.
func fenceAgent(ctx workflow.Context, vm activities.VMRef) (activities.Outcome, error) {
	deadline := workflow.Now(ctx).Add(longestWait)
	for {
		fenceCtx := onHubQueue(ctx, "Keep any Machine from taking the Agent")
		fenced, err := runStep(fenceCtx, steps.FenceAgent, vm)
		if err != nil || fenced.Result == activities.Done || fenced.Result == activities.Stopped {
			return fenced, err
		}

		reminded, err := awaitReminder(ctx, deadline, escapeMarkdown(fenced.Note))
		if err != nil || !reminded {
			return fenced, err
		}
	}
}
