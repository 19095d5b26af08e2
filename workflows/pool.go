package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// PoolInput is the input of PoolWorkflow. The starter sets Pool; the rest is carried over a continue-as-new.
type PoolInput struct {
	Pool          activities.PoolRef     `json:"pool"`
	Summary       activities.PoolSummary `json:"summary,omitzero"`
	Announced     time.Time              `json:"announced,omitzero"`
	Surveyed      activities.Survey      `json:"surveyed,omitzero"`
	RefreshSignal string                 `json:"refreshSignal,omitempty"`
}

const (
	// quietHistory is where a pool with no children continues as new, to keep replays short.
	quietHistory = 600
	finishRetry  = 10 * time.Second
)

type pool struct {
	PoolInput
	changed, refresh workflow.ReceiveChannel
	children         *children

	planned, surveying bool
	// stale says that a child or a survey has ended since the last plan began.
	stale bool
}

// PoolWorkflow lives as long as its pool: whenever something changes it plans, and starts or signals children.
func PoolWorkflow(ctx workflow.Context, in PoolInput) error {
	p := &pool{PoolInput: in, changed: workflow.GetSignalChannel(ctx, SignalPoolChanged), refresh: workflow.GetSignalChannel(ctx, SignalRefreshISO)}
	p.children = newChildren(in.Pool, func() { p.stale = true })
	if err := workflow.SetQueryHandler(ctx, QueryStatus, func() (activities.PoolSummary, error) { return p.Summary, nil }); err != nil {
		return err
	}
	for {
		p.takeSignals(ctx)
		if p.shouldContinueAsNew(ctx) {
			return p.continueAsNew(ctx)
		}
		next, err := p.plan(ctx)
		if err != nil {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			continue // it has been retried for minutes already
		}
		gone := next.Gone
		if next.Finish {
			gone, next.WakeAfter = p.finish(ctx), finishRetry
		} else if !gone {
			p.dispatch(ctx, next)
		}
		// A signal that came meanwhile may be for a new pool of the same name.
		if gone && !p.signalled() {
			return nil
		}
		if err := p.wait(ctx, next); err != nil {
			return err
		}
	}
}

func (p *pool) signalled() bool { return p.changed.Len() > 0 || p.refresh.Len() > 0 }

func (p *pool) takeSignals(ctx workflow.Context) {
	drain(p.changed)
	if drain(p.refresh) {
		p.RefreshSignal = workflow.Now(ctx).UTC().Format(time.RFC3339Nano)
	}
}

func (p *pool) plan(ctx workflow.Context) (next activities.PlanResult, err error) {
	p.stale = false
	err = workflow.ExecuteActivity(onHub(ctx, "Observe the pool, plan, and update its status"), act.PlanPool, activities.PlanInput{
		Pool: p.Pool, Announced: p.Announced, Surveyed: p.Surveyed, RefreshSignal: p.RefreshSignal, FirstOfRun: !p.planned,
	}).Get(ctx, &next)
	if err != nil || next.Summary.ObservedAt.IsZero() {
		return next, err
	}
	p.planned, p.Summary, p.Announced, p.RefreshSignal = true, next.Summary, next.Announced, ""
	workflow.SetCurrentDetails(ctx, details(p.Pool, p.Summary))
	if next.SearchAttributes {
		p.children.searchable = true
		err = workflow.UpsertTypedSearchAttributes(ctx, poolValue(p.Pool))
	}
	return next, err
}

func (p *pool) dispatch(ctx workflow.Context, next activities.PlanResult) {
	p.children.handover.prepare(ctx, p.Pool, next)
	for _, task := range next.Tasks {
		p.children.ensureVM(ctx, task)
	}
	if next.RefreshISO {
		p.children.ensureISO(ctx)
	}
	// The survey runs beside the loop, so that a slow vCenter cannot keep the status from being mirrored.
	if next.Survey.Cause != "" && !p.surveying {
		p.surveying = true
		survey := workflow.ExecuteActivity(onVSphere(ctx, "Check the login, the inventory and the VMs"), act.SurveyVSphere, p.Pool)
		workflow.Go(ctx, func(ctx workflow.Context) {
			if err := survey.Get(ctx, nil); err != nil && !temporal.IsCanceledError(err) {
				workflow.GetLogger(ctx).Warn("The survey failed", "error", err)
			}
			p.Surveyed, p.surveying, p.stale = next.Survey, false, true
		})
	}
}

// finish reports whether the deleted pool is cleaned up. It waits for work that could still add to vCenter.
func (p *pool) finish(ctx workflow.Context) bool {
	if p.surveying || p.children.refreshingISO() {
		return false
	}
	out, err := outcome(ctx, workflow.ExecuteActivity(onVSphere(ctx, "Remove the pool's ISOs, DRS rules and finalizer"), act.FinishPool, p.Pool))
	return err == nil && out.Result == activities.Done
}

func (p *pool) wait(ctx workflow.Context, next activities.PlanResult) error {
	if next.Rest > 0 {
		if err := workflow.NewTimerWithOptions(ctx, next.Rest, workflow.TimerOptions{Summary: "Let changes gather"}).Get(ctx, nil); err != nil {
			return err
		}
	}
	changed := func() bool { return p.stale || p.signalled() }
	after := p.children.takeRetry()
	if next.WakeAfter > 0 && (after == 0 || next.WakeAfter < after) {
		after = next.WakeAfter
	}
	if after == 0 {
		return workflow.Await(ctx, changed) // the starter signals at least once a minute
	}
	if after <= next.Rest {
		return nil
	}
	options := workflow.AwaitOptions{Timeout: after - next.Rest, TimerOptions: workflow.TimerOptions{Summary: fmt.Sprintf("Look again in %v", after.Round(time.Second))}}
	_, err := workflow.AwaitWithOptions(ctx, options, changed)
	return err
}

func (p *pool) shouldContinueAsNew(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	quiet := p.children.active == 0 && !p.surveying
	return info.GetContinueAsNewSuggested() || p.children.lostTrack || (quiet && info.GetCurrentHistoryLength() > quietHistory)
}

// continueAsNew leaves the children running. One that has not started yet would never start.
func (p *pool) continueAsNew(ctx workflow.Context) error {
	if err := workflow.Await(ctx, p.children.allStarted); err != nil {
		return err
	}
	p.takeSignals(ctx)
	return workflow.NewContinueAsNewError(ctx, PoolWorkflow, p.PoolInput)
}
