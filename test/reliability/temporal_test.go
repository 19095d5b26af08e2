package reliability

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
	"github.com/poolforge/poolforge/workflows"
)

// buttons are what the Web UI offers for a running workflow.
var buttons = map[string]func(s *site, id string) error{
	"terminate": func(s *site, id string) error {
		return s.temporal.Client.TerminateWorkflow(s.T.Context(), id, "", "test")
	},
	"cancel": func(s *site, id string) error { return s.temporal.Client.CancelWorkflow(s.T.Context(), id, "") },
	"reset":  (*site).reset,
}

// reset rewinds a workflow to its first task.
func (s *site) reset(id string) error {
	runID, _ := s.run(id)
	for events := s.temporal.Client.GetWorkflowHistory(s.T.Context(), id, runID, false, 0); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return err
		}
		if event.EventType == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			_, err = s.temporal.Client.ResetWorkflowExecution(s.T.Context(), &workflowservice.ResetWorkflowExecutionRequest{
				Namespace: "default", WorkflowExecution: &common.WorkflowExecution{WorkflowId: id, RunId: runID},
				WorkflowTaskFinishEventId: event.EventId, Reason: "test", RequestId: uuid.NewString(),
			})
			return err
		}
	}
	s.T.Fatalf("%s has completed no task", id)
	return nil
}

// interrupted takes one VM through its life, and calls interrupt while each kind of child is in the middle of a write.
func (s *site) interrupted(interrupt func(childID string)) {
	s.T.Helper()
	during := func(l *latch, child func() string) {
		l.await()
		interrupt(child())
		l.open()
	}
	child := func(kind string) func() string {
		return func() string { return workflows.VMID(s.ref(), s.Members()[0].Name, kind) }
	}
	uploading := s.holdAfter("PUT")
	s.Apply(nil)
	during(uploading, func() string { return workflows.ISOID(s.ref()) })
	s.exact(0)

	creating, approving := s.holdAfter("CreateVM_Task"), s.holdBefore("patch", "agents")
	s.scale(1)
	during(creating, child(workflows.KindProvision))
	during(approving, child(workflows.KindApprove))
	s.exact(1)

	stopping := s.holdAfter("PowerOffVM_Task")
	s.scale(0)
	during(stopping, child(workflows.KindRelease))
	s.exact(0)
	require.Equal(s.T, 1, s.VCenter.Count(vcenter.Create))
}

func TestChildWorkflowsInterrupted(t *testing.T) {
	t.Parallel()
	for name, press := range buttons {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.interrupted(func(id string) { s.Must(press(s, id)) })
		})
	}
}

func TestPoolWorkflowInterrupted(t *testing.T) {
	t.Parallel()
	for name, press := range buttons {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			id := workflows.PoolID(s.ref())
			s.interrupted(func(string) {
				before, _ := s.run(id)
				s.Must(press(s, id))
				s.Until("the run has ended", func() bool {
					now, state := s.run(id)
					return now != before || state != enums.WORKFLOW_EXECUTION_STATUS_RUNNING
				})
				s.planned()
			})
		})
	}
}

func TestIdlePoolWorkflowComesBackByItself(t *testing.T) {
	s := newSite(t)
	s.Apply(nil)
	s.exact(0)
	id := workflows.PoolID(s.ref())
	s.Must(buttons["terminate"](s, id))
	s.Until("the workflow runs again", func() bool { _, state := s.run(id); return state == enums.WORKFLOW_EXECUTION_STATUS_RUNNING })
	s.ScaleTo(1)
}

// withOwnTemporal is newSite for a test that changes or breaks the server.
func withOwnTemporal(t *testing.T, settings ...string) *site {
	t.Helper()
	r := rig.New(t, sandbox.ClusterOptions{})
	temporal, err := sandbox.StartTemporal(t.Context(), rig.LeanTemporal(settings...))
	r.Must(err)
	t.Cleanup(temporal.Close)
	return siteOn(r, temporal)
}

func TestContinueAsNewWithChildrenRunning(t *testing.T) {
	s := withOwnTemporal(t, "limit.historyCount.suggestContinueAsNew=30")
	id := workflows.PoolID(s.ref())
	s.interrupted(func(childID string) {
		parent, _ := s.run(id)
		child, _ := s.run(childID)
		s.Until("the pool has continued as new", func() bool {
			s.planned()
			now, _ := s.run(id)
			return now != parent
		})
		still, state := s.run(childID)
		require.Equal(t, child, still)
		require.Equal(t, enums.WORKFLOW_EXECUTION_STATUS_RUNNING, state)
	})
}

func TestTemporalComesBackEmpty(t *testing.T) {
	s := withOwnTemporal(t)
	node := s.node(nil)
	creating := s.holdAfter("CreateVM_Task")
	s.scale(2)
	creating.await()
	s.temporal.Stop()
	s.nudge()
	s.Condition(v1alpha1.ConditionWorkflowRunning, metav1.ConditionFalse, "TemporalUnreachable")
	s.Condition(v1alpha1.ConditionReady, metav1.ConditionFalse, "TemporalUnreachable")
	s.Must(s.temporal.RestartEmpty(t.Context()))
	creating.open()
	s.exact(2)
	s.running(node)
	s.scale(0)
	s.exact(0)
	require.Equal(t, 2, s.VCenter.Count(vcenter.Create))
}
