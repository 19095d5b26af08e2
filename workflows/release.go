package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// ReleaseVM removes a VM once nothing uses it. Every step checks that again, and stops if something does.
func ReleaseVM(ctx workflow.Context, in VMInput) (activities.Outcome, error) {
	defer dropReminders(ctx)
	deadline := workflow.Now(ctx).Add(longestWait)
	for {
		fenced, err := outcome(ctx, workflow.ExecuteActivity(onHub(ctx, "Keep any Machine from taking the Agent"), act.FenceAgent, in.VM))
		if err != nil || fenced.Result == activities.Stopped {
			return fenced, err
		}
		if fenced.Result == activities.Done {
			break
		}
		if signalled, err := lookAgain(ctx, deadline, text(fenced.Note)); err != nil || !signalled {
			return fenced, err
		}
	}
	destroyed, err := outcome(ctx, workflow.ExecuteActivity(onVSphere(ctx, "Power off, detach volumes and destroy the VM"), act.DestroyVM, in.VM))
	if err != nil || destroyed.Result != activities.Done {
		return destroyed, err
	}
	return outcome(ctx, workflow.ExecuteActivity(onHub(ctx, "Delete the Agent and the VsphereAgent"), act.RemoveRecords, in.VM))
}
