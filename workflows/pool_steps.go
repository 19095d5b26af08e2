package workflows

import (
	"cmp"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// runPlan runs PlanPool, and keeps in memory what it has observed, for the query and for the next plan.
func runPlan(ctx workflow.Context, memory *PoolInput, askForAttributes bool) (activities.PlanResult, error) {
	input := activities.PlanInput{
		Pool:          memory.Pool,
		Announced:     memory.Announced,
		Surveyed:      memory.Surveyed,
		RefreshSignal: memory.RefreshSignal,
		Changes:       memory.Changes,
		FirstOfRun:    askForAttributes,
	}
	var plan activities.PlanResult
	planCtx := onHubQueue(ctx, "Observe the pool, plan, and update its status")
	err := workflow.ExecuteActivity(planCtx, steps.PlanPool, input).Get(ctx, &plan)
	// The step observes and records nothing if the pool is gone or has no finalizer yet.
	if err == nil && !plan.Summary.ObservedAt.IsZero() {
		memory.Summary = plan.Summary
		memory.Announced = plan.Announced
		memory.RefreshSignal = ""
	}
	return plan, err
}

// startSurvey runs a survey beside the pool's loop, so that a slow platform cannot keep the status from being mirrored.
func startSurvey(ctx workflow.Context, pool activities.PoolRef, onEnd func()) {
	surveyCtx := onPlatformQueue(ctx, pool, "Check the spec against the platform, and do the upkeep")
	future := workflow.ExecuteActivity(surveyCtx, steps.SurveyVSphere, pool)
	workflow.Go(ctx, func(ctx workflow.Context) {
		err := future.Get(ctx, nil)
		if err != nil && !temporal.IsCanceledError(err) {
			workflow.GetLogger(ctx).Warn("The survey failed", "error", err)
		}
		onEnd()
	})
}

// runFinish runs FinishPool, and returns why it did not get to its end. That is empty if it did.
func runFinish(ctx workflow.Context, pool activities.PoolRef) (undone string) {
	finishCtx := onPlatformQueue(ctx, pool, "Remove what the pool left on the platform, and its finalizer")
	finished, err := runStep(finishCtx, steps.FinishPool, pool)
	if err == nil && finished.Result == activities.Done {
		return ""
	}
	return cmp.Or(finished.Note, "the clean-up failed")
}
