package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

const (
	// idleHistoryLimit is the number of events after which an idle pool continues as new, to keep replays short.
	idleHistoryLimit = 600
	// finishRetry is how soon the clean-up of a deleted pool is tried again.
	finishRetry = 10 * time.Second
)

// poolRun is the state of one run of PoolWorkflow. Only the PoolInput is carried over to the next run.
type poolRun struct {
	PoolInput

	changedSignals workflow.ReceiveChannel
	refreshSignals workflow.ReceiveChannel

	children *children
	pacer    *pacer
	handover *handover

	// hasObserved says that a plan of this run has observed the pool.
	hasObserved bool
	// surveying says that a survey of the platform is under way.
	surveying bool
	// planOutdated says that a child or a survey has ended since the last plan began.
	planOutdated bool
	// wakeAfter is the longest that the next wait may last. Zero means no limit.
	wakeAfter time.Duration
}

func newPoolRun(ctx workflow.Context, in PoolInput) *poolRun {
	run := &poolRun{
		PoolInput:      in,
		changedSignals: workflow.GetSignalChannel(ctx, SignalPoolChanged),
		refreshSignals: workflow.GetSignalChannel(ctx, SignalRefreshISO),
		pacer:          newPacer(),
		handover:       newHandover(in.Pool),
	}
	run.children = newChildren(in.Pool, run.childEnded)
	return run
}

// PoolWorkflow lives as long as its pool: whenever something changes it plans, and starts or signals children.
func PoolWorkflow(ctx workflow.Context, in PoolInput) error {
	run := newPoolRun(ctx, in)
	if err := workflow.SetQueryHandler(ctx, QueryStatus, run.status); err != nil {
		return err
	}

	for {
		run.receiveSignals(ctx)
		if run.shouldContinueAsNew(ctx) {
			return run.continueAsNew(ctx)
		}

		plan, err := run.plan(ctx)
		if err != nil {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			// The next attempt needs no pause, because the step has been retried for minutes already.
			continue
		}

		gone := run.carryOut(ctx, plan)
		// The workflow stays for a signal that came meanwhile, because it may be for a new pool of the same name.
		if gone && !run.hasSignals() {
			return nil
		}

		if err := run.waitForNextPlan(ctx, plan.Rest); err != nil {
			return err
		}
	}
}

// status answers QueryStatus.
func (p *poolRun) status() (activities.PoolSummary, error) {
	return p.Summary, nil
}

func (p *poolRun) hasSignals() bool {
	return p.changedSignals.Len() > 0 || p.refreshSignals.Len() > 0
}

// receiveSignals takes all the signals that have come, because one plan answers them all. A request to refresh the
// ISO is remembered until a plan has recorded it.
func (p *poolRun) receiveSignals(ctx workflow.Context) {
	drainSignals(p.changedSignals)
	refreshRequested := drainSignals(p.refreshSignals)
	if refreshRequested {
		p.RefreshSignal = workflow.Now(ctx).UTC().Format(time.RFC3339Nano)
	}
}

// plan asks what to do next, and keeps what the step has observed for the query, the Web UI and the next plan.
func (p *poolRun) plan(ctx workflow.Context) (activities.PlanResult, error) {
	p.planOutdated = false
	input := activities.PlanInput{
		Pool:          p.Pool,
		Announced:     p.Announced,
		Surveyed:      p.Surveyed,
		RefreshSignal: p.RefreshSignal,
		FirstOfRun:    !p.hasObserved,
	}
	var plan activities.PlanResult
	planCtx := onHubQueue(ctx, "Observe the pool, plan, and update its status")
	err := workflow.ExecuteActivity(planCtx, steps.PlanPool, input).Get(ctx, &plan)
	if err != nil {
		return plan, err
	}
	if plan.Summary.ObservedAt.IsZero() {
		// The step has observed and recorded nothing, because the pool is gone or has no finalizer yet.
		return plan, nil
	}

	p.hasObserved = true
	p.Summary = plan.Summary
	p.Announced = plan.Announced
	p.RefreshSignal = ""
	workflow.SetCurrentDetails(ctx, poolDetails(p.Pool, p.Summary))
	if plan.SearchAttributes {
		p.children.useSearchAttributes = true
		err = workflow.UpsertTypedSearchAttributes(ctx, poolAttribute(p.Pool))
	}
	return plan, err
}

