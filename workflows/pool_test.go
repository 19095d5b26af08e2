package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/activities"
)

var (
	planStep = step{"PlanPool", hubQueue}
	survey   = activities.Survey{Cause: "generation 1", At: startTime}
)

func TestPoolPlansOnceForSignalsThatComeTogether(t *testing.T) {
	env := newPoolEnvironment(t, slow{10 * time.Second, planOf()}, planOf())
	env.signalAt(SignalPoolChanged, seconds(2, 4, 6, 60)...)

	env.runFor(time.Hour)

	assert.Equal(t, seconds(0, 10, 60), env.timesOf("PlanPool"))
	assert.Equal(t, []step{planStep, planStep, planStep}, env.steps())
}

func TestPoolTakesSignalsWithAnyPayload(t *testing.T) {
	for _, signal := range []string{"pool-changed", "refresh-iso"} {
		t.Run(signal, func(t *testing.T) {
			env := newPoolEnvironment(t, planOf())
			for index, payload := range []any{nil, "please", 42, map[string]bool{"force": true}, []byte{0xff}} {
				env.RegisterDelayedCallback(func() { env.SignalWorkflow(signal, payload) }, time.Duration(index+1)*time.Minute)
			}

			env.runFor(time.Hour)

			require.Equal(t, seconds(0, 60, 120, 180, 240, 300), env.timesOf("PlanPool"))
			for _, in := range env.planInputs()[1:] {
				assert.Equal(t, signal == "refresh-iso", in.RefreshSignal != "", "whether the plan is asked to refresh the ISO")
			}
		})
	}
}

func TestRefreshSignalReachesThePlanUntilItIsRecorded(t *testing.T) {
	const token = "2026-01-01T00:01:00Z"
	for name, test := range map[string]struct {
		secondPlan any
		want       []string
	}{
		"at once":                           {planOf(), []string{"", token, ""}},
		"after a failed plan":               {errPermanent, []string{"", token, token, ""}},
		"after a plan that saw no pool yet": {activities.PlanResult{}, []string{"", token, token}},
	} {
		t.Run(name, func(t *testing.T) {
			env := newPoolEnvironment(t, planOf(), test.secondPlan, planOf())
			env.signalAt(SignalRefreshISO, time.Minute)
			env.signalAt(SignalPoolChanged, 2*time.Minute)

			env.runFor(time.Hour)

			var tokens []string
			for _, in := range env.planInputs() {
				tokens = append(tokens, in.RefreshSignal)
			}
			assert.Equal(t, test.want, tokens)
		})
	}
}

func TestPlanIsToldWhatThePreviousOneAnnounced(t *testing.T) {
	plan := planOf()
	plan.Announced = startTime.Add(time.Second)
	env := newPoolEnvironment(t, plan)
	env.signalAt(SignalPoolChanged, time.Minute)

	env.runFor(time.Hour)

	assert.Equal(t, []activities.PlanInput{
		{Pool: testPool, FirstOfRun: true},
		{Pool: testPool, Announced: plan.Announced},
	}, env.planInputs())
}

func TestStatusQueryAnswersWithTheLatestSummary(t *testing.T) {
	carried := activities.PoolSummary{ObservedAt: startTime.Add(-time.Minute), Ready: "False"}
	observed := activities.PoolSummary{ObservedAt: startTime, Ready: "True"}
	env := newPoolEnvironment(t, slow{10 * time.Second, activities.PlanResult{Summary: observed}}, activities.PlanResult{})
	env.signalAt(SignalPoolChanged, 30*time.Second)
	var answers []activities.PoolSummary
	query := func() {
		answer, err := env.QueryWorkflow("status")
		require.NoError(t, err)
		var summary activities.PoolSummary
		require.NoError(t, answer.Get(&summary))
		answers = append(answers, summary)
	}
	for _, at := range seconds(5, 20, 40) {
		env.RegisterDelayedCallback(query, at)
	}

	env.runWorkflowFor(time.Minute, PoolWorkflow, PoolInput{Pool: testPool, Summary: carried})

	assert.Equal(t, []activities.PoolSummary{carried, observed, observed}, answers)
}

func TestSurveyRunsBesideTheLoop(t *testing.T) {
	plan := planOf()
	plan.Survey = survey
	env := newPoolEnvironment(t, plan, plan, planOf())
	fakeActivity[activities.PoolRef](env.environment, "SurveyVSphere", slow{10 * time.Second, done})
	env.signalAt(SignalPoolChanged, 5*time.Second)

	env.runFor(time.Minute)

	assert.Equal(t, []call{{step: step{"SurveyVSphere", platformQueue}, input: testPool}}, env.callsOf("SurveyVSphere"))
	require.Equal(t, seconds(0, 5, 10), env.timesOf("PlanPool"))
	assert.Zero(t, env.planInputs()[1].Surveyed)
	assert.Equal(t, survey, env.planInputs()[2].Surveyed)
}

