package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestNewWorkIsSignalledAtOnceAndThenEveryFifteenSeconds(t *testing.T) {
	env := newPoolEnvironment(t, planOf(idleApproval), planOf(dueApproval))
	env.signalAt(SignalPoolChanged, seconds(2, 4, 16, 17, 31, 32)...)

	env.runFor(time.Minute)

	assert.Equal(t, lookAgainAt(approvalID, seconds(2, 17, 32)...), env.signals)
	assert.Equal(t, seconds(0, 2, 4, 16, 17, 31, 32), env.timesOf("PlanPool"), "a reminder that is held back needs no plan of its own")
}

func TestChildThatAchievedNothingIsRestartedAfterThreeSeconds(t *testing.T) {
	for name, err := range map[string]error{"stopped": nil, "failed": errPermanent} {
		t.Run(name, func(t *testing.T) {
			env := newPoolEnvironment(t, planOf(dueApproval))
			env.childTakes = 5 * time.Second
			env.childOutcome = stopped
			env.childError = err

			env.runFor(20 * time.Second)

			assert.Equal(t, seconds(0, 8, 16), env.startTimes())
			assert.Equal(t, []string{approvalID, approvalID, approvalID}, env.startedIDs())
		})
	}
}

func TestNewWorkDoesNotHastenARestart(t *testing.T) {
	env := newPoolEnvironment(t, planOf(idleApproval), planOf(dueApproval))
	env.childTakes = 5 * time.Second
	env.childOutcome = stopped

	env.runFor(10 * time.Second)

	assert.Equal(t, seconds(0, 8), env.startTimes())
}

func TestChildThatIsDoneIsRestartedAfterOneSecond(t *testing.T) {
	refresh := planOf()
	refresh.RefreshISO = true
	env := newPoolEnvironment(t, refresh)
	env.childTakes = 5 * time.Second
	env.childOutcome = done

	env.runFor(10 * time.Second)

	assert.Equal(t, seconds(0, 6), env.startTimes())
}
