package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// verdictWait is how long after its deadline an approval waits for the pool to give the VM up. The pool may not, as
// when it is paused or its timeout has been raised, and then nothing has failed.
const verdictWait = 2 * time.Minute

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
			inTime, err := r.awaitAgent(ctx, deadline)
			if err != nil || !inTime {
				return activities.Outcome{Result: activities.Stopped, Note: "no Agent has come yet; the pool decides what follows"}, err
			}
		}

		setUp, err := r.step(onHubQueue(ctx, "Set the Agent's hostname, role, labels and approval"), steps.SetUpAgent)
		if err != nil || setUp.Result != activities.Waiting {
			return setUp, err
		}
		mustWait = true
	}
}

func (r *vmRun) awaitAgent(ctx workflow.Context, deadline time.Time) (inTime bool, err error) {
	inTime, err = r.await(ctx, deadline, "Wait for the VM to boot and register its Agent")
	if err != nil || inTime || !isLive(ctx, changeFails) {
		return inTime, err
	}
	return r.await(ctx, deadline.Add(verdictWait), "The deadline has passed: wait for the pool to give the VM up")
}
