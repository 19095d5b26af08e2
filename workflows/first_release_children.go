package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// firstReleaseChildren starts and signals children at the pace of the first release. See first_release.go.
type firstReleaseChildren struct {
	run                  *firstReleaseRun
	byID                 map[string]*firstReleaseChild
	running, unconfirmed int
	// lost says that two signals have missed a child that was thought to be running.
	lost bool
}

type firstReleaseChild struct {
	id               string
	running, hasWork bool
	missedSignals    int
	// notBefore is the earliest time for the next start or signal. idle lets new work pass it.
	notBefore time.Time
	idle      bool
}

func (c *firstReleaseChildren) dispatch(ctx workflow.Context, request childRequest) {
	if c.byID[request.fullID] == nil {
		c.byID[request.fullID] = &firstReleaseChild{id: request.fullID}
	}
	child := c.byID[request.fullID]
	now := workflow.Now(ctx)
	newWork := child.idle && request.hasWork
	if now.Before(child.notBefore) && !newWork {
		if request.hasWork && !child.running {
			c.run.planWithin(child.notBefore.Sub(now))
		}
		return
	}
	child.notBefore = now.Add(15 * time.Second)
	child.idle = !request.hasWork
	child.hasWork = request.hasWork

	switch {
	case !child.running:
		if request.supersedes != "" {
			sendLookAgain(ctx, request.supersedes)
		}
		c.start(ctx, child, request)
	case child.hasWork:
		c.signal(ctx, child)
	}
}

func (c *firstReleaseChildren) start(ctx workflow.Context, child *firstReleaseChild, request childRequest) {
	future := request.start(ctx, child.id, nil)
	child.running = true
	child.missedSignals = 0
	c.running++
	c.unconfirmed++
	workflow.Go(ctx, func(ctx workflow.Context) {
		err := future.GetChildWorkflowExecution().Get(ctx, nil)
		c.unconfirmed--
		var outcome activities.Outcome
		if err == nil {
			err = future.Get(ctx, &outcome)
		}
		child.running = false
		c.running--
		if !temporal.IsWorkflowExecutionAlreadyStartedError(err) {
			c.ended(ctx, child, err == nil && outcome.Result == activities.Done)
		} else if child.hasWork {
			c.signal(ctx, child)
		}
	})
}

func (c *firstReleaseChildren) ended(ctx workflow.Context, child *firstReleaseChild, succeeded bool) {
	pause := 3 * time.Second
	if succeeded {
		pause = time.Second
	}
	child.notBefore = workflow.Now(ctx).Add(pause)
	child.idle = false
	if !succeeded || child.id == fullISOID(c.run.Pool) {
		c.run.planOutdated = true
	}
}

func (c *firstReleaseChildren) signal(ctx workflow.Context, child *firstReleaseChild) {
	delivery := sendLookAgain(ctx, child.id)
	workflow.Go(ctx, func(ctx workflow.Context) {
		if delivery.Get(ctx, nil) != nil && child.running {
			child.missedSignals++
			c.lost = c.lost || child.missedSignals > 1
		}
	})
}

func (c *firstReleaseChildren) isRunning(id string) bool {
	return c.byID[id] != nil && c.byID[id].running
}

func (c *firstReleaseChildren) allConfirmed() bool { return c.unconfirmed == 0 }

// sendLookAgain signals whatever runs under the ID. The future fails if nothing does.
func sendLookAgain(ctx workflow.Context, id string) workflow.Future {
	return workflow.SignalExternalWorkflow(ctx, id, "", SignalLookAgain, nil)
}
