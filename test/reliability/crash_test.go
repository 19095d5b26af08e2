package reliability

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

// crashInCreate kills the process while vCenter is still working on its create call, whose reply is lost.
func (s *site) crashInCreate(createTakes time.Duration) {
	s.T.Helper()
	s.VCenter.SetDelays(vcenter.Delays{Create: createTakes})
	creating := s.holdAfter("CreateVM_Task")
	s.Apply(nil)
	s.scale(1)
	creating.await()
	s.product.Kill()
	creating.open()
	s.VCenter.SetDelays(vcenter.Delays{})
}

func (s *site) noMachines() {
	s.T.Helper()
	s.scale(0)
	s.Until("the Machines are gone", func() bool { return len(s.Machines())+len(s.AgentMachines()) == 0 })
}

// longCreate outlasts the heartbeat timeout, so the retry finds no VM yet.
const longCreate = 22 * time.Second

func TestKillDuringALongCreate(t *testing.T) {
	s := newSite(t)
	s.crashInCreate(longCreate)
	s.restart()
	s.exact(1)
	require.Equal(t, 1, s.VCenter.Calls()["soap CreateVM_Task"])
}

func TestPoolDeletedWhileDownDuringALongCreate(t *testing.T) {
	s := newSite(t)
	s.crashInCreate(longCreate)
	s.noMachines()
	s.remove(s.Current())
	s.restart()
	s.empty()
	require.Zero(t, s.VCenter.RunningTasks())
	require.Equal(t, 1, s.VCenter.Count(vcenter.Destroy))
}

func TestMachinesDeletedWhileDown(t *testing.T) {
	s := newSite(t)
	s.Apply(nil)
	s.ScaleTo(2)
	s.product.Kill()
	s.noMachines()
	s.restart()
	s.exact(0)
	require.Equal(t, 2, s.VCenter.Count(vcenter.Create))
}

func TestDemandVanishesDuringACreate(t *testing.T) {
	s := newSite(t)
	creating := s.holdAfter("CreateVM_Task")
	s.Apply(nil)
	s.scale(1)
	creating.await()
	s.noMachines()
	s.memberWhere("is given up", func(va *member) bool { return va.Status.VM.Phase == v1alpha1.PhaseReleased })
	creating.open()
	s.exact(0)
	require.Equal(t, 1, s.VCenter.Count(vcenter.Destroy))
	require.Zero(t, s.VCenter.Count(vcenter.PowerOn))
}

func TestPoolRecreatedUnderItsName(t *testing.T) {
	s := newSite(t)
	s.Apply(spares(1))
	s.Settle(0, 1)
	s.remove(s.Current())
	s.empty()
	node := s.node(nil)
	s.exact(1)

	// Now by force and unseen, so that the running workflow meets another pool.
	s.product.Kill()
	s.erase(s.Current())
	recreated := s.Apply(nil)
	s.restart()
	s.memberWhere("belongs to the new pool", func(va *member) bool { return metav1.IsControlledBy(va, recreated) })
	s.ScaleTo(2)
	s.running(node)
	s.ScaleTo(0)
	require.Equal(t, 3, s.VCenter.Count(vcenter.Create))
}

func TestVCenterAway(t *testing.T) {
	s := newSite(t, fastSurveys)
	node := s.node(nil)
	creating := s.holdAfter("CreateVM_Task")
	s.scale(2)
	creating.await()
	s.VCenter.SetAway(true)
	creating.open()
	s.Condition(v1alpha1.ConditionVsphereReady, metav1.ConditionFalse, "VCenterUnreachable")
	s.VCenter.SetAway(false)
	s.exact(2)
	s.running(node)

	s.VCenter.SetAway(true)
	s.noMachines()
	s.reports(node, v1alpha1.ConditionReleasing, "VCenterUnreachable")
	require.Len(t, s.Members(), 2, "silence is no proof that a VM is gone")
	s.VCenter.SetAway(false)
	s.exact(0)
	require.Equal(t, 2, s.VCenter.Count(vcenter.Create))
}

func TestAPIServerAway(t *testing.T) {
	s := newSite(t)
	node := s.node(nil)
	creating := s.holdAfter("CreateVM_Task")
	s.scale(2)
	creating.await()
	s.product.API.SetAway(true)
	creating.open()
	s.scale(3)
	s.logged(`"Step failed"`)
	s.product.API.SetAway(false)
	s.exact(3)
	s.running(node)
	require.Equal(t, 3, s.VCenter.Count(vcenter.Create))
}

func TestThreeWorkersShareABurstAndOneIsKilled(t *testing.T) {
	const burst = 12
	s := &site{Rig: rig.New(t, sandbox.ClusterOptions{}), temporal: rig.Hub.Temporal}
	s.launch("starter")
	workers := []*sandbox.Product{s.launch("worker"), s.launch("worker"), s.launch("worker")}
	starting := s.holdAfter("PowerOnVM_Task")
	s.Apply(nil)
	s.scale(burst)
	s.Until("half of the VMs are on", func() bool { return s.VCenter.Count(vcenter.PowerOn) >= burst/2 })

	// Every power-on is still unanswered, so a worker that has sent one dies in the middle of it.
	var busy []*sandbox.Product
	for _, worker := range workers {
		metrics, err := worker.Metrics(t.Context())
		s.Must(err)
		if _, sent := metrics.Sum(callsMetric, `method="PowerOnVM_Task"`); sent {
			busy = append(busy, worker)
		}
	}
	require.NotEmpty(t, busy)
	busy[0].Kill()
	starting.open()
	s.exact(burst)
	require.Equal(t, burst, s.VCenter.Count(vcenter.Create))
	require.Zero(t, s.VCenter.Count(vcenter.Destroy))
	s.scale(0)
	s.exact(0)
}

const callsMetric = "agent_forge_vsphere_calls_total"
