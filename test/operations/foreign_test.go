package operations

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/api/enums/v1"
	temporal "go.temporal.io/sdk/client"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/test/rig"
	"github.com/poolforge/poolforge/workflows"
)

func poolRefOf(r *rig.Rig) activities.PoolRef {
	return activities.PoolRef{Namespace: r.Namespace, Name: sandbox.PoolName}
}

func startByHand(r *rig.Rig, id, taskQueue, workflowType string) temporal.WorkflowRun {
	r.T.Helper()
	options := temporal.StartWorkflowOptions{ID: id, TaskQueue: taskQueue, WorkflowExecutionErrorWhenAlreadyStarted: true}
	run, err := r.Hub.Temporal.Client.ExecuteWorkflow(r.T.Context(), options, workflowType)
	r.Must(err)
	return run
}

func statusOfRun(r *rig.Rig, id, runID string) enums.WorkflowExecutionStatus {
	r.T.Helper()
	described, err := r.Hub.Temporal.Describe(r.T.Context(), id, runID)
	r.Must(err)
	return described.GetWorkflowExecutionInfo().GetStatus()
}

func awaitPoolWarning(r *rig.Rig, reason, text string) {
	r.T.Helper()
	r.Until("the pool has the warning "+reason+" about "+text, func() bool {
		events, err := r.Events(r.T.Context())
		r.Must(err)
		return slices.ContainsFunc(events, func(event corev1.Event) bool {
			isPoolWarning := event.Type == corev1.EventTypeWarning && event.InvolvedObject.Name == sandbox.PoolName
			return isPoolWarning && event.Reason == reason && strings.Contains(event.Message, text)
		})
	})
}

func TestWorkflowsOnAnotherTaskQueueAreReportedAndReplaced(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	r.Start()
	r.Apply(nil)
	r.ScaleTo(1)
	vm := memberIn(r, v1alpha1.PhaseBound).Name
	poolID := workflows.PoolID(poolRefOf(r))
	releaseID := workflows.VMID(poolRefOf(r), vm, workflows.KindRelease)

	// A starter that runs could take the pool's ID back before the test has taken it.
	r.Starter.Kill()
	r.Must(r.Hub.Temporal.Client.TerminateWorkflow(t.Context(), poolID, "", "make room"))
	foreign := []temporal.WorkflowRun{
		startByHand(r, poolID, r.Namespace+"-mistyped", "PoolWorkflow"),
		startByHand(r, releaseID, workflows.VSphereQueue(r.Namespace), "ReleaseVM"),
	}
	bystander := startByHand(r, poolID+"-of-another-installation", r.Namespace+"-mistyped", "PoolWorkflow")
	r.Must(r.Starter.Start(t.Context()))
	r.Must(r.Scale(t.Context(), 0))

	for _, run := range foreign {
		awaitPoolWarning(r, "WorkflowReplaced", run.GetID()+",")
		assert.Equal(t, enums.WORKFLOW_EXECUTION_STATUS_TERMINATED, statusOfRun(r, run.GetID(), run.GetRunID()))
	}
	r.Settle(0, 0)
	assert.Equal(t, enums.WORKFLOW_EXECUTION_STATUS_RUNNING, statusOfRun(r, bystander.GetID(), bystander.GetRunID()))
}

func TestASecondInstallationIsToldOfTheConflictAndTerminatesNothing(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	r.Start()
	r.Apply(nil)
	r.Ready()

	second := r.Process("starter", func(o *sandbox.ProductOptions) { o.TaskQueue = r.Namespace + "-second" })
	r.Must(second.Start(t.Context()))

	awaitPoolWarning(r, "WorkflowIDConflict", workflows.PoolID(poolRefOf(r)))
	// A termination would come in the second round, which is over when the third begins.
	r.Until("the third round has begun", func() bool { return second.Temporal.Calls()["ListWorkflowExecutions"] >= 3 })
	assert.Zero(t, second.Temporal.Calls()["TerminateWorkflowExecution"])
	assert.Zero(t, r.Starter.Temporal.Calls()["TerminateWorkflowExecution"])
}
