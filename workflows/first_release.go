package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// The files named first_release*.go replay a run of PoolWorkflow that the first release began, up to the end of its
// history. The run then continues as new. Their commands and their order must never change.

// firstReleaseRun is the state of such a run.
type firstReleaseRun struct {
	PoolInput
	inbox
	children *firstReleaseChildren

	hasObserved, surveying, planOutdated bool
	// wakeAfter is the longest that the next wait may last. Zero means no limit.
	wakeAfter time.Duration
}

func replayFirstRelease(ctx workflow.Context, in PoolInput) error {
	run := &firstReleaseRun{PoolInput: in, inbox: newInbox(ctx)}
	run.children = &firstReleaseChildren{run: run, byID: map[string]*firstReleaseChild{}}
	err := workflow.SetQueryHandler(ctx, QueryStatus, func() (activities.PoolSummary, error) { return run.Summary, nil })
	if err != nil {
		return err
	}

	for round := 0; ; round++ {
		run.receive(ctx, &run.PoolInput)
		// Each round has a change ID of its own, because one ID would give its first answer for ever.
		if isLive(ctx, fmt.Sprintf("leave-first-release-%d", round)) {
			return run.leave(ctx)
		}
		if run.shouldContinueAsNew(ctx) {
			return run.continueAsNew(ctx)
		}

		plan, err := run.plan(ctx)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			continue
		}
		gone := run.carryOut(ctx, plan)
		if gone && !run.hasSignals() {
			return nil
		}
		if err := run.wait(ctx, plan.Rest); err != nil {
			return err
		}
	}
}

func (r *firstReleaseRun) plan(ctx workflow.Context) (activities.PlanResult, error) {
	r.planOutdated = false
	plan, err := runPlan(ctx, &r.PoolInput, !r.hasObserved)
	if err != nil || plan.Summary.ObservedAt.IsZero() {
		return plan, err
	}
	r.hasObserved = true
	if plan.SearchAttributes {
		err = workflow.UpsertTypedSearchAttributes(ctx, keyword(activities.SearchAttributePool).ValueSet(shorten(r.Pool.String())))
	}
	return plan, err
}

func (r *firstReleaseRun) carryOut(ctx workflow.Context, plan activities.PlanResult) (gone bool) {
	if plan.Finish {
		r.planWithin(10 * time.Second)
		busy := r.surveying || r.children.isRunning(fullISOID(r.Pool))
		return !busy && runFinish(ctx, r.Pool) == ""
	}
	r.planWithin(plan.WakeAfter)
	if plan.Gone {
		return true
	}
	for _, request := range childRequests(ctx, r.Pool, plan) {
		r.children.dispatch(ctx, request)
	}
	if plan.Survey.Cause != "" && !r.surveying {
		r.surveying = true
		startSurvey(ctx, r.Pool, func() {
			r.Surveyed = plan.Survey
			r.surveying = false
			r.planOutdated = true
		})
	}
	return false
}

func (r *firstReleaseRun) planWithin(delay time.Duration) {
	if delay > 0 && (r.wakeAfter == 0 || delay < r.wakeAfter) {
		r.wakeAfter = delay
	}
}

func (r *firstReleaseRun) wait(ctx workflow.Context, rest time.Duration) error {
	wakeAfter := r.wakeAfter
	r.wakeAfter = 0
	if rest > 0 {
		if err := workflow.Sleep(ctx, rest); err != nil {
			return err
		}
	}
	needsPlan := func() bool { return r.planOutdated || r.hasSignals() }
	switch {
	case wakeAfter == 0:
		return workflow.Await(ctx, needsPlan)
	case wakeAfter <= rest:
		return nil
	}
	return awaitAtMost(ctx, wakeAfter-rest, "Look again", needsPlan)
}

func (r *firstReleaseRun) shouldContinueAsNew(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	idle := r.children.running == 0 && !r.surveying
	return info.GetContinueAsNewSuggested() || r.children.lost || (idle && info.GetCurrentHistoryLength() > 600)
}

func (r *firstReleaseRun) continueAsNew(ctx workflow.Context) error {
	if err := workflow.Await(ctx, r.children.allConfirmed); err != nil {
		return err
	}
	return r.continueWith(ctx, r.PoolInput)
}

// leave is continueAsNew with a limit on the wait, because a SQL store never confirms a start under a long ID.
func (r *firstReleaseRun) leave(ctx workflow.Context) error {
	if err := awaitAtMost(ctx, 15*time.Second, "Wait for the children to start", r.children.allConfirmed); err != nil {
		return err
	}
	return r.continueWith(ctx, r.PoolInput)
}
