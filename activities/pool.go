package activities

import (
	"context"
	"slices"

	"go.temporal.io/sdk/activity"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/pool"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/temporalconn"
)

// PlanPool observes the pool, applies the rules, records the intent and the status, and says which children to run.
func (a *Activities) PlanPool(ctx context.Context, in PlanInput) (PlanResult, error) {
	key, err := in.Pool.key()
	if err != nil {
		return PlanResult{}, err
	}
	cacheBehind := a.cacheIsBehind(ctx, in.Changes)
	next, err := a.pools().Pass(ctx, key, pool.Memory{
		Announced:     in.Announced,
		Surveyed:      pool.Survey(in.Surveyed),
		RefreshSignal: in.RefreshSignal,
		InBurst:       in.Changes != nil && in.Changes.InBurst,
	})
	if err != nil || next.Pool == nil {
		return PlanResult{Gone: next.Gone}, err
	}
	result := planResult(next)
	result.CacheBehind = cacheBehind
	result.RunID = activity.GetInfo(ctx).WorkflowExecution.RunID
	if in.FirstOfRun {
		result.Attributes = registeredAttributes(ctx)
		result.SearchAttributes = slices.Contains(result.Attributes, SearchAttributePool) && slices.Contains(result.Attributes, SearchAttributeVM)
	}
	return result, nil
}

// SurveyVSphere checks the login and every name in the spec, notices VMs that were changed behind the pool's back,
// and does the upkeep that belongs to no VM's workflow. Despite its name it serves every platform.
func (a *Activities) SurveyVSphere(ctx context.Context, ref PoolRef) (Outcome, error) {
	return onPool(ctx, ref, a.pools().Survey)
}

// FinishPool removes what a deleted pool has on its platform once its VMs are gone, and then its finalizer.
func (a *Activities) FinishPool(ctx context.Context, ref PoolRef) (Outcome, error) {
	return onPool(ctx, ref, a.pools().Finish)
}

func planResult(next pool.Next) PlanResult {
	ready := status.OfPool(next.Pool).Get(v1alpha1.ConditionReady)
	result := PlanResult{
		Finish:        next.Finish,
		RefreshISO:    next.RefreshISO,
		Survey:        Survey(next.Survey),
		Announced:     next.Announced,
		Decision:      next.Decision,
		Circumstances: next.Circumstances,
		Retry:         next.Retry,
		WakeFor:       next.WakeFor,
		WakeAfter:     next.WakeAfter,
		Summary: PoolSummary{
			ObservedAt: next.ObservedAt,
			Resource:   next.Pool.Kind.PoolShortName,
			Ready:      string(ready.Status),
			Reason:     ready.Reason,
			Message:    ready.Message,
			Counts:     next.Pool.Status.Counts,
		},
	}
	for _, task := range next.Tasks {
		result.Tasks = append(result.Tasks, Task{
			Kind:          string(task.Kind),
			VM:            task.VM.Name,
			UID:           string(task.VM.UID),
			Due:           task.Due,
			Deadline:      task.Deadline,
			Why:           task.Why,
			EndsApproval:  task.EndsApproval,
			Machine:       task.Machine,
			FailureDomain: task.FailureDomain,
		})
	}
	for _, dismissal := range next.Dismissals {
		result.Dismissals = append(result.Dismissals, Dismissal{Kind: string(dismissal.Kind), VM: dismissal.VM, Fault: v1alpha1.Finding(dismissal.Fault)})
	}
	return result
}

func registeredAttributes(ctx context.Context) []string {
	registered, err := temporalconn.Registered(ctx, activity.GetClient(ctx), SearchAttributeNames())
	if err != nil {
		activity.GetLogger(ctx).Info("Going without search attributes", "error", err.Error())
	}
	return registered
}
