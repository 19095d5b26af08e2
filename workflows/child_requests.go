package workflows

import (
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// childRequest describes a child workflow that a plan wants to be running.
type childRequest struct {
	// fullID is the child's workflow ID before it is shortened.
	fullID   string
	workflow any
	input    any
	// summary describes the child in the Web UI.
	summary string
	// searchable is what the child can be found by.
	searchable searchable
	// hasWork says that the child can make progress now. A child without work only waits.
	hasWork bool
	// supersedes is the full ID of an approval that the first release may have left waiting, which is signalled to end.
	supersedes string
}

// start starts the child with those of its search attributes that are registered. The child is detached from the
// pool's run, so that it survives that run's continue-as-new, cancellation and termination.
func (r childRequest) start(ctx workflow.Context, id string, registered []string) workflow.ChildWorkflowFuture {
	detached, _ := workflow.NewDisconnectedContext(ctx)
	childCtx := workflow.WithChildOptions(detached, workflow.ChildWorkflowOptions{
		WorkflowID:            id,
		StaticSummary:         summaryOf(r.summary),
		TypedSearchAttributes: r.searchable.atStart(registered),
		ParentClosePolicy:     enums.PARENT_CLOSE_POLICY_ABANDON,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
	})
	return workflow.ExecuteChildWorkflow(childCtx, r.workflow, r.input)
}

// childRequests lists the children that a plan asks for, in the order in which they start.
func childRequests(ctx workflow.Context, pool activities.PoolRef, plan activities.PlanResult) []childRequest {
	var requests []childRequest
	for _, task := range plan.Tasks {
		request, known := vmRequest(pool, task)
		if !known {
			workflow.GetLogger(ctx).Warn("Skipping a task of an unknown kind", "kind", task.Kind, "vm", task.VM)
			continue
		}
		requests = append(requests, request)
	}
	if plan.RefreshISO {
		requests = append(requests, isoRequest(pool))
	}
	return requests
}

// vmRequest describes the child that carries out a task. It reports false if no workflow does.
func vmRequest(pool activities.PoolRef, task activities.Task) (childRequest, bool) {
	request := childRequest{
		fullID: fullVMID(pool, task.VM, task.Kind),
		input: VMInput{
			VM:       activities.VMRef{Pool: pool, Name: task.VM, UID: task.UID},
			Due:      task.Due,
			Deadline: task.Deadline,
		},
		searchable: searchable{pool: pool, vm: task.VM, machine: task.Machine, failureDomain: task.FailureDomain},
		hasWork:    task.Due,
	}
	switch task.Kind {
	case KindProvision:
		request.workflow = ProvisionVM
		request.summary = "Create and boot the VM " + task.VM
	case KindApprove:
		request.workflow = ApproveAgent
		request.summary = "Approve the Agent of " + task.VM
	case KindRelease:
		request.workflow = ReleaseVM
		request.summary = "Release the VM " + task.VM + " (" + task.Why + ")"
		if task.EndsApproval {
			request.supersedes = fullVMID(pool, task.VM, KindApprove)
		}
	default:
		return childRequest{}, false
	}
	return request, true
}

func isoRequest(pool activities.PoolRef) childRequest {
	return childRequest{
		fullID:     fullISOID(pool),
		workflow:   RefreshISO,
		input:      pool,
		summary:    "Bring the discovery ISO up to date",
		hasWork:    true,
		searchable: searchable{pool: pool},
	}
}
