package workflows

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/activities"
)

func TestProvisionCreatesAndThenPowersOn(t *testing.T) {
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
