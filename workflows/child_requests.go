package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// childRequest describes a child workflow that a plan wants to be running.
type childRequest struct {
	// fullID is the child's workflow ID before it is shortened.
	fullID   string
	workflow any
	input    any
	// summary describes the child in the Web UI, as Markdown.
	summary string
	// vm is the name of the child's VM. It is empty for RefreshISO.
	vm string
	// hasWork says that the child can make progress now. A child without work only waits.
	hasWork bool
	// supersedes is the full ID of another child, which is reminded when this one starts so that it stops waiting.
	supersedes string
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
		vm:      task.VM,
		hasWork: task.Due,
	}
	name := escapeMarkdown(task.VM)
	switch task.Kind {
	case KindProvision:
		request.workflow = ProvisionVM
		request.summary = "Create and boot the VM " + name
	case KindApprove:
		request.workflow = ApproveAgent
		request.summary = "Approve the Agent of " + name
	case KindRelease:
		request.workflow = ReleaseVM
		request.summary = "Release the VM " + name + " (" + escapeMarkdown(task.Why) + ")"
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
		fullID:   fullISOID(pool),
		workflow: RefreshISO,
		input:    pool,
		summary:  "Bring the discovery ISO up to date",
		hasWork:  true,
	}
}
