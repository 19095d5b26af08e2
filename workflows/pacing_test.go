package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/activities"
)

func TestAQuietPoolPlansOnceInSixHours(t *testing.T) {
	env := newPoolEnvironment(t, planOf())

	env.runFor(25 * time.Hour)

	assert.Equal(t, []time.Duration{0, 6 * time.Hour, 12 * time.Hour, 18 * time.Hour, 24 * time.Hour}, env.timesOf("PlanPool"))
}

func TestPlanSaysWhenTheNextOneFollows(t *testing.T) {
	for name, test := range map[string]struct {
		signals, want []time.Duration
	}{
		"a wake-up needs no signal":            {want: seconds(0, 1200)},
		"a plan that names no time cancels it": {signals: seconds(2), want: seconds(0, 2)},
	} {
		t.Run(name, func(t *testing.T) {
			plan := planOf()
			plan.WakeAfter = 20 * time.Minute
			env := newPoolEnvironment(t, plan, planOf())
			env.signalAt(SignalPoolChanged, test.signals...)

			env.runFor(time.Hour)

			assert.Equal(t, test.want, env.timesOf("PlanPool"))
		})
	}
}

func TestAPlanThatFailsAtSomethingBacksOffAndSaysSo(t *testing.T) {
	plan := planOf()
	plan.Retry = "the quota is used up"
	env := newPoolEnvironment(t, plan)
	env.RegisterDelayedCallback(func() {
		assert.Contains(t, env.details(), `or at 2026-01-01 00:01:03 UTC, when a back-off ends \(the quota is used up\)`)
	}, time.Minute)

	env.runFor(20 * time.Minute)

	assert.Equal(t, seconds(0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811, 1111), env.timesOf("PlanPool"))
}

func TestAPlanFromACacheThatIsBehindIsMadeAgain(t *testing.T) {
	changes := &activities.Changes{Latest: []activities.Change{{Kind: "Agent", Name: "a", ResourceVersion: "7"}}}
	behind := planOf()
	behind.CacheBehind = true
	env := newPoolEnvironment(t, planOf(), behind, behind, planOf())
	env.RegisterDelayedCallback(func() { env.SignalWorkflow(SignalPoolChanged, changes) }, time.Minute)
	env.signalAt(SignalPoolChanged, 2*time.Minute)

	env.runFor(time.Hour)

	require.Equal(t, seconds(0, 60, 61, 63, 120), env.timesOf("PlanPool"))
	assert.Equal(t, changes, env.planInputs()[3].Changes)
	assert.Nil(t, env.planInputs()[4].Changes)
}

func TestACacheThatLagsThroughABurstIsStillWaitedFor(t *testing.T) {
	changes := &activities.Changes{Latest: []activities.Change{{Kind: "Agent", Name: "a", ResourceVersion: "7"}}}
	behind := planOf()
	behind.CacheBehind = true
	env := newPoolEnvironment(t, behind)
	const signals = 2 * maxCacheRetries
	for i := range signals {
		env.RegisterDelayedCallback(func() { env.SignalWorkflow(SignalPoolChanged, changes) }, time.Duration(i+1)*time.Second/4)
	}

	env.runFor(12 * time.Second)

	assert.Contains(t, env.timesOf("PlanPool"), 11*time.Second, "no plan followed the last signal's")
}

func TestAChildIsToldOfItsWorkOnceAndAgainWhenCircumstancesChange(t *testing.T) {
	mended := planOf(dueApproval)
	mended.Circumstances = "another Secret"
	env := newPoolEnvironment(t, planOf(idleApproval), planOf(dueApproval), planOf(dueApproval), mended)
	env.signalAt(SignalPoolChanged, seconds(2, 60, 120, 180)...)

	env.runFor(time.Hour)

	assert.Equal(t, lookAgainAt(approvalID, seconds(2, 120)...), env.signals)
}

func TestAChildThatAchievesNothingIsRestartedAfterAGrowingBackOff(t *testing.T) {
	for name, err := range map[string]error{"stopped": nil, "failed": errPermanent} {
		t.Run(name, func(t *testing.T) {
			env := newPoolEnvironment(t, planOf(dueApproval))
			env.childTakes = 5 * time.Second
			env.childOutcome = stopped
			env.childError = err
			env.signalAt(SignalPoolChanged, 29*time.Second)

			env.runFor(time.Minute)

			assert.Equal(t, seconds(0, 6, 13, 22, 35, 56), env.startTimes(), "a signal alone does not hasten a restart")
		})
	}
}

func TestNewCircumstancesEndTheBackOffOfAChild(t *testing.T) {
	failing, mended := planOf(dueApproval), planOf(dueApproval)
	mended.Circumstances = "another spec"
	env := newPoolEnvironment(t, failing, failing, failing, failing, mended)
	env.childTakes = 5 * time.Second
	env.childError = errPermanent
	env.signalAt(SignalPoolChanged, 29*time.Second)

	env.runFor(30 * time.Second)

	assert.Equal(t, seconds(0, 6, 13, 22, 29), env.startTimes())
}
