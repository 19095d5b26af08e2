package upgrade

// The first release kept some state in conditions alone. These tests check that it outlasts the upgrade.

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox/apiproxy"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func TestEjectionAndApprovalAreNotRepeated(t *testing.T) {
	hub := install(t)
	c := hub.addCluster()
	c.Apply(func(p *v1alpha1.VsphereAgentPool) {
		p.Spec.ISO.EjectAfterInstall = true
		p.Spec.Scaling.Spares = 1
	})
	// The node is a spare first, so that its approval is recorded well before its Agent is bound.
	node := c.awaitMembers(1, v1alpha1.ConditionAgentApproved, "Approved")[0]
	iso := c.vm(node).ISO
	require.NotEmpty(t, iso)
	c.scale(1, 1)
	require.Equal(t, []string{node}, c.awaitMembers(1, v1alpha1.ConditionISOEjected, "Ejected"))

	hub.stopOld()
	// Ejecting from an empty drive would leave no trace, so a person puts the ISO back.
	c.insertISO(node, iso)
	ejected := c.fact(node, v1alpha1.ConditionISOEjected)
	approved := c.fact(node, v1alpha1.ConditionAgentApproved)
	approval := c.latestRun(c.workflowID(node, "approve"))
	hub.startNew()

	// The ejection from a second node shows that the new binary has looked for ISOs to eject.
	c.scale(2, 1)
	c.awaitMembers(2, v1alpha1.ConditionISOEjected, "Ejected")
	c.awaitPlan()
	c.Ready()
	assert.Equal(t, iso, c.vm(node).ISO, "the ISO was ejected again")
	assert.Equal(t, ejected, c.fact(node, v1alpha1.ConditionISOEjected))
	assert.Equal(t, approved, c.fact(node, v1alpha1.ConditionAgentApproved))
	assert.Equal(t, approval, c.latestRun(approval.id), "the Agent was approved again")
}

// insertISO puts a file into a VM's drive, behind the product's back.
func (c cluster) insertISO(name, iso string) {
	c.T.Helper()
	vm := c.VCenter.Object(c.vm(name))
	devices, err := vm.Device(c.T.Context())
	c.Must(err)
	drive, err := devices.FindCdrom("")
	c.Must(err)
	c.Must(vm.EditDevice(c.T.Context(), devices.InsertIso(drive, iso)))
}

func TestPoweredOffNodeIsStillReported(t *testing.T) {
	const poweredOff = "VMPoweredOff"
	hub := install(t)
	c := hub.addCluster()
	c.Apply(nil)
	c.scale(1, 0)
	node := c.awaitMembers(1, v1alpha1.ConditionReady, "AgentBound")[0]
	c.Must(c.VCenter.PowerOff(t.Context(), c.vm(node)))
	c.Condition(v1alpha1.ConditionVMsHealthy, metav1.ConditionFalse, poweredOff)

	hub.stopOld()
	running := c.fact(node, v1alpha1.ConditionVMRunning)
	operations := c.VCenter.Operations()
	// While vCenter is away, the new binary knows of the VM only what the old one has stored.
	c.VCenter.SetAway(true)
	hub.startNew()

	c.awaitPlan()
	assert.Equal(t, running, c.fact(node, v1alpha1.ConditionVMRunning))
	assert.Equal(t, poweredOff, c.fact(node, v1alpha1.ConditionReady).Reason)
	c.Condition(v1alpha1.ConditionVMsHealthy, metav1.ConditionFalse, poweredOff)

	c.VCenter.SetAway(false)
	c.awaitPlan()
	c.Condition(v1alpha1.ConditionVsphereReady, metav1.ConditionTrue, "Ready")
	assert.Equal(t, running, c.fact(node, v1alpha1.ConditionVMRunning))
	assert.Equal(t, operations, c.VCenter.Operations(), "a VM was created, started, stopped or destroyed")

	// What was carried over must also be forgotten once it is mended.
	c.Must(c.VCenter.PowerOn(t.Context(), c.vm(node)))
	c.Condition(v1alpha1.ConditionVMsHealthy, metav1.ConditionTrue, "Healthy")
}

// TestBegunReleasesFinish interrupts one release after its power-off, and another after its VM was destroyed.
func TestBegunReleasesFinish(t *testing.T) {
	hub := install(t)
	c := hub.addCluster()
	c.Apply(func(p *v1alpha1.VsphereAgentPool) { p.Spec.Scaling.Spares = 2 })
	c.Settle(0, 2)

	awaitPowerOff := c.holdAfter("PowerOffVM_Task")
	c.Worker.API.Before(func(request apiproxy.Request) {
		if request.Verb == "delete" && request.Resource == "agents" {
			<-t.Context().Done()
		}
	})
	c.Edit(func(p *v1alpha1.VsphereAgentPool) { p.Spec.Scaling.Spares = 0 })
	awaitPowerOff()
	destroyed := c.awaitMembers(1, v1alpha1.ConditionReleasing, "Destroyed")[0]
	destroying := c.awaitMembers(1, v1alpha1.ConditionReleasing, "Destroying")[0]
	c.Until("the Agent's deletion is held", func() bool { return c.Worker.API.Requests()["delete agents"] > 0 })

	hub.stopOld()
	afterPowerOff := c.openRun(c.workflowID(destroying, "release"))
	afterDestroy := c.openRun(c.workflowID(destroyed, "release"))
	// The pool wants a spare again, and must not take back a VM that is half gone.
	c.Edit(func(p *v1alpha1.VsphereAgentPool) { p.Spec.Scaling.Spares = 1 })
	hub.startNew()

	c.awaitDone(afterPowerOff)
	c.awaitDone(afterDestroy)
	c.Settle(0, 1)
	c.Ready()
	assert.Equal(t, 2, c.VCenter.Count(vcenter.Destroy))
	assert.Equal(t, 3, c.VCenter.Count(vcenter.Create))
	assert.Nil(t, c.Current().Status.Backoff, "a released VM was counted as a failed one")
}
