package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// dispatch starts or reminds the children that a plan asks for. Two things can hold a child back: the handover
// from long IDs, and the pacer.
func (p *poolRun) dispatch(ctx workflow.Context, plan activities.PlanResult) {
	requests := childRequests(ctx, p.Pool, plan)
	p.handover.findPredecessors(ctx, requests)
	for _, request := range requests {
		p.dispatchChild(ctx, request)
	}
}

func (p *poolRun) dispatchChild(ctx workflow.Context, request childRequest) {
	now := workflow.Now(ctx)
	id := p.handover.currentID(request.fullID)
	running := p.children.isRunning(id)

	// A predecessor that this run has only just asked Temporal to start cannot be found yet, but must be waited for.
	if id != request.fullID && p.children.isStarting(request.fullID, now.Add(-predecessorStartTimeout)) {
		p.handover.expectPredecessor(request.fullID)
	}
	if p.handover.hasPredecessor(request.fullID) {
		p.planWithin(predecessorRetry)
		return
	}

	delay := p.pacer.delay(id, request.hasWork, now)
	if delay > 0 {
		// A start that is held back gets a plan of its own, because nothing else may happen to cause one.
		if request.hasWork && !running {
			p.planWithin(delay)
		}
		return
	}
	p.pacer.recordRequest(id, request.hasWork, now)

	if request.supersedes != "" && !running {
		sendReminder(ctx, p.handover.currentID(request.supersedes))
	}
	p.children.startOrRemind(ctx, id, request)
}

// childEnded paces the child's restart, and asks for a plan unless a signal is going to.
func (p *poolRun) childEnded(ctx workflow.Context, id string, succeeded bool) {
	p.pacer.recordEnd(id, succeeded, workflow.Now(ctx))

	// A VM's child that succeeded has changed a resource that the starter watches, so the starter will signal.
	isISOChild := id == ISOID(p.Pool) || id == fullISOID(p.Pool)
	if isISOChild || !succeeded {
		p.planOutdated = true
	}
}

// planWithin makes the next wait end after that time at the latest. A delay of zero sets no limit.
func (p *poolRun) planWithin(delay time.Duration) {
	if delay > 0 && (p.wakeAfter == 0 || delay < p.wakeAfter) {
		p.wakeAfter = delay
	}
}
