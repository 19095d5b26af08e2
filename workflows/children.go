package workflows

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/api/v1alpha1"
)

// unseenEnd is how soon a pool plans again for a child's end that no signal may report: that of an earlier run's child.
const unseenEnd = 30 * time.Second

// successCheck is how soon a pool plans again after a child's success, in case that has left the same work to do.
// It is longer than the starter gathers the change that the child has made.
const successCheck = 90 * time.Second

// deliveryAttempts is how many signals must miss a running child before it counts as lost.
const deliveryAttempts = 3

// children starts a pool's child workflows, tells those that run of new work, and follows them to their end.
//
// It follows only the children that this run of the pool has started. It finds a child of an earlier run when
// Temporal refuses to start another under the same ID.
type children struct {
	pool activities.PoolRef
	// planNow asks the pool for a plan.
	planNow func()
	// attributes are the names of the search attributes that the server has registered.
	attributes []string
	handover   handover

	// known has the children that run, and those that the last plan asked for. byID has the same.
	known []*child
	byID  map[string]*child
	// running and unconfirmed count the children that have not ended, and those whose start Temporal has yet to confirm.
	running, unconfirmed int
	// lost says that a child has gone without its end being reported. Only a new run can start it again.
	lost bool
	// changed says that nextLook may give another answer.
	changed bool
}

// child is what this run knows of the child under one workflow ID.
type child struct {
	id string
	// running is true from this run's request to start the child until the child ends or the start is refused.
	running bool
	// starting is true from that request until Temporal has answered it.
	starting bool
	// asked says that the last plan named the child. work identifies what it is to do, and is empty if it only waits.
	asked bool
	work  string
	// ends counts how often the child has ended with that work still wanted. It is not started again before notBefore.
	ends      int
	notBefore time.Time
	// look is when the pool plans again for the child's sake, unless the child runs.
	look wakeUp
}

func newChildren(pool activities.PoolRef, planNow func()) *children {
	return &children{pool: pool, planNow: planNow, handover: handover{pool: pool, vacantIDs: map[string]bool{}}, byID: map[string]*child{}}
}

// dispatch starts or signals the children that a plan asks for, and forgets the others once they have ended.
func (c *children) dispatch(ctx workflow.Context, plan activities.PlanResult) {
	requests := childRequests(ctx, c.pool, plan)
	c.handover.findPredecessors(ctx, requests)
	for _, dismissal := range plan.Dismissals {
		c.signal(ctx, c.childWith(VMID(c.pool, dismissal.VM, dismissal.Kind)), &dismissal.Fault)
	}

	for _, child := range c.known {
		child.asked = false
	}
	for _, request := range requests {
		c.startOrSignal(ctx, request, plan.Circumstances)
	}
	var kept []*child
	for _, child := range c.known {
		if !child.asked {
			child.work = ""
		}
		if child.asked || child.running {
			kept = append(kept, child)
		} else {
			delete(c.byID, child.id)
		}
	}
	c.known = kept
}

func (c *children) startOrSignal(ctx workflow.Context, request childRequest, circumstances string) {
	child := c.childWith(shorten(request.fullID))
	child.asked = true
	work := ""
	if request.hasWork {
		work = "due " + circumstances
	}
	isNews := work != child.work
	if isNews {
		child.work = work
		child.ends = 0
		child.notBefore = time.Time{}
	}

	now := workflow.Now(ctx)
	switch {
	case child.running && isNews && request.hasWork:
		c.signal(ctx, child, nil)
	case child.running:
	case c.handover.hasPredecessor(request.fullID):
		child.look = wakeUp{at: now.Add(predecessorRetry), why: "a workflow of the first release may have ended"}
	case now.Before(child.notBefore):
		child.look = wakeUp{at: child.notBefore, why: "the back-off of " + child.id + " ends"}
	default:
		c.start(ctx, child, request)
	}
}

func (c *children) childWith(id string) *child {
	if c.byID[id] == nil {
		c.byID[id] = &child{id: id}
		c.known = append(c.known, c.byID[id])
	}
	return c.byID[id]
}

// start asks Temporal to start the child, and returns without waiting for the answer.
func (c *children) start(ctx workflow.Context, child *child, request childRequest) {
	future := request.start(ctx, child.id, c.attributes)
	child.running = true
	child.starting = true
	c.running++
	c.unconfirmed++
	workflow.Go(ctx, func(ctx workflow.Context) {
		err := future.GetChildWorkflowExecution().Get(ctx, nil)
		child.starting = false
		c.unconfirmed--
		var outcome activities.Outcome
		if err == nil {
			err = future.Get(ctx, &outcome)
		}
		child.running = false
		c.running--
		c.changed = true
		c.ended(ctx, child, outcome, err)
	})
}

// signal sends SignalLookAgain, with the fault for which the VM was given up if there is one. The pool says such a
// thing only once, so it makes sure that a child of this run gets it.
func (c *children) signal(ctx workflow.Context, child *child, fault *v1alpha1.Finding) {
	workflow.Go(ctx, func(ctx workflow.Context) {
		for range deliveryAttempts {
			// A signal can overtake the child's start.
			if workflow.Await(ctx, func() bool { return !child.starting }) != nil {
				return
			}
			err := workflow.SignalExternalWorkflow(ctx, child.id, "", SignalLookAgain, fault).Get(ctx, nil)
			if err == nil {
				return
			}
			// The child has most likely ended just now, which Temporal is about to report.
			ended := func() bool { return !child.running }
			if awaitAtMost(ctx, unseenEnd/deliveryAttempts, "Wait for the end of a child", ended) != nil || ended() {
				return
			}
		}
		c.lost = true
		c.planNow()
	})
}

// ended decides when the child may start again, and when the pool looks whether it should.
func (c *children) ended(ctx workflow.Context, child *child, outcome activities.Outcome, err error) {
	now := workflow.Now(ctx)
	if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
		// Another signal for the same work would cut the child's own back-off short.
		if child.work != "" && child.ends == 0 {
			c.signal(ctx, child, nil)
		}
		child.ends++
		child.notBefore = now.Add(unseenEnd)
		child.look = wakeUp{at: child.notBefore, why: "a child of an earlier run may have ended"}
		return
	}

	// That a person has ended the child says nothing about its work.
	_, terminated := errors.AsType[*temporal.TerminatedError](err)
	if terminated || temporal.IsCanceledError(err) {
		child.ends = 0
	}
	child.notBefore = now.Add(backoff(time.Second, child.ends))
	child.ends++
	child.look = wakeUp{at: child.notBefore, why: "the back-off of " + child.id + " ends"}
	switch {
	case child.id == ISOID(c.pool):
		c.planNow()
	case err == nil && outcome.Result == activities.Done:
		// The child has changed a resource, so a signal almost always comes first.
		child.look = wakeUp{at: now.Add(successCheck), why: "the work of the children is checked"}
	}
}

// nextLook returns when the pool must plan again because work that it wants has no child.
func (c *children) nextLook() wakeUp {
	var next wakeUp
	for _, child := range c.known {
		if child.work != "" && !child.running {
			next = next.orSooner(child.look)
		}
	}
	return next
}

// isRunning reports whether a child of this run holds that ID.
func (c *children) isRunning(id string) bool { return c.byID[id] != nil && c.byID[id].running }
