package reliability

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	temporal "go.temporal.io/sdk/client"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
	"github.com/poolforge/poolforge/workflows"
)

// longRef has the longest name that Kubernetes allows.
func (s *site) longRef() activities.PoolRef {
	return activities.PoolRef{Namespace: s.Namespace, Name: strings.Repeat("p", 253)}
}

func (s *site) applyLong() *pool {
	return s.Apply(func(p *pool) { p.Name = s.longRef().Name })
}

func TestLongestPoolNameWorksOnASQLStore(t *testing.T) {
	s := newSite(t)
	long := s.applyLong()
	running := s.ConditionOf(long.Name, v1alpha1.ConditionWorkflowRunning, metav1.ConditionTrue, "Signalled")
	assert.Contains(t, running.Message, workflows.PoolID(s.longRef()))
	s.ScaleTo(1)
	s.ScaleTo(0)
	assert.Len(t, s.files(isoRoot), 1)
	s.remove(long)
	s.Gone(long)
	assert.Empty(t, s.files(isoRoot))
}

// leaveRunning starts a workflow that no worker serves, and so runs until it is terminated.
func (s *site) leaveRunning(id string) {
	s.T.Helper()
	_, err := s.temporal.Client.ExecuteWorkflow(s.T.Context(), temporal.StartWorkflowOptions{ID: id, TaskQueue: "unserved"}, "Predecessor")
	s.Must(err)
}

// handOver waits until the pool has looked at a predecessor twice, checks that its successor has not started, and ends it.
func (s *site) handOver(predecessor, successor string) {
	s.T.Helper()
	s.Until("the predecessor is told to look again", func() bool {
		run, err := s.temporal.Describe(s.T.Context(), predecessor, "")
		s.Must(err)
		started, _ := s.run(successor)
		require.Empty(s.T, started, "%s started beside its predecessor", successor)
		const startEvents = 2
		return run.WorkflowExecutionInfo.HistoryLength >= startEvents+2
	})
	s.Must(buttons["terminate"](s, predecessor))
}

func TestWorkflowsUnderLongIDsEndBeforeTheirSuccessorsStart(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	options := rig.LeanTemporal()
	options.LongIDs = true
	server, err := sandbox.StartTemporal(t.Context(), options)
	r.Must(err)
	t.Cleanup(server.Close)
	s := siteOn(r, server)
	ref := s.longRef()
	longID := "pool/" + ref.Namespace + "/" + ref.Name

	s.leaveRunning(longID)
	s.leaveRunning(longID + "/iso")
	s.applyLong()
	s.handOver(longID+"/iso", workflows.ISOID(ref))
	before, err := server.Describe(t.Context(), longID, "")
	s.Must(err)
	after, err := server.Describe(t.Context(), workflows.PoolID(ref), "")
	s.Must(err)
	require.Equal(t, enums.WORKFLOW_EXECUTION_STATUS_TERMINATED, before.WorkflowExecutionInfo.Status)
	assert.True(t, before.WorkflowExecutionInfo.CloseTime.AsTime().Before(after.WorkflowExecutionInfo.StartTime.AsTime()))

	planned := s.newLatch()
	s.product.API.AfterWrite(func(description string) bool {
		if strings.HasPrefix(description, "api create vsphereagents") {
			planned.hold()
		}
		return false
	})
	s.scale(1)
	planned.await()
	vm := s.Members()[0].Name
	s.leaveRunning(longID + "/" + vm + "/provision")
	s.leaveRunning(longID + "/" + vm + "/release")
	planned.open()
	s.handOver(longID+"/"+vm+"/provision", workflows.VMID(ref, vm, workflows.KindProvision))
	s.Settle(1, 0)
	s.scale(0)
	s.handOver(longID+"/"+vm+"/release", workflows.VMID(ref, vm, workflows.KindRelease))
	s.Settle(0, 0)
	assert.Equal(t, 1, s.VCenter.Count(vcenter.Create))
}
