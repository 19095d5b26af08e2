package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/status"
)

// pass is one round of observing, planning and recording.
type pass struct {
	*Activities
	*observe.Observation
	in   PlanInput
	plan plan.Plan
	// nextSerial is the pool's, after this pass's VsphereAgents.
	nextSerial int64
	// failure is a write that was refused. It is shown on the pool, and holds up nothing else.
	failure, rolloutFailure error
}

// PlanPool observes the pool, applies the rules, records the intent and the status, and says which children to run.
func (a *Activities) PlanPool(ctx context.Context, in PlanInput) (PlanResult, error) {
	world, err := a.world(ctx, a.Hub.Live, in.Pool)
	if errors.Is(err, poolGone) {
		return PlanResult{Gone: true}, a.reportPoolless(ctx, in.Pool)
	} else if err != nil {
		return PlanResult{}, err
	}
	if !controllerutil.ContainsFinalizer(world.Pool, v1alpha1.FinalizerPool) {
		// Either the pool is finished, or the starter has yet to add the finalizer and will signal then.
		return PlanResult{Gone: world.Pool.DeletionTimestamp != nil}, nil
	}
	p := &pass{Activities: a, in: in, nextSerial: world.Pool.Status.NextSerial}
	if err := p.decide(ctx, world); err != nil {
		return PlanResult{}, err
	}
	p.rewriteSelectors(ctx)
	p.deleteMachines(ctx)
	if err := p.record(ctx); err != nil {
		return PlanResult{}, err
	}
	result := p.result()
	if in.FirstOfRun {
		result.SearchAttributes = searchAttributesRegistered(ctx)
	}
	return result, nil
}

func (p *pass) decide(ctx context.Context, world *observe.World) error {
	members, err := p.members(ctx, p.in.Pool)
	if err != nil {
		return err
	}
	if err = p.planFor(ctx, world, members); err != nil || len(p.plan.Create) == 0 {
		return err
	}
	// The cache may not show the last pass's VsphereAgents yet.
	if members, err = p.liveMembers(ctx, members); err != nil {
		return err
	}
	if err = p.planFor(ctx, world, members); err != nil || len(p.plan.Create) == 0 {
		return err
	}
	intent := p.plan
	for _, va := range p.createMembers(ctx) {
		p.Add(observe.Member{Resource: va})
	}
	if p.failure != nil {
		p.Snapshot.Blocked = p.failure.Error()
	}
	p.plan = plan.Make(p.Snapshot)
	p.plan.Actions = intent.Actions
	if len(p.plan.Create) > 0 {
		p.plan.Next = p.Snapshot.Now
	}
	return nil
}

func (p *pass) planFor(ctx context.Context, world *observe.World, members []*vmResource) (err error) {
	slices.SortFunc(members, func(a, b *vmResource) int { return cmp.Compare(a.Name, b.Name) })
	if members, err = p.enrol(ctx, world.Pool, members); err != nil {
		return err
	}
	if p.Observation, err = world.Observe(ctx, p.Hub, members, time.Now()); err != nil {
		return err
	}
	p.Snapshot.Since, p.Snapshot.Policy.NoDeletions = p.in.Announced, p.NoDeletions
	p.plan = plan.Make(p.Snapshot)
	return nil
}

const (
	// restPerVM keeps the cost of planning, which grows with the pool, a fixed share of the time.
	restPerVM = 5 * time.Millisecond
	minRest   = 100 * time.Millisecond
	maxRest   = 5 * time.Second
	// starterInterval is how often the starter signals anyway; only something sooner needs a timer.
	starterInterval = 30 * time.Second
)

