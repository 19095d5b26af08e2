package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/temporal"

	"github.com/poolforge/poolforge/activities"
)

func TestApprovalOfAnAgentThatIsThereDoesNotWait(t *testing.T) {
	env := newEnvironment(t)
	fakeActivity[activities.VMRef](env, "SetUpAgent", done)

	env.ExecuteWorkflow(ApproveAgent, VMInput{VM: testVM, Due: true})

	assert.Equal(t, done, env.outcome())
	assert.Equal(t, []call{{step: step{"SetUpAgent", hubQueue}, input: testVM}}, env.calls)
}

func TestApprovalTriesOnceForEachSignal(t *testing.T) {
	for name, test := range map[string]struct {
		due  bool
		want []time.Duration
	}{
		"before the Agent is there": {due: false, want: seconds(60, 120)},
		"with the Agent there":      {due: true, want: seconds(0, 60)},
	} {
		t.Run(name, func(t *testing.T) {
			env := newEnvironment(t)
			fakeActivity[activities.VMRef](env, "SetUpAgent", waiting, done)
			env.signalAt(SignalLookAgain, seconds(60, 120, 180)...)

			env.ExecuteWorkflow(ApproveAgent, VMInput{VM: testVM, Due: test.due})

			assert.Equal(t, done, env.outcome())
			assert.Equal(t, test.want, env.timesOf("SetUpAgent"))
		})
	}
}

func TestApprovalStopsAtItsDeadline(t *testing.T) {
	for name, test := range map[string]struct {
		deadline time.Time
		endsAt   time.Duration
		attempts []time.Duration
	}{
		"which a signal does not extend": {deadline: startTime.Add(5 * time.Minute), endsAt: 5 * time.Minute, attempts: seconds(60)},
		"of half an hour by default":     {endsAt: 30 * time.Minute, attempts: seconds(60)},
		"which has passed":               {deadline: startTime.Add(-time.Minute)},
	} {
		t.Run(name, func(t *testing.T) {
			env := newEnvironment(t)
			fakeActivity[activities.VMRef](env, "SetUpAgent", waiting)
			env.signalAt(SignalLookAgain, time.Minute)

			env.ExecuteWorkflow(ApproveAgent, VMInput{VM: testVM, Deadline: test.deadline})

			assert.Equal(t, activities.Stopped, env.outcome().Result)
			assert.Equal(t, test.endsAt, env.elapsed())
			assert.Equal(t, test.attempts, env.timesOf("SetUpAgent"))
		})
	}
}

func TestApprovalEndsWithItsStep(t *testing.T) {
	for name, reply := range earlyEnds {
		t.Run("SetUpAgent "+name, func(t *testing.T) {
			env := newEnvironment(t)
			fakeActivity[activities.VMRef](env, "SetUpAgent", reply, done)
			env.signalAt(SignalLookAgain, time.Minute)

			env.ExecuteWorkflow(ApproveAgent, VMInput{VM: testVM, Due: true})

			env.assertEndedWith(reply)
			assert.Equal(t, seconds(0), env.timesOf("SetUpAgent"))
		})
	}
}

func TestWaitingApprovalCanBeCancelled(t *testing.T) {
	env := newEnvironment(t)
	fakeActivity[activities.VMRef](env, "SetUpAgent", done)
	env.RegisterDelayedCallback(env.CancelWorkflow, time.Minute)

	env.ExecuteWorkflow(ApproveAgent, VMInput{VM: testVM})

	assert.True(t, temporal.IsCanceledError(env.GetWorkflowError()), "ended with %v", env.GetWorkflowError())
	assert.Empty(t, env.steps())
}
