package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// ReleaseVM removes a VM once nothing uses it. Every step checks that again, and stops if something does.
func ReleaseVM(ctx workflow.Context, in VMInput) (activities.Outcome, error) {
	run := newVMRun(ctx, in)
	outcome, err := run.release(ctx)
	return run.end(ctx, outcome, err)
}

func (r *vmRun) release(ctx workflow.Context) (activities.Outcome, error) {
	fenced, err := r.fenceAgent(ctx)
	if err != nil || fenced.Result != activities.Done {
		return fenced, err
	}

	destroyed, err := r.step(onPlatformQueue(ctx, r.vm.Pool, "Power off, detach volumes and destroy the VM"), steps.DestroyVM)
	if err != nil || destroyed.Result != activities.Done {
		return destroyed, err
	}

	return r.step(onHubQueue(ctx, "Delete the Agent and the VM's record"), steps.RemoveRecords)
}

// fenceAgent keeps any Machine from taking the VM's Agent. The step is repeated for as long as it has to wait, as it
// does during a drain, but no longer than longestWait.
func (r *vmRun) fenceAgent(ctx workflow.Context) (activities.Outcome, error) {
	deadline := workflow.Now(ctx).Add(longestWait)
	for {
		fenced, err := r.step(onHubQueue(ctx, "Keep any Machine from taking the Agent"), steps.FenceAgent)
		if err != nil || fenced.Result != activities.Waiting {
			return fenced, err
		}

		inTime, err := r.await(ctx, deadline, fenced.Note)
		if err != nil || !inTime {
			return r.overdue(fenced, "ReleaseOverdue"), err
		}
	}
}