func (p *pass) result() PlanResult {
	now, policy := p.Snapshot.Now, p.Snapshot.Policy
	ready := status.OfPool(p.Pool).Get(v1alpha1.ConditionReady)
	result := PlanResult{
		Finish:    policy.Deleting && !policy.Paused && len(p.Members) == 0,
		Announced: p.plan.Announced,
		Summary: PoolSummary{
			ObservedAt: now, Ready: string(ready.Status), Reason: ready.Reason, Message: ready.Message, Counts: p.Pool.Status.Counts,
		},
	}
	if rest := time.Duration(max(len(p.Members), len(p.Snapshot.Claims))) * restPerVM; rest >= minRest {
		result.Rest = min(rest, maxRest)
	}
	wake := func(at time.Time) {
		if after := max(at.Sub(now), minRest); after < starterInterval && (result.WakeAfter == 0 || after < result.WakeAfter) {
			result.WakeAfter = after
		}
	}
	if !p.plan.Next.IsZero() {
		wake(p.plan.Next)
	}
	for _, task := range p.plan.Tasks {
		result.Tasks = append(result.Tasks, p.task(task))
	}
	if !policy.Deleting && !policy.Frozen() && p.InfraEnvProblem() == nil && status.OfPool(p.Pool).Holds(v1alpha1.ConditionVsphereReady) {
		missed := slices.ContainsFunc(p.Snapshot.VMs, func(vm plan.VM) bool { return vm.ProvisionFailure.Reason == reasonISOMissing })
		due := p.ISO(p.Pool).DueAt(missed)
		if result.RefreshISO = !now.Before(due); !result.RefreshISO {
			wake(due)
		}
	}
	if cause, due := p.nextSurvey(); now.Before(due) {
		wake(due)
	} else {
		result.Survey = Survey{Cause: cause, At: now}
	}
	return result
}

func (p *pass) task(t plan.Task) Task {
	va, vm, state := p.Members[t.VM].Resource, &p.Snapshot.VMs[t.VM], p.plan.States[t.VM]
	task := Task{Kind: string(t.Kind), VM: va.Name, UID: string(va.UID), Due: t.Due}
	switch t.Kind {
	case plan.Approve:
		task.Deadline = state.Deadline
	case plan.Release:
		task.Why, task.EndsApproval = state.Reason, vm.Stage == plan.Started && !vm.ApprovalRecorded
	case plan.Provision:
	}
	return task
}

// retrySurvey is how soon a survey that found a problem is repeated, and so how soon a mended Secret is read.
const retrySurvey = 15 * time.Second

// nextSurvey says why and when vSphere is to be looked at again.
func (p *pass) nextSurvey() (cause string, due time.Time) {
	chores, failing := 0, false
	for i, member := range p.Members {
		vm := &p.Snapshot.VMs[i]
		failing = failing || vm.ProvisionFailure.Reason != "" || status.OfVM(member.Resource).Failure(v1alpha1.ConditionReleasing).Reason != ""
		if vm.Stage == plan.Unknown || (vm.Stage == plan.Started && vm.StartedAt.IsZero() && vm.Trouble.Reason == "") ||
			(!p.Snapshot.Policy.Frozen() && ejectDue(p.Pool, member)) {
			chores++
		}
	}
	cause = fmt.Sprint(p.Pool.UID, p.Pool.Generation, p.Snapshot.Policy.Frozen())
	last := p.in.Surveyed
	if last.Cause != cause {
		return cause, time.Time{}
	}
	interval := p.SurveyInterval
	if failing || !status.OfPool(p.Pool).Holds(v1alpha1.ConditionVsphereReady) {
		interval = min(interval, retrySurvey)
	} else if chores > 0 || (!p.Snapshot.Policy.Frozen() && rulesChanged(p.Pool, p.Members)) {
		interval = min(interval, retrySurvey/3)
	}
	return cause, last.At.Add(interval)
}

// searchAttributesRegistered needs only the right to list workflows. Using one that is not registered
// would block the workflow, so any doubt means no.
func searchAttributesRegistered(ctx context.Context) bool {
	_, err := activity.GetClient(ctx).CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{
		Query: SearchAttributePool + " = 'none' AND " + SearchAttributeVM + " = 'none'",
	})
	if _, unknown := errors.AsType[*serviceerror.InvalidArgument](err); err != nil && !unknown {
		activity.GetLogger(ctx).Info("Going without search attributes", "error", err.Error())
	}
	return err == nil
}
