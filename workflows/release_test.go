package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/temporal"

	"github.com/poolforge/poolforge/activities"
)

var releaseSteps = []step{{"FenceAgent", hubQueue}, {"DestroyVM", platformQueue}, {"RemoveRecords", hubQueue}}

// newReleaseEnvironment lets every step succeed except FenceAgent, which gives these replies.
func newReleaseEnvironment(t *testing.T, fenceReplies ...any) *environment {
	env := newEnvironment(t)
	fakeActivity[activities.VMRef](env, "FenceAgent", fenceReplies...)
	fakeActivity[activities.VMRef](env, "DestroyVM", done)
	fakeActivity[activities.VMRef](env, "RemoveRecords", done)
	return env
}

func TestReleaseFencesThenDestroysThenRemovesTheRecords(t *testing.T) {
	env := newReleaseEnvironment(t, done)

	env.ExecuteWorkflow(ReleaseVM, VMInput{VM: testVM})

	assert.Equal(t, done, env.outcome())
	assert.Equal(t, releaseSteps, env.steps())
	for _, step := range releaseSteps {
		assert.Equal(t, []activities.VMRef{testVM}, inputsOf[activities.VMRef](env, step.name), step.name)
	}
}

func TestReleaseGoesNoFurtherThanAStepThatStopsOrFails(t *testing.T) {
	for index, last := range releaseSteps {
		for name, reply := range earlyEnds {
			t.Run(last.name+" "+name, func(t *testing.T) {
				env := newEnvironment(t)
				for _, step := range releaseSteps {
					if step == last {
						fakeActivity[activities.VMRef](env, step.name, reply)
					} else {
						fakeActivity[activities.VMRef](env, step.name, done)
					}
				}

				env.ExecuteWorkflow(ReleaseVM, VMInput{VM: testVM})

				env.assertEndedWith(reply)
				assert.Equal(t, releaseSteps[:index+1], env.steps())
				assert.Zero(t, env.elapsed(), "it waited before it ended")
			})
		}
	}
}

func TestReleaseWaitsForADrain(t *testing.T) {
	env := newReleaseEnvironment(t, waiting, waiting, waiting, done)
	env.signalAt(SignalLookAgain, seconds(60, 120)...)

	env.ExecuteWorkflow(ReleaseVM, VMInput{VM: testVM})

	assert.Equal(t, done, env.outcome())
	assert.Equal(t, seconds(0, 60, 62, 66), env.timesOf("FenceAgent"), "it asks again by itself only after a signal")
	assert.Equal(t, seconds(66), env.timesOf("DestroyVM"))
}

func TestReleaseKeepsASignalThatComesDuringTheFence(t *testing.T) {
	env := newReleaseEnvironment(t, slow{10 * time.Second, waiting}, done)
	env.signalAt(SignalLookAgain, 5*time.Second)

	env.ExecuteWorkflow(ReleaseVM, VMInput{VM: testVM})

	assert.Equal(t, seconds(10), env.timesOf("DestroyVM"))
}

func TestReleaseDestroysNothingWhenADrainOutlastsItsWait(t *testing.T) {
	env := newReleaseEnvironment(t, waiting)
	env.signalAt(SignalLookAgain, 20*time.Minute)

	env.ExecuteWorkflow(ReleaseVM, VMInput{VM: testVM})

	env.assertFailedFor("ReleaseOverdue")
	assert.Equal(t, 30*time.Minute, env.elapsed())
	assert.Empty(t, env.timesOf("DestroyVM"))
}

func TestReleaseDestroysNothingWhenCancelledDuringADrain(t *testing.T) {
	env := newReleaseEnvironment(t, waiting, done)
	env.RegisterDelayedCallback(env.CancelWorkflow, time.Minute)

	env.ExecuteWorkflow(ReleaseVM, VMInput{VM: testVM})

	assert.True(t, temporal.IsCanceledError(env.GetWorkflowError()), "ended with %v", env.GetWorkflowError())
	assert.Equal(t, []step{{"FenceAgent", hubQueue}}, env.steps())
}
