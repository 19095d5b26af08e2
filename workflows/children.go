package workflows

import (
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

var (
	poolAttribute = temporal.NewSearchAttributeKeyKeyword(activities.SearchAttributePool)
	vmAttribute   = temporal.NewSearchAttributeKeyKeyword(activities.SearchAttributeVM)
)

func poolValue(pool activities.PoolRef) temporal.SearchAttributeUpdate {
	return poolAttribute.ValueSet(shorten(pool.String()))
}

const (
	// remindAfter is how soon a child that a plan still asks for is prodded again.
	remindAfter = 15 * time.Second
	// restartAfter keeps a child that achieves nothing from being restarted in a tight loop.
	restartAfter = 3 * time.Second
)

// children starts and signals a pool's child workflows. What it knows only saves work: a child of an
// earlier run is discovered by its ID being taken.
type children struct {
	pool       activities.PoolRef
	ended      func()
	searchable bool
	handover   handover

	known  map[string]*child
	active int
	// starting holds the IDs of the children whose start Temporal has yet to confirm.
	starting []string
	// lostTrack says that a child is gone without its end being reported, as after a reset. Only a new run can start it again.
	lostTrack bool
	retry     time.Duration
}

type child struct {
	// running is for children of this run only.
	running, due, ended bool
	quietUntil          time.Time
	missedSignals       int
}

func newChildren(pool activities.PoolRef, ended func()) *children {
	return &children{pool: pool, ended: ended, known: map[string]*child{}, handover: handover{ended: map[string]bool{}}}
}

func (c *children) running(id string) bool { return c.known[id] != nil && c.known[id].running }

// refreshingISO reports whether this run's RefreshISO is running, under either form of its ID.
func (c *children) refreshingISO() bool {
	return c.running(ISOID(c.pool)) || c.running(fullISOID(c.pool))
}

// allStarted reports whether no start is worth waiting for. A SQL store never confirms one under a long ID.
func (c *children) allStarted() bool {
	return !slices.ContainsFunc(c.starting, func(id string) bool { return c.handover.id(id) == id })
}

// retryWithin asks for another plan within that time.
func (c *children) retryWithin(delay time.Duration) {
	if c.retry == 0 || delay < c.retry {
		c.retry = delay
	}
}

// takeRetry returns how soon a child that was held back may start, or zero.
func (c *children) takeRetry() time.Duration {
	retry := c.retry
	c.retry = 0
	return retry
}

func (c *children) ensureVM(ctx workflow.Context, task activities.Task) {
	in := VMInput{VM: activities.VMRef{Pool: c.pool, Name: task.VM, UID: task.UID}, Due: task.Due, Deadline: task.Deadline}
	id, free := c.claim(ctx, fullVMID(c.pool, task.VM, task.Kind))
	if !free || !c.needsStart(ctx, id, task.Due) {
		return
	}
	switch name := text(task.VM); task.Kind {
	case KindProvision:
		c.start(ctx, id, workflow.ExecuteChildWorkflow(c.options(ctx, id, task.VM, "Create and boot the VM "+name), ProvisionVM, in))
	case KindApprove:
		c.start(ctx, id, workflow.ExecuteChildWorkflow(c.options(ctx, id, task.VM, "Approve the Agent of "+name), ApproveAgent, in))
	case KindRelease:
		if task.EndsApproval {
			workflow.SignalExternalWorkflow(ctx, c.handover.id(fullVMID(c.pool, task.VM, KindApprove)), "", SignalLookAgain, nil)
		}
		c.start(ctx, id, workflow.ExecuteChildWorkflow(c.options(ctx, id, task.VM, "Release the VM "+name+" ("+text(task.Why)+")"), ReleaseVM, in))
	}
}

func (c *children) ensureISO(ctx workflow.Context) {
	id, free := c.claim(ctx, fullISOID(c.pool))
	if free && c.needsStart(ctx, id, true) {
		c.start(ctx, id, workflow.ExecuteChildWorkflow(c.options(ctx, id, "", "Bring the discovery ISO up to date"), RefreshISO, c.pool))
	}
}

// claim returns the ID to use for a child, and whether its predecessor under the full ID has ended.
func (c *children) claim(ctx workflow.Context, full string) (id string, free bool) {
	id = c.handover.id(full)
	// A predecessor whose start this run has just asked for cannot be found yet.
	imminent := id != full && slices.Contains(c.starting, full) && workflow.Now(ctx).Before(c.known[full].quietUntil)
	if imminent {
		delete(c.handover.ended, full)
	}
	if c.handover.waits(full) {
		c.retryWithin(predecessorRetry)
		return id, false
	}
	return id, true
}

// needsStart reports whether to try starting a child. A running one is signalled instead.
func (c *children) needsStart(ctx workflow.Context, id string, due bool) bool {
	now, known := workflow.Now(ctx), c.known[id]
	if known == nil {
		known = &child{}
		c.known[id] = known
	}
	news := due && !known.due && !known.ended
	if left := known.quietUntil.Sub(now); left > 0 && !news {
		if !known.running && due {
			c.retryWithin(left)
		}
		return false
	}
	known.due, known.ended, known.quietUntil = due, false, now.Add(remindAfter)
	if known.running && due {
		c.signal(ctx, id, known)
	}
	return !known.running
}

func (c *children) signal(ctx workflow.Context, id string, known *child) {
	sent := workflow.SignalExternalWorkflow(ctx, id, "", SignalLookAgain, nil)
	workflow.Go(ctx, func(ctx workflow.Context) {
		// One miss is a child that ended just then.
		if sent.Get(ctx, nil) != nil && known.running {
			known.missedSignals++
			c.lostTrack = c.lostTrack || known.missedSignals > 1
		}
	})
}

// options detaches a child from this run, so that it survives a continue-as-new, a cancellation and a termination.
func (c *children) options(ctx workflow.Context, id, vm, summary string) workflow.Context {
	options := workflow.ChildWorkflowOptions{
		WorkflowID: id, StaticSummary: summary,
		ParentClosePolicy:     enums.PARENT_CLOSE_POLICY_ABANDON,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
	}
	if c.searchable {
		attributes := []temporal.SearchAttributeUpdate{poolValue(c.pool)}
		if vm != "" {
			attributes = append(attributes, vmAttribute.ValueSet(vm))
		}
		options.TypedSearchAttributes = temporal.NewSearchAttributes(attributes...)
	}
	detached, _ := workflow.NewDisconnectedContext(ctx)
	return workflow.WithChildOptions(detached, options)
}

func (c *children) start(ctx workflow.Context, id string, future workflow.ChildWorkflowFuture) {
	known := c.known[id]
	known.running, known.missedSignals = true, 0
	c.active++
	c.starting = append(c.starting, id)
	workflow.Go(ctx, func(ctx workflow.Context) {
		err := future.GetChildWorkflowExecution().Get(ctx, nil)
		c.starting = slices.DeleteFunc(c.starting, func(other string) bool { return other == id })
		var out activities.Outcome
		if err == nil {
			err = future.Get(ctx, &out)
		}
		known.running = false
		c.active--
		if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
			if known.due {
				c.signal(ctx, id, known)
			}
			return
		}
		known.ended, known.quietUntil = true, workflow.Now(ctx).Add(restartAfter)
		if err == nil && out.Result == activities.Done {
			known.quietUntil = workflow.Now(ctx).Add(time.Second) // time for the caches to show what it did
			if id != ISOID(c.pool) && id != fullISOID(c.pool) {
				return // it changed a resource that the starter watches
			}
		}
		c.ended()
	})
}
