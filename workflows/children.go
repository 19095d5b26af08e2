package workflows

import (
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// children starts a pool's child workflows, reminds those that run, and follows them to their end. It does so
// whenever it is asked; the pacer decides how often that is.
//
// It knows only the children that this run of the pool has started. It finds a child of an earlier run when
// Temporal refuses to start another under the same ID.
type children struct {
	pool activities.PoolRef
	// onEnd is called when a child of this run has ended. A child has succeeded if its result is Done.
	onEnd func(ctx workflow.Context, id string, succeeded bool)
	// useSearchAttributes says that the server has the search attributes registered.
	useSearchAttributes bool

	byID         map[string]*child
	runningCount int
	// unconfirmedIDs lists the children whose start Temporal has yet to confirm.
	unconfirmedIDs []string
	// lostChild says that a child has gone without its end being reported, as happens after a reset.
	// Only a new run of the pool can start it again.
	lostChild bool
}

// child is what this run knows of the child under one workflow ID.
type child struct {
	id string
	// running is true from this run's request to start the child until the child ends or the start is refused.
	running bool
	// hasWork and requestedAt describe the latest call of startOrRemind for the child.
	hasWork     bool
	requestedAt time.Time
	// missedReminders counts the reminders that found no workflow while the child was thought to be running.
	missedReminders int
}

func newChildren(pool activities.PoolRef, onEnd func(ctx workflow.Context, id string, succeeded bool)) *children {
	return &children{pool: pool, onEnd: onEnd, byID: map[string]*child{}}
}

// startOrRemind starts the requested child under that ID. A child that runs already is reminded if it has work.
func (c *children) startOrRemind(ctx workflow.Context, id string, request childRequest) {
	if c.byID[id] == nil {
		c.byID[id] = &child{id: id}
	}
	child := c.byID[id]
	child.hasWork = request.hasWork
	child.requestedAt = workflow.Now(ctx)

	switch {
	case !child.running:
		c.start(ctx, child, request)
	case child.hasWork:
		c.remind(ctx, child)
	}
}

// start asks Temporal to start the child, and returns without waiting for the answer.
func (c *children) start(ctx workflow.Context, child *child, request childRequest) {
	childCtx := c.childContext(ctx, child.id, request)
	future := workflow.ExecuteChildWorkflow(childCtx, request.workflow, request.input)

	child.running = true
	child.missedReminders = 0
	c.runningCount++
	c.unconfirmedIDs = append(c.unconfirmedIDs, child.id)
	workflow.Go(ctx, func(ctx workflow.Context) { c.follow(ctx, child, future) })
}

// childContext returns the context in which to start a child. The child is detached from this run, so that it
// survives the pool's continue-as-new, cancellation and termination.
func (c *children) childContext(ctx workflow.Context, id string, request childRequest) workflow.Context {
	options := workflow.ChildWorkflowOptions{
		WorkflowID:            id,
		StaticSummary:         request.summary,
		ParentClosePolicy:     enums.PARENT_CLOSE_POLICY_ABANDON,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
	}
	if c.useSearchAttributes {
		options.TypedSearchAttributes = childAttributes(c.pool, request.vm)
	}
	detached, _ := workflow.NewDisconnectedContext(ctx)
	return workflow.WithChildOptions(detached, options)
}

// follow waits until the child has ended or its start has been refused.
func (c *children) follow(ctx workflow.Context, child *child, future workflow.ChildWorkflowFuture) {
	err := future.GetChildWorkflowExecution().Get(ctx, nil)
	c.unconfirmedIDs = slices.DeleteFunc(c.unconfirmedIDs, func(id string) bool { return id == child.id })

	var outcome activities.Outcome
	if err == nil {
		err = future.Get(ctx, &outcome)
	}
	child.running = false
	c.runningCount--

	if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
		// The child of an earlier run holds the ID, so the work goes to that child.
		if child.hasWork {
			c.remind(ctx, child)
		}
		return
	}
	succeeded := err == nil && outcome.Result == activities.Done
	c.onEnd(ctx, child.id, succeeded)
}

// remind tells the child to look again, and notices if it has gone.
func (c *children) remind(ctx workflow.Context, child *child) {
	delivery := sendReminder(ctx, child.id)
	workflow.Go(ctx, func(ctx workflow.Context) {
		err := delivery.Get(ctx, nil)
		if err == nil || !child.running {
			return
		}
		// A single miss proves nothing, because the child may have ended just as the reminder was sent.
		child.missedReminders++
		if child.missedReminders > 1 {
			c.lostChild = true
		}
	})
}

// isRunning reports whether a child of this run holds that ID.
func (c *children) isRunning(id string) bool {
	child := c.byID[id]
	return child != nil && child.running
}

// isRefreshingISO reports whether this run's RefreshISO is running, under either form of its ID.
func (c *children) isRefreshingISO() bool {
	return c.isRunning(ISOID(c.pool)) || c.isRunning(fullISOID(c.pool))
}

// isStarting reports whether a child's start is unconfirmed, and the child was last requested after that time.
func (c *children) isStarting(id string, requestedAfter time.Time) bool {
	return slices.Contains(c.unconfirmedIDs, id) && c.byID[id].requestedAt.After(requestedAfter)
}
