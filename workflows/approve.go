package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// longestWait ends a wait that has no deadline of its own. The pool starts the child again when there is work.
const longestWait = 30 * time.Minute

// ApproveAgent waits for a VM's Agent to register, and then makes it one that a Machine can take.
func ApproveAgent(ctx workflow.Context, in VMInput) (activities.Outcome, error) {
	defer dropReminders(ctx)
	deadline := in.Deadline
	if deadline.IsZero() {
		deadline = workflow.Now(ctx).Add(longestWait)
	}
	for due := in.Due; ; due = false {
		if !due {
			signalled, err := lookAgain(ctx, deadline, "Wait for the VM to boot and register its Agent")
			if err != nil || !signalled {
				return activities.Outcome{Result: activities.Stopped, Note: "no Agent came in time; the pool decides what follows"}, err
			}
		}
		out, err := outcome(ctx, workflow.ExecuteActivity(onHub(ctx, "Set the Agent's hostname, role, labels and approval"), act.SetUpAgent, in.VM))
		if err != nil || out.Result != activities.Waiting {
			return out, err
		}
	}
}
