package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/api/v1alpha1"
)

var (
	requested = activities.StoryLine{Type: v1alpha1.MilestoneRequested, At: startTime, Text: "a Machine is waiting"}
	poweredUp = activities.StoryLine{Type: v1alpha1.MilestonePoweredOn, At: startTime.Add(time.Minute), After: time.Minute, Text: "booted <iso> | x"}
)

func storyWith(lines ...activities.StoryLine) activities.Story {
	return activities.Story{VM: testVM, Lines: lines, Phase: "Provisioning", Now: "waiting", Children: []string{KindProvision}}
}

// runLife sends the page one payload a minute.
func (env *environment) runLife(payloads ...any) {
	for i, payload := range payloads {
		env.RegisterDelayedCallback(func() { env.SignalWorkflow(SignalStory, payload) }, time.Duration(i+1)*time.Minute)
	}
	env.RegisterDelayedCallback(env.CancelWorkflow, 1000*time.Hour)
	env.ExecuteWorkflow(VMLife, LifeInput{VM: testVM})
}

func TestAPageTellsEachLineOnceAndEndsWithItsVM(t *testing.T) {
	gone := storyWith(requested, poweredUp)
	gone.Gone = true
	gone.Now = "destroyed the VM"
	env := newEnvironment(t)

	env.runLife(storyWith(requested), "not a story", nil, storyWith(requested, poweredUp), gone)

	assert.Equal(t, activities.Outcome{Result: activities.Done, Note: "destroyed the VM"}, env.outcome())
	assert.Equal(t, []string{"2026-01-01 00:00:00 UTC: a Machine is waiting", "2026-01-01 00:01:00 UTC (+1m0s): booted <iso> | x"}, env.notes)
	details := env.details()
	assert.Contains(t, details, "**vm-1 is Gone**")
	assert.Contains(t, details, `- **2026-01-01 00:01:00 UTC** (+1m0s): booted \<iso\> \| x`)
	assert.Contains(t, details, "/workflows/pool%2Fdemo%2Fworkers%2Fvm-1%2Fprovision)")
}

func TestAPageStaysOpenWhileItsVMExistsAndThenFailsWithItsFault(t *testing.T) {
	failed := storyWith(requested)
	failed.Fault = v1alpha1.Finding{Reason: "DiscoveryTimeout", Message: "no Agent registered"}
	env := newEnvironment(t)

	env.runLife(failed, activities.Story{Gone: true, Now: "the record was removed"})

	env.assertFailedFor("DiscoveryTimeout")
	assert.Equal(t, 2*time.Minute, env.elapsed())
	assert.Contains(t, env.details(), "a Machine is waiting")
}

func TestATrueEndingIsToldWhateverComesWithIt(t *testing.T) {
	retained := storyWith(requested, poweredUp)
	retained.Gone = true
	retained.Retained = true
	retained.Now = "the VM was left"
	namesake := storyWith(requested)
	namesake.VM.UID = "uid-2"
	for _, later := range []activities.Story{{Gone: true, Now: "no starter ran"}, namesake} {
		env := newEnvironment(t)
		env.RegisterDelayedCallback(func() {
			env.SignalWorkflowSkippingWorkflowTask(SignalStory, retained)
			env.SignalWorkflow(SignalStory, later)
		}, time.Minute)

		env.ExecuteWorkflow(VMLife, LifeInput{VM: testVM})

		assert.Contains(t, env.details(), "**vm-1 is Retained**: the VM was left")
	}
}

func TestANamesakeGetsARunOfItsOwn(t *testing.T) {
	namesake := storyWith(requested)
	namesake.VM.UID = "uid-2"
	env := newEnvironment(t)

	env.runLife(storyWith(requested, poweredUp), namesake)

	require.True(t, workflow.IsContinueAsNewError(env.GetWorkflowError()), "ended with %v", env.GetWorkflowError())
	assert.Len(t, env.notes, 2)
}

func TestANamesakeDoesNotHideAFailure(t *testing.T) {
	failed := storyWith(requested)
	failed.Gone = true
	failed.Fault = v1alpha1.Finding{Reason: "DiscoveryTimeout", Message: "no Agent registered"}
	namesake := storyWith(requested)
	namesake.VM.UID = "uid-2"
	env := newEnvironment(t)
	env.RegisterDelayedCallback(func() {
		env.SignalWorkflowSkippingWorkflowTask(SignalStory, failed)
		env.SignalWorkflow(SignalStory, namesake)
	}, time.Minute)

	env.ExecuteWorkflow(VMLife, LifeInput{VM: testVM})

	env.assertFailedFor("DiscoveryTimeout")
}

func TestAPageDropsTheMachineOfTheNamesakeBeforeIt(t *testing.T) {
	machine := temporal.NewSearchAttributeKeyKeyword("PoolforgeMachine")
	unbound := storyWith(requested)
	unbound.Attributes = []string{machine.GetName()}
	env := newEnvironment(t)
	require.NoError(t, env.SetTypedSearchAttributesOnStart(temporal.NewSearchAttributes(machine.ValueSet("machine-1"))))
	env.OnUpsertTypedSearchAttributes(temporal.NewSearchAttributes(machine.ValueUnset())).Return(nil).Once()

	env.runLife(unbound)

	env.AssertExpectations(t)
}

func TestAPageUsesOnlyTheSearchAttributesThatAreRegistered(t *testing.T) {
	bound := storyWith(requested)
	bound.Phase = "Bound"
	bound.Machine = "machine-1"
	bound.Attributes = []string{"PoolforgePhase", "PoolforgeFailureDomain"}
	want := temporal.NewSearchAttributes(temporal.NewSearchAttributeKeyKeyword("PoolforgePhase").ValueSet("Bound"))
	assert.Equal(t, want, LifeOptions("queue", bound).TypedSearchAttributes)

	env := newEnvironment(t)
	env.OnUpsertTypedSearchAttributes(want).Return(nil).Once()
	env.runLife(bound)
	env.AssertExpectations(t)
}
