package operations

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

func TestAnOverdueReleaseShowsInTheMetricAndInStatus(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	r.Start()
	r.Apply(nil)
	r.ScaleTo(1)
	r.VCenter.SetDelays(vcenter.Delays{PowerOff: time.Hour})
	r.Must(r.Scale(t.Context(), 0))
	memberIn(r, v1alpha1.PhaseReleased)
	awaitMetric(r, r.Starter, 0, "agent_forge_pool_stuck_releases")

	r.Eventually(func() error {
		released := memberIn(r, v1alpha1.PhaseReleased)
		released.Status.VM.LastTransitionTime = new(metav1.NewTime(time.Now().Add(-time.Hour)))
		return r.Hub.Client.Status().Update(t.Context(), &released)
	})

	awaitMetric(r, r.Starter, 1, "agent_forge_pool_stuck_releases", `pool="workers"`)
	assert.Contains(t, vmRows(r, shellOn(t, r.Hub))[0].LastError, "ReleaseOverdue")
}

func TestAVMWithoutPoolShowsInTheMetricAndInStatusWithNoWorker(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	starter := r.Process("starter", nil)
	r.Must(starter.Start(t.Context()))
	r.Must(r.Hub.Client.Create(t.Context(), &v1alpha1.VsphereAgent{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: "left-behind"},
		Spec:       v1alpha1.VsphereAgentSpec{PoolRef: v1alpha1.LocalObjectReference{Name: sandbox.PoolName}},
	}))
	sh := shellOn(t, r.Hub)

	awaitMetric(r, starter, 1, "agent_forge_vms_without_pool", `pool="workers"`)
	assert.Contains(t, vmRows(r, sh)[0].LastError, "PoolNotFound")

	r.Apply(nil)
	awaitMetric(r, starter, 0, "agent_forge_vms_without_pool", `pool="workers"`)
	assert.Empty(t, vmRows(r, sh)[0].LastError)
}
