package reliability

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

// longCreate outlasts the heartbeat timeout, so the retry finds no VM yet.
const longCreate = 22 * time.Second

func TestKillDuringALongCreate(t *testing.T) {
	s := newSite(t)
	s.VCenter.SetDelays(vcenter.Delays{Create: longCreate})
	creating := s.holdAfter("CreateVM_Task")
	s.Apply(nil)
	s.scale(1)
	creating.await()
	s.product.Kill()
	creating.open()
	s.VCenter.SetDelays(vcenter.Delays{})
	s.restart()
	s.exact(1)
	require.Equal(t, 1, s.VCenter.Calls()["soap CreateVM_Task"])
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

func TestVCenterAndThenTheAPIServerGoAwayDuringACreate(t *testing.T) {
	s := newSite(t, fastSurveys)
	s.Apply(nil)
	creating := s.holdAfter("CreateVM_Task")
	s.scale(1)
	creating.await()
	s.VCenter.SetAway(true)
	creating.open()
	s.Condition(v1alpha1.ConditionVsphereReady, metav1.ConditionFalse, "VCenterUnreachable")
	s.VCenter.SetAway(false)
	s.exact(1)
	node := s.vmIn(v1alpha1.PhaseBound)

	failures := func() int { return strings.Count(s.product.Logs(), `"Step failed"`) }
	creating = s.holdAfter("CreateVM_Task")
	s.scale(2)
	creating.await()
	earlier := failures()
	s.product.API.SetAway(true)
	creating.open()
	s.scale(3)
	s.Until("a step has failed for want of the API server", func() bool { return failures() > earlier })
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
		_, sent := metrics.Sum(callsMetric, `method="PowerOnVM_Task"`)
		if sent {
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
