package starter

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporal "go.temporal.io/sdk/client"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/workflows"
)

const (
	ourQueue  = "poolforge"
	poolID    = "pool/clusters/workers"
	releaseID = poolID + "/vm-1/release"
)

// fakeTemporal lists all its workflows whatever the query is, one on each page.
type fakeTemporal struct {
	temporal.Client
	listed []*workflow.WorkflowExecutionInfo
	// running maps a workflow ID to its current run, which the list may not show yet.
	running map[string]string
	polled  map[string]bool
	// describeErr fails every question about a task queue.
	describeErr error
	calls       int
}

func (f *fakeTemporal) start(id, taskQueue string) {
	execution := &common.WorkflowExecution{WorkflowId: id, RunId: "run on " + taskQueue}
	f.listed = append(f.listed, &workflow.WorkflowExecutionInfo{Execution: execution, TaskQueue: taskQueue})
	f.running[id] = execution.RunId
}

func (f *fakeTemporal) ListWorkflow(_ context.Context, request *workflowservice.ListWorkflowExecutionsRequest) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	f.calls++
	first := len(request.NextPageToken)
	end := min(first+1, len(f.listed))
	page := &workflowservice.ListWorkflowExecutionsResponse{Executions: f.listed[first:end]}
	if end < len(f.listed) {
		page.NextPageToken = make([]byte, end)
	}
	return page, nil
}

func (f *fakeTemporal) DescribeTaskQueue(_ context.Context, name string, _ enums.TaskQueueType) (*workflowservice.DescribeTaskQueueResponse, error) {
	f.calls++
	described := &workflowservice.DescribeTaskQueueResponse{}
	if f.polled[name] {
		described.Pollers = []*taskqueue.PollerInfo{{Identity: "a worker"}}
	}
	return described, f.describeErr
}

func (f *fakeTemporal) TerminateWorkflow(_ context.Context, id, runID, _ string, _ ...any) error {
	f.calls++
	current, exists := f.running[id]
	if !exists || (runID != "" && runID != current) {
		return serviceerror.NewNotFound("workflow execution already completed")
	}
	delete(f.running, id)
	return nil
}

// reclaimTest is a reclaimer on a hub that has the pool "workers" with the VM "vm-1".
type reclaimTest struct {
	*fakeTemporal
	t         *testing.T
	reclaimer *reclaimer
	recorder  *record.FakeRecorder
}

func newReclaimTest(t *testing.T, more ...client.Object) *reclaimTest {
	server := &fakeTemporal{running: map[string]string{}, polled: map[string]bool{}}
	recorder := record.NewFakeRecorder(100)
	objects := append(more, poolNamed("workers"), memberOf("workers", "vm-1"))
	starter := &Starter{Temporal: server, TaskQueue: ourQueue, Hub: hubWith(t, objects...), Events: recorder}
	return &reclaimTest{fakeTemporal: server, t: t, reclaimer: &reclaimer{Starter: starter}, recorder: recorder}
}

func (r *reclaimTest) rounds(count int) {
	r.t.Helper()
	for range count {
		require.NoError(r.t, r.reclaimer.round(r.t.Context()))
	}
}

// events returns those that were recorded since the last call.
func (r *reclaimTest) events() []string {
	var events []string
	for len(r.recorder.Events) > 0 {
		events = append(events, <-r.recorder.Events)
	}
	return events
}

func TestEveryKindOfIDIsReclaimedInTheSecondRound(t *testing.T) {
	r := newReclaimTest(t)
	ids := []string{poolID, poolID + "/iso", poolID + "/vm-1/provision", poolID + "/vm-1/approve", releaseID}
	for _, id := range ids {
		r.start(id, "mistyped")
	}

	r.rounds(1)
	require.Len(t, r.running, len(ids))

	r.rounds(1)
	require.Empty(t, r.running)
	events := r.events()
	require.Len(t, events, len(ids))
	for i, id := range ids {
		require.Contains(t, events[i], "Warning WorkflowReplaced terminated the workflow "+id+",")
		require.Contains(t, events[i], `"mistyped"`)
	}
}

func TestAQueueThatOnlyOtherWorkPollsIsNoInstallation(t *testing.T) {
	for _, taskQueue := range []string{"billing", workflows.VSphereQueue(ourQueue)} {
		r := newReclaimTest(t)
		r.polled[taskQueue] = true
		r.start(releaseID, taskQueue)
		r.rounds(2)
		require.Empty(t, r.running, taskQueue)
	}
}

func TestOurOwnWorkflowsAndOtherPeoplesIDsAreLeftAlone(t *testing.T) {
	r := newReclaimTest(t)
	r.start(poolID, ourQueue)
	r.start(releaseID, ourQueue)
	r.start(poolID+"/iso", "")
	r.start("pool/clusters/workers-2", "second-installation")
	r.start("pool/another/workers", "second-installation")
	r.start(poolID+"/notes", "mistyped")

	r.rounds(3)

	require.Len(t, r.running, 6)
	require.Empty(t, r.events())
}

func TestAShortenedIDIsReclaimedAndItsPredecessorIsNot(t *testing.T) {
	ref := activities.PoolRef{Namespace: testNamespace, Name: strings.Repeat("p", 240)}
	r := newReclaimTest(t, poolNamed(ref.Name), memberOf(ref.Name, "vm-2"))
	long := workflows.FullPoolID(ref) + "/vm-2/release"
	r.start(long, "earlier")
	r.start(workflows.VMID(ref, "vm-2", workflows.KindRelease), "earlier")
	require.Len(t, r.running, 2)

	r.rounds(2)

	require.Equal(t, map[string]string{long: "run on earlier"}, r.running)
}

func TestAnotherInstallationIsReportedOnceForEachPoolAndLeftAlone(t *testing.T) {
	r := newReclaimTest(t)
	r.polled[workflows.VSphereQueue("second")] = true
	r.start(poolID, "second")
	r.start(releaseID, "second")

	for range 3 {
		r.rounds(1)
		events := r.events()
		require.Len(t, events, 1)
		require.Contains(t, events[0], "Warning WorkflowIDConflict the workflow "+poolID+` runs on the task queue "second"`)
	}
	require.Len(t, r.running, 2)
}

func TestWorkersMustBeMissingTwiceInARow(t *testing.T) {
	r := newReclaimTest(t)
	r.start(poolID, "second")
	for _, polled := range []bool{false, true, false} {
		r.polled[workflows.VSphereQueue("second")] = polled
		r.rounds(1)
	}
	require.Contains(t, r.running, poolID)

	r.rounds(1)
	require.Empty(t, r.running)
}

func TestAFailedQuestionIsNoProofThatWorkersAreMissing(t *testing.T) {
	r := newReclaimTest(t)
	r.start(poolID, "second")
	r.rounds(1)

	r.describeErr = errors.New("unavailable")
	require.ErrorIs(t, r.reclaimer.round(t.Context()), r.describeErr)
	r.describeErr = nil
	r.rounds(1)

	require.Contains(t, r.running, poolID)
}

func TestAStaleListDoesNotEndTheReplacement(t *testing.T) {
	r := newReclaimTest(t)
	r.start(releaseID, "mistyped")
	r.running[releaseID] = "our run"

	r.rounds(2)

	require.Equal(t, "our run", r.running[releaseID])
	require.Empty(t, r.events())
}

func TestQuietPoolsCostOneCallTogether(t *testing.T) {
	r := newReclaimTest(t, poolNamed("infra"), memberOf("infra", "vm-2"), memberOf("infra", "vm-3"))
	r.rounds(1)
	require.Equal(t, 1, r.calls)
}
