package workflows

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/temporal"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/api/v1alpha1"
)

func TestProvisionTakesOneStep(t *testing.T) {
	running := activities.Outcome{Result: activities.Done, PoweredOn: true}
	env := newEnvironment(t)
	fakeActivity[activities.VMRef](env, "CreateVM", running)

	env.ExecuteWorkflow(ProvisionVM, VMInput{VM: testVM})

	assert.Equal(t, running, env.outcome())
	assert.Equal(t, []step{{"CreateVM", platformQueue}}, env.steps())
}

func TestProvisionPowersOnWhatTheFirstReleaseCreated(t *testing.T) {
	poweredOn := activities.Outcome{Result: activities.Done, Note: "powered on"}
	env := newEnvironment(t)
	fakeActivity[activities.VMRef](env, "CreateVM", done)
	fakeActivity[activities.VMRef](env, "PowerOnVM", poweredOn)

	env.ExecuteWorkflow(ProvisionVM, VMInput{VM: testVM})

	assert.Equal(t, poweredOn, env.outcome())
	assert.Equal(t, []call{
		{step: step{"CreateVM", platformQueue}, input: testVM},
		{step: step{"PowerOnVM", platformQueue}, input: testVM},
	}, env.calls)
}

func TestProvisionDoesNotPowerOnWhatWasNotCreated(t *testing.T) {
	for name, reply := range earlyEnds {
		t.Run("CreateVM "+name, func(t *testing.T) {
			env := newEnvironment(t)
			fakeActivity[activities.VMRef](env, "CreateVM", reply)
			fakeActivity[activities.VMRef](env, "PowerOnVM", done)

			env.ExecuteWorkflow(ProvisionVM, VMInput{VM: testVM})

			env.assertEndedWith(reply)
			assert.Equal(t, []step{{"CreateVM", platformQueue}}, env.steps())
		})
	}
}

func TestStepIsRetriedWithABackoffOfAtMostTenSeconds(t *testing.T) {
	busy := errors.New("the platform is busy")
	env := newEnvironment(t)
	fakeActivity[activities.VMRef](env, "CreateVM", busy, busy, busy, busy, busy, done)
	fakeActivity[activities.VMRef](env, "PowerOnVM", done)

	env.ExecuteWorkflow(ProvisionVM, VMInput{VM: testVM})

	assert.Equal(t, done, env.outcome())
	assert.Equal(t, seconds(0, 1, 3, 7, 15, 25), env.timesOf("CreateVM"))
}

// errNeedsPerson is a failure as the worker's interceptor marks it.
var errNeedsPerson = temporal.NewNonRetryableApplicationError("grant the privilege", "NoPermission", nil, "try again after a change or a back-off")

func TestAStepThatNeedsAPersonBacksOffAndIsWokenByAChange(t *testing.T) {
	env := newEnvironment(t)
	fakeActivity[activities.VMRef](env, "CreateVM", errNeedsPerson, errNeedsPerson, errNeedsPerson, errNeedsPerson, done)
	fakeActivity[activities.VMRef](env, "PowerOnVM", done)
	env.signalAt(SignalLookAgain, 75*time.Second)

	env.ExecuteWorkflow(ProvisionVM, VMInput{VM: testVM})

	assert.Equal(t, done, env.outcome())
	assert.Equal(t, seconds(0, 10, 30, 70, 75), env.timesOf("CreateVM"))
}

func TestAStepThatNobodyMendsFailsItsWorkflow(t *testing.T) {
	env := newEnvironment(t)
	fakeActivity[activities.VMRef](env, "CreateVM", errNeedsPerson)

	env.ExecuteWorkflow(ProvisionVM, VMInput{VM: testVM})

	env.assertFailedFor("NoPermission")
	assert.Equal(t, seconds(0, 10, 30, 70, 150, 310, 610, 910, 1210, 1510, 1810), env.timesOf("CreateVM"))
}

func TestAProvisionThatIsGivenUpForItsFaultFails(t *testing.T) {
	env := newEnvironment(t)
	fakeActivity[activities.VMRef](env, "CreateVM", slow{time.Minute, stopped})
	env.RegisterDelayedCallback(func() { env.SignalWorkflow(SignalLookAgain, v1alpha1.Finding{Reason: "FailureDomainDown"}) }, time.Second)

	env.ExecuteWorkflow(ProvisionVM, VMInput{VM: testVM})

	env.assertFailedFor("FailureDomainDown")
}
