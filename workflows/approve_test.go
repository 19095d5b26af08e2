package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/temporal"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/api/v1alpha1"
)

func TestApprovalOfAnAgentThatIsThereDoesNotWait(t *testing.T) {
	env := newEnvironment(t)
	fakeActivity[activities.VMRef](env, "SetUpAgent", done)

	env.ExecuteWorkflow(ApproveAgent, VMInput{VM: testVM, Due: true})

	assert.Equal(t, done, env.outcome())
	assert.Equal(t, []call{{step: step{"SetUpAgent", hubQueue}, input: testVM}}, env.calls)
}

func TestApprovalTriesAgainByItselfIfItCannotSeeItsWorkYet(t *testing.T) {
	for name, test := range map[string]struct {
		due  bool
		want []time.Duration
	}{
		"before the Agent is there": {due: false, want: seconds(60, 62)},
		"with the Agent there":      {due: true, want: seconds(0, 2)},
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

func TestApprovalEndsAfterItsDeadlineAndHasNotFailedUnlessThePoolSaysSo(t *testing.T) {
	for name, test := range map[string]struct {
		deadline time.Time
		endsAt   time.Duration
	}{
		"which a signal does not extend": {deadline: startTime.Add(5 * time.Minute), endsAt: 5 * time.Minute},
		"of half an hour by default":     {endsAt: 30 * time.Minute},
		"which has passed":               {deadline: startTime.Add(-time.Minute), endsAt: -time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			env := newEnvironment(t)
			fakeActivity[activities.VMRef](env, "SetUpAgent", waiting)
			env.signalAt(SignalLookAgain, time.Second)

			env.ExecuteWorkflow(ApproveAgent, VMInput{VM: testVM, Deadline: test.deadline})

			assert.Equal(t, activities.Stopped, env.outcome().Result)
			assert.Equal(t, test.endsAt+verdictWait, env.elapsed())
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

func TestADismissedApprovalFailsOnlyIfItsVMHas(t *testing.T) {
	for _, fault := range []v1alpha1.Finding{{}, {Reason: "VMPoweredOff", Message: "the VM was powered off"}} {
		env := newEnvironment(t)
		fakeActivity[activities.VMRef](env, "SetUpAgent", stopped)
		env.RegisterDelayedCallback(func() { env.SignalWorkflow(SignalLookAgain, fault) }, time.Minute)

		env.ExecuteWorkflow(ApproveAgent, VMInput{VM: testVM, Deadline: startTime.Add(59 * time.Second)})

		assert.Equal(t, time.Minute, env.elapsed())
		if fault.Reason == "" {
			assert.Equal(t, stopped, env.outcome())
		} else {
			env.assertFailedFor(fault.Reason)
		}
	}
}
