package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

const (
	// idleHistoryLimit is the number of events after which an idle pool continues as new, to keep replays short.
	idleHistoryLimit = 600
	// routineInterval is how often a pool is planned although nothing has changed, in case a change went unnoticed.
	routineInterval = 6 * time.Hour
	// attributesAge is how long a run relies on what it has learned of the search attributes.
	attributesAge = time.Hour
	// maxCacheRetries ends the wait for a cache to show an object, which may have been deleted since.
	// With the back-off it comes to an hour.
	maxCacheRetries = 20
)

// poolRun is the state of one run of PoolWorkflow. Only the PoolInput is carried over to the next run.
type poolRun struct {
	PoolInput
	inbox
	children *children
	alarm    alarm

	// planDue says that the next plan waits for no signal.
	planDue bool
	// wake is the time that the last plan named for the next.
	wake wakeUp
	// retries counts the plans in a row that left something of their own undone.
	retries int
	// cacheRetries counts the plans in a row that were made from a cache without the last signal's changes.
	cacheRetries int
	surveying    bool
	// decision is the last one that was noted in the history.
	decision string
	// attributesAskedAt is when a plan last said which search attributes are registered.
	attributesAskedAt time.Time
	// runID is the run in which the last plan was made. It changes only if the workflow is reset.
	runID    string
	wasReset bool
}

// PoolWorkflow lives as long as its pool: whenever something changes it plans, and starts or signals children.
func PoolWorkflow(ctx workflow.Context, in PoolInput) error {
	if !isLive(ctx, "quiet-pool") {
		return replayFirstRelease(ctx, in)
	}
	run := &poolRun{PoolInput: in, inbox: newInbox(ctx)}
	run.children = newChildren(in.Pool, func() { run.planDue = true })
	if err := workflow.SetQueryHandler(ctx, QueryStatus, run.status); err != nil {
		return err
	}
	run.showDetails(ctx)
	workflow.Go(ctx, run.planRoutinely)

	for {
		if run.hasSignals() {
			run.cacheRetries = 0
		}
		run.receive(ctx, &run.PoolInput)
		if run.shouldContinueAsNew(ctx) {
			return run.continueAsNew(ctx)
		}

		plan, err := run.plan(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			// The next attempt needs no pause, because the step has been retried for minutes already.
			continue
		}

		gone := run.carryOut(ctx, plan)
		// The workflow stays for a signal that came meanwhile, because it may be for a new pool of the same name.
		if gone && !run.hasSignals() {
			return nil
		}

		if run.wasReset {
			continue
		}
		if err := run.waitForNextPlan(ctx); err != nil {
			return err
		}
	}
}

// status answers QueryStatus.
func (p *poolRun) status() (activities.PoolSummary, error) {
	return p.Summary, nil
}

func (p *poolRun) planRoutinely(ctx workflow.Context) {
	options := workflow.TimerOptions{Summary: "Plan once in six hours, in case a change went unnoticed"}
	for workflow.NewTimerWithOptions(ctx, routineInterval, options).Get(ctx, nil) == nil {
		p.planDue = true
	}
}

// plan asks what to do next, and notes a new decision in the history.
func (p *poolRun) plan(ctx workflow.Context) (activities.PlanResult, error) {
	p.planDue = false
	askForAttributes := workflow.Now(ctx).Sub(p.attributesAskedAt) > attributesAge
	plan, err := runPlan(ctx, &p.PoolInput, askForAttributes)
	if err != nil || plan.Summary.ObservedAt.IsZero() {
		return plan, err
	}

	p.wasReset = p.runID != "" && p.runID != plan.RunID
	p.runID = plan.RunID
	if plan.Decision != p.decision {
		p.decision = plan.Decision
		note(ctx, plan.Decision)
	}
	if !askForAttributes {
		return plan, nil
	}
	p.attributesAskedAt = workflow.Now(ctx)
	p.children.attributes = plan.Attributes
	return plan, updateAttributes(ctx, plan.Attributes, searchable{pool: p.Pool})
}

