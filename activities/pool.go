package activities

import (
	"context"
	"errors"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/pool"
	"github.com/poolforge/poolforge/internal/status"
)

// PlanPool observes the pool, applies the rules, records the intent and the status, and says which children to run.
func (a *Activities) PlanPool(ctx context.Context, in PlanInput) (PlanResult, error) {
	key, err := in.Pool.key()
	if err != nil {
		return PlanResult{}, err
	}
	next, err := a.pools().Pass(ctx, key, pool.Memory{Announced: in.Announced, Surveyed: pool.Survey(in.Surveyed), RefreshSignal: in.RefreshSignal})
	if err != nil || next.Pool == nil {
		return PlanResult{Gone: next.Gone}, err
	}
	result := planResult(next)
	result.SearchAttributes = in.FirstOfRun && searchAttributesRegistered(ctx)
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
		Finish:     next.Finish,
		RefreshISO: next.RefreshISO,
		Survey:     Survey(next.Survey),
		Announced:  next.Announced,
		Rest:       next.Rest,
		WakeAfter:  next.WakeAfter,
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
			Kind:         string(task.Kind),
			VM:           task.VM.Name,
			UID:          string(task.VM.UID),
			Due:          task.Due,
			Deadline:     task.Deadline,
			Why:          task.Why,
			EndsApproval: task.EndsApproval,
		})
	}
	return result
}

// searchAttributesRegistered needs only the right to list workflows. Using an attribute that is not registered would
// block the workflow, so any doubt means no.
func searchAttributesRegistered(ctx context.Context) bool {
	_, err := activity.GetClient(ctx).CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{
		Query: SearchAttributePool + " = 'none' AND " + SearchAttributeVM + " = 'none'",
	})
	_, unregistered := errors.AsType[*serviceerror.InvalidArgument](err)
	if err != nil && !unregistered {
		activity.GetLogger(ctx).Info("Going without search attributes", "error", err.Error())
	}
	return err == nil
}
