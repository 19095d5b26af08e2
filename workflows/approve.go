package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// ApproveAgent waits for a VM's Agent to register, and then makes it one that a Machine can take.
func ApproveAgent(ctx workflow.Context, in VMInput) (activities.Outcome, error) {
	run := newVMRun(ctx, in)
	deadline := in.Deadline
	if deadline.IsZero() {
		deadline = workflow.Now(ctx).Add(longestWait)
	}
	outcome, err := run.approve(ctx, deadline)
	return run.end(ctx, outcome, err)
}

func (r *vmRun) approve(ctx workflow.Context, deadline time.Time) (activities.Outcome, error) {
	mustWait := !r.due
	for {
		if mustWait {
			inTime, err := r.await(ctx, deadline, "Wait for the VM to boot and register its Agent")
			if err != nil || !inTime {
				noAgent := activities.Outcome{Result: activities.Stopped, Note: "no Agent came in time; the pool decides what follows"}
				return r.overdue(noAgent, "DiscoveryTimeout"), err
			}
		}

		setUp, err := r.step(onHubQueue(ctx, "Set the Agent's hostname, role, labels and approval"), steps.SetUpAgent)
		if err != nil || setUp.Result != activities.Waiting {
			return setUp, err
		}
		mustWait = true
	}
}
