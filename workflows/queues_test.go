package workflows

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/activities"
)

func TestReleasedQueueNameStays(t *testing.T) {
	assert.Equal(t, "poolforge-vsphere", VSphereQueue(DefaultTaskQueue))
}

func TestPlatformStepsRunOnTheQueueOfThePoolsKind(t *testing.T) {
	const queue = "queue-openstack"
	pool := activities.PoolRef{Kind: "openstack", Namespace: "demo", Name: "workers"}
	vm := VMInput{VM: activities.VMRef{Pool: pool, Name: "vm-1"}}
	for name, test := range map[string]struct {
		workflow, input any
		want            []step
	}{
		"ProvisionVM":  {ProvisionVM, vm, []step{{"CreateVM", queue}, {"PowerOnVM", queue}}},
		"ReleaseVM":    {ReleaseVM, vm, []step{{"FenceAgent", hubQueue}, {"DestroyVM", queue}, {"RemoveRecords", hubQueue}}},
		"RefreshISO":   {RefreshISO, pool, []step{{"CheckISO", queue}, {"PruneISOs", queue}}},
		"PoolWorkflow": {PoolWorkflow, PoolInput{Pool: pool}, []step{planStep, {"SurveyVSphere", queue}, planStep, {"FinishPool", queue}}},
	} {
		t.Run(name, func(t *testing.T) {
			env := newEnvironment(t)
			fakeActivity[any](env, "PlanPool", activities.PlanResult{Survey: survey}, activities.PlanResult{Finish: true})
			for _, step := range test.want {
				if step != planStep {
					fakeActivity[any](env, step.name, done)
				}
			}

			env.ExecuteWorkflow(test.workflow, test.input)

			assert.NoError(t, env.GetWorkflowError())
			assert.Equal(t, test.want, env.steps())
		})
	}
}