// carryOut does what the plan says, and reports whether the pool is gone.
func (p *poolRun) carryOut(ctx workflow.Context, plan activities.PlanResult) (gone bool) {
	if plan.Gone {
		return true
	}
	undone := plan.Retry
	if plan.Finish {
		p.children.dispatch(ctx, activities.PlanResult{})
		undone = p.finish(ctx)
		gone = undone == ""
	} else {
		p.children.dispatch(ctx, plan)
		p.survey(ctx, plan.Survey)
	}
	p.setWake(ctx, plan, undone)
	return gone
}

func (p *poolRun) survey(ctx workflow.Context, survey activities.Survey) {
	if survey.Cause == "" || p.surveying {
		return
	}
	p.surveying = true
	startSurvey(ctx, p.Pool, func() {
		p.Surveyed = survey
		p.surveying = false
		p.planDue = true
	})
}

// finish cleans up after a deleted pool, and returns what is left to do. It does nothing during a survey or an ISO
// refresh, because either could still add something to the platform.
func (p *poolRun) finish(ctx workflow.Context) (undone string) {
	if p.surveying || p.children.isRunning(ISOID(p.Pool)) {
		return "the clean-up waits for work on the platform"
	}
	return runFinish(ctx, p.Pool)
}

// setWake takes the time that the plan names, or the end of a back-off if something is undone and that comes first.
func (p *poolRun) setWake(ctx workflow.Context, plan activities.PlanResult, undone string) {
	now := workflow.Now(ctx)
	p.wake = wakeUp{}
	if plan.WakeAfter > 0 {
		p.wake = wakeUp{at: now.Add(plan.WakeAfter), why: plan.WakeFor}
	}
	if plan.CacheBehind && p.cacheRetries < maxCacheRetries {
		p.backOff(now, p.cacheRetries, "the worker has yet to see the last change")
		p.cacheRetries++
	} else {
		p.Changes = nil
	}
	if undone == "" {
		p.retries = 0
		return
	}
	p.backOff(now, p.retries, undone)
	p.retries++
}

func (p *poolRun) backOff(now time.Time, retries int, cause string) {
	p.wake = p.wake.orSooner(wakeUp{at: now.Add(backoff(time.Second, retries)), why: "a back-off ends (" + cause + ")"})
}

// waitForNextPlan waits for a signal, or until the plan or one of its children needs another.
func (p *poolRun) waitForNextPlan(ctx workflow.Context) error {
	for !p.planDue && !p.hasSignals() {
		next := p.children.nextLook().orSooner(p.wake)
		p.alarm.set(ctx, next, func() { p.planDue = true })
		p.showDetails(ctx)

		p.children.changed = false
		err := workflow.Await(ctx, func() bool { return p.planDue || p.hasSignals() || p.children.changed })
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *poolRun) showDetails(ctx workflow.Context) {
	workflow.SetCurrentDetails(ctx, poolDetails(p.Pool, p.Summary, p.decision, p.alarm.wakeUp))
}

// shouldContinueAsNew reports whether this run should make way for a new one. It prefers a moment when the pool is
// idle, because a new run is not told when the children and the survey of this one end. It cannot wait for that if it
// may believe in children that have ended, as after a reset.
func (p *poolRun) shouldContinueAsNew(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	idle := p.children.running == 0 && !p.surveying
	return info.GetContinueAsNewSuggested() || p.wasReset || p.children.lost || (idle && info.GetCurrentHistoryLength() > idleHistoryLimit)
}

// continueAsNew ends this run and leaves its children running. It first waits for their starts to be confirmed,
// because a child that has not started by the end of the run never starts.
func (p *poolRun) continueAsNew(ctx workflow.Context) error {
	if err := workflow.Await(ctx, func() bool { return p.children.unconfirmed == 0 }); err != nil {
		return err
	}
	return p.continueWith(ctx, p.PoolInput)
}