func TestFailedSurveyCountsAsMade(t *testing.T) {
	plan := planOf()
	plan.Survey = survey
	env := newPoolEnvironment(t, plan, planOf())
	fakeActivity[activities.PoolRef](env.environment, "SurveyVSphere", errPermanent)

	env.runFor(time.Minute)

	require.Len(t, env.planInputs(), 2)
	assert.Equal(t, survey, env.planInputs()[1].Surveyed)
}

func TestDeletedPoolEndsOnceItIsCleanedUp(t *testing.T) {
	env := newPoolEnvironment(t, activities.PlanResult{Finish: true})
	fakeActivity[activities.PoolRef](env.environment, "FinishPool", waiting, errPermanent, done)

	require.NoError(t, env.runToEnd())

	finish := step{"FinishPool", platformQueue}
	assert.Equal(t, []step{planStep, finish, planStep, finish, planStep, finish}, env.steps())
	assert.Equal(t, seconds(0, 1, 3), env.timesOf("FinishPool"))
}

func TestCleanUpWaitsForWorkOnThePlatform(t *testing.T) {
	for name, plan := range map[string]activities.PlanResult{"a survey": {Survey: survey}, "an ISO refresh": {RefreshISO: true}} {
		t.Run(name, func(t *testing.T) {
			env := newPoolEnvironment(t, plan, activities.PlanResult{Finish: true})
			env.childTakes = 12 * time.Second
			env.childOutcome = done
			fakeActivity[activities.PoolRef](env.environment, "SurveyVSphere", slow{12 * time.Second, done})
			fakeActivity[activities.PoolRef](env.environment, "FinishPool", done)
			env.signalAt(SignalPoolChanged, 5*time.Second)

			require.NoError(t, env.runToEnd())

			assert.Equal(t, seconds(12), env.timesOf("FinishPool"))
		})
	}
}

func TestWorkflowOfAPoolThatIsGoneEnds(t *testing.T) {
	env := newPoolEnvironment(t, activities.PlanResult{Gone: true, RefreshISO: true})

	require.NoError(t, env.runToEnd())

	assert.Equal(t, []step{planStep}, env.steps())
	assert.Empty(t, env.starts)
}

func TestSignalThatArrivesWhileThePoolIsGoneServesItsNamesake(t *testing.T) {
	for _, signal := range []string{SignalPoolChanged, SignalRefreshISO} {
		t.Run(signal, func(t *testing.T) {
			env := newPoolEnvironment(t, slow{10 * time.Second, activities.PlanResult{Gone: true}}, planOf(dueApproval))
			env.signalAt(signal, 5*time.Second)

			env.runFor(time.Minute)

			assert.Equal(t, seconds(10), env.startTimes())
		})
	}
}

func TestContinueAsNewCarriesWhatThePoolRemembers(t *testing.T) {
	plan := planOf(dueApproval)
	plan.Summary.Ready = "True"
	plan.Announced = startTime.Add(time.Second)
	plan.Survey = survey
	env := newPoolEnvironment(t, plan, activities.PlanResult{})
	fakeActivity[activities.PoolRef](env.environment, "SurveyVSphere", done)
	env.RegisterDelayedCallback(func() { env.SetContinueAsNewSuggested(true) }, 30*time.Second)
	env.signalAt(SignalRefreshISO, time.Minute)

	next := env.runToContinueAsNew()

	const token = "2026-01-01T00:01:00Z"
	assert.Equal(t, PoolInput{Pool: testPool, Summary: plan.Summary, Announced: plan.Announced, Surveyed: survey, RefreshSignal: token}, next)

	nextRun := newPoolEnvironment(t, planOf())
	nextRun.runWorkflowFor(time.Minute, PoolWorkflow, next)
	assert.Equal(t, []activities.PlanInput{
		{Pool: testPool, Announced: plan.Announced, Surveyed: survey, RefreshSignal: token, FirstOfRun: true},
	}, nextRun.planInputs())
}

func TestPoolWithALongHistoryContinuesAsNewOnceItIsIdle(t *testing.T) {
	for name, plan := range map[string]activities.PlanResult{"a survey": {Survey: survey}, "a child": planOf(dueApproval)} {
		t.Run("after "+name, func(t *testing.T) {
			env := newPoolEnvironment(t, plan, planOf())
			env.childTakes = 11 * time.Second
			env.childOutcome = stopped
			fakeActivity[activities.PoolRef](env.environment, "SurveyVSphere", slow{12 * time.Second, done})
			env.RegisterDelayedCallback(func() { env.SetCurrentHistoryLength(601) }, 2*time.Second)
			env.signalAt(SignalPoolChanged, seconds(5, 12)...)

			env.runToContinueAsNew()

			assert.Equal(t, 12*time.Second, env.elapsed())
		})
	}
}
