package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// ApproveAgent waits for a VM's Agent to register, and then makes it one that a Machine can take.
func ApproveAgent(ctx workflow.Context, in VMInput) (activities.Outcome, error) {
	defer discardReminders(ctx)

	deadline := in.Deadline
	if deadline.IsZero() {
		deadline = workflow.Now(ctx).Add(longestWait)
	}

	mustWait := !in.Due
	for {
		if mustWait {
			reminded, err := awaitReminder(ctx, deadline, "Wait for the VM to boot and register its Agent")
			if err != nil || !reminded {
				return activities.Outcome{Result: activities.Stopped, Note: "no Agent came in time; the pool decides what follows"}, err
			}
		}

		setUpCtx := onHubQueue(ctx, "Set the Agent's hostname, role, labels and approval")
		setUp, err := runStep(setUpCtx, steps.SetUpAgent, in.VM)
		if err != nil || setUp.Result != activities.Waiting {
			return setUp, err
		}
		mustWait = true
	}
}