// carryOut does what the plan says, and reports whether the pool is gone.
func (p *poolRun) carryOut(ctx workflow.Context, plan activities.PlanResult) (gone bool) {
	if plan.Finish {
		p.planWithin(finishRetry)
		return p.finish(ctx)
	}
	p.planWithin(plan.WakeAfter)
	if plan.Gone {
		return true
	}

	p.dispatch(ctx, plan)
	if plan.Survey.Cause != "" && !p.surveying {
		p.startSurvey(ctx, plan.Survey)
	}
	return false
}

// startSurvey looks at the platform beside the loop, so that a slow platform cannot keep the status from being mirrored.
func (p *poolRun) startSurvey(ctx workflow.Context, survey activities.Survey) {
	p.surveying = true
	surveyCtx := onPlatformQueue(ctx, p.Pool, "Check the login, the inventory and the VMs")
	future := workflow.ExecuteActivity(surveyCtx, steps.SurveyVSphere, p.Pool)
	workflow.Go(ctx, func(ctx workflow.Context) {
		err := future.Get(ctx, nil)
		if err != nil && !temporal.IsCanceledError(err) {
			workflow.GetLogger(ctx).Warn("The survey failed", "error", err)
		}
		p.Surveyed = survey
		p.surveying = false
		p.planOutdated = true
	})
}

// finish cleans up after a deleted pool, and reports whether that is complete. It does nothing during a survey or
// an ISO refresh, because either could still add something to the platform.
func (p *poolRun) finish(ctx workflow.Context) bool {
	if p.surveying || p.children.isRefreshingISO() {
		return false
	}
	finishCtx := onPlatformQueue(ctx, p.Pool, "Remove what the pool left on the platform, and its finalizer")
	finished, err := runStep(finishCtx, steps.FinishPool, p.Pool)
	return err == nil && finished.Result == activities.Done
}

// waitForNextPlan first rests, so that changes gather, and then waits until there is a reason to plan or
// wakeAfter has passed. The rest counts toward wakeAfter.
func (p *poolRun) waitForNextPlan(ctx workflow.Context, rest time.Duration) error {
	wakeAfter := p.wakeAfter
	p.wakeAfter = 0

	if rest > 0 {
		timer := workflow.NewTimerWithOptions(ctx, rest, workflow.TimerOptions{Summary: "Let changes gather"})
		if err := timer.Get(ctx, nil); err != nil {
			return err
		}
	}

	needsPlan := func() bool { return p.planOutdated || p.hasSignals() }
	if wakeAfter == 0 {
		// This wait needs no timer, because the starter signals at least once a minute.
		return workflow.Await(ctx, needsPlan)
	}
	if wakeAfter <= rest {
		return nil
	}
	summary := fmt.Sprintf("Look again in %v", wakeAfter.Round(time.Second))
	return awaitAtMost(ctx, wakeAfter-rest, summary, needsPlan)
}

// shouldContinueAsNew reports whether this run should make way for a new one. It prefers a moment when the pool is
// idle, because a new run is not told when the children and the survey of this one end.
func (p *poolRun) shouldContinueAsNew(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	if info.GetContinueAsNewSuggested() || p.children.lostChild {
		return true
	}
	idle := p.children.runningCount == 0 && !p.surveying
	return idle && info.GetCurrentHistoryLength() > idleHistoryLimit
}

// continueAsNew ends this run and leaves its children running. It first waits for their starts to be confirmed,
// because a child that has not started by the end of the run never starts.
func (p *poolRun) continueAsNew(ctx workflow.Context) error {
	if err := workflow.Await(ctx, p.allStartsConfirmed); err != nil {
		return err
	}
	p.receiveSignals(ctx)
	return workflow.NewContinueAsNewError(ctx, PoolWorkflow, p.PoolInput)
}

// allStartsConfirmed reports whether no start is left to wait for. A start under a retired long ID does not count,
// because a SQL store never confirms it.
func (p *poolRun) allStartsConfirmed() bool {
	for _, id := range p.children.unconfirmedIDs {
		if !p.handover.isRetired(id) {
			return false
		}
	}
	return true
}
