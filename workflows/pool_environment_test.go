package workflows

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// poolEnvironment runs PoolWorkflow with fake children, and notes what it asks Temporal to do with them.
type poolEnvironment struct {
	*environment

	// Every child runs for childTakes, and then ends with childOutcome and childError.
	childTakes   time.Duration
	childOutcome activities.Outcome
	childError   error
	// signalsFail makes it seem that no child exists when it is signalled.
	signalsFail bool
	// startTakes is how long Temporal takes to confirm the start of a child.
	startTakes time.Duration

	starts  []childStart
	signals []childSignal
	// cancelledChildren counts the children that were cancelled.
	cancelledChildren int
}

// childStart is a request to start a child, which Temporal may have refused.
type childStart struct {
	at       time.Duration
	workflow string
	input    any
	options  workflow.ChildWorkflowOptions
}

type childSignal struct {
	at       time.Duration
	id, name string
}

// newPoolEnvironment makes PlanPool give these replies. Children outlast the test unless it sets childTakes.
func newPoolEnvironment(t *testing.T, plans ...any) *poolEnvironment {
	env := &poolEnvironment{environment: newEnvironment(t), childTakes: 24 * time.Hour}
	env.intercept(env.recordChildren)
	env.SetDetachedChildWait(false)
	fakeActivity[activities.PlanInput](env.environment, "PlanPool", plans...)
	for _, name := range []string{"ProvisionVM", "ApproveAgent", "ReleaseVM", "RefreshISO"} {
		env.RegisterWorkflowWithOptions(env.fakeChild, workflow.RegisterOptions{Name: name})
	}
	return env
}

func (env *poolEnvironment) fakeChild(ctx workflow.Context, _ any) (activities.Outcome, error) {
	if err := workflow.Sleep(ctx, env.childTakes); err != nil {
		env.cancelledChildren++
		return activities.Outcome{}, err
	}
	return env.childOutcome, env.childError
}

// runFor runs the test pool, which must not end by itself, and cancels it after that time.
func (env *poolEnvironment) runFor(duration time.Duration) {
	env.t.Helper()
	env.runWorkflowFor(duration, PoolWorkflow, PoolInput{Pool: testPool})
}

func (env *poolEnvironment) runWorkflowFor(duration time.Duration, function any, in PoolInput) {
	env.t.Helper()
	env.RegisterDelayedCallback(env.CancelWorkflow, duration)
	env.ExecuteWorkflow(function, in)
	require.True(env.t, temporal.IsCanceledError(env.GetWorkflowError()), "ended with %v", env.GetWorkflowError())
}

// runToEnd runs the test pool, which must end by itself. It is cancelled after an hour, so that the test cannot hang.
func (env *poolEnvironment) runToEnd() error {
	env.RegisterDelayedCallback(env.CancelWorkflow, time.Hour)
	env.ExecuteWorkflow(PoolWorkflow, PoolInput{Pool: testPool})
	return env.GetWorkflowError()
}

// runToContinueAsNew runs the test pool, which must continue as new, and returns the input of its next run.
func (env *poolEnvironment) runToContinueAsNew() PoolInput {
	env.t.Helper()
	var continued *workflow.ContinueAsNewError
	require.ErrorAs(env.t, env.runToEnd(), &continued)
	require.Equal(env.t, "PoolWorkflow", continued.WorkflowType.Name)
	var next PoolInput
	require.NoError(env.t, converter.GetDefaultDataConverter().FromPayloads(continued.Input, &next))
	return next
}

func (env *poolEnvironment) planInputs() []activities.PlanInput {
	return inputsOf[activities.PlanInput](env.environment, "PlanPool")
}

func (env *poolEnvironment) startTimes() []time.Duration {
	var times []time.Duration
	for _, start := range env.starts {
		times = append(times, start.at)
	}
	return times
}

func (env *poolEnvironment) startedIDs() []string {
	var ids []string
	for _, start := range env.starts {
		ids = append(ids, start.options.WorkflowID)
	}
	return ids
}

// lookAgainAt lists the signals that a child gets if it is told to look again at those times.
func lookAgainAt(id string, times ...time.Duration) []childSignal {
	var signals []childSignal
	for _, at := range times {
		signals = append(signals, childSignal{at: at, id: id, name: "look-again"})
	}
	return signals
}

// planOf is a plan with those tasks.
func planOf(tasks ...activities.Task) activities.PlanResult {
	return activities.PlanResult{Tasks: tasks, Summary: activities.PoolSummary{ObservedAt: startTime}}
}

// recordChildren puts a childRecorder between the workflow and Temporal. The test environment has no
// other way to show a child's options.
func (env *poolEnvironment) recordChildren(next outbound) outbound {
	recorder := &childRecorder{env: env}
	recorder.Next = next
	return recorder
}

type childRecorder struct {
	interceptor.WorkflowOutboundInterceptorBase
	env *poolEnvironment
}

func (r *childRecorder) ExecuteChildWorkflow(ctx workflow.Context, name string, args ...any) workflow.ChildWorkflowFuture {
	start := childStart{at: r.env.elapsed(), workflow: name, input: args[0], options: workflow.GetChildWorkflowOptions(ctx)}
	r.env.starts = append(r.env.starts, start)
	future := r.Next.ExecuteChildWorkflow(ctx, name, args...)
	if r.env.startTakes == 0 {
		return future
	}
	return slowStart{ChildWorkflowFuture: future, confirmed: workflow.NewTimer(ctx, r.env.startTakes)}
}

type slowStart struct {
	workflow.ChildWorkflowFuture
	confirmed workflow.Future
}

func (s slowStart) GetChildWorkflowExecution() workflow.Future { return s.confirmed }

func (r *childRecorder) SignalExternalWorkflow(ctx workflow.Context, id, runID, name string, payload any) workflow.Future {
	r.env.signals = append(r.env.signals, childSignal{at: r.env.elapsed(), id: id, name: name})
	if r.env.signalsFail {
		future, settable := workflow.NewFuture(ctx)
		settable.SetError(errors.New("no such workflow"))
		return future
	}
	return r.Next.SignalExternalWorkflow(ctx, id, runID, name, payload)
}
