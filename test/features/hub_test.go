package features

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// None of these hosts ever comes back from its reclaim, so only Poolforge can free the Machines.
func TestScaleDownDoesNotWaitForTheReclaim(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Tune(func(b *actors.Behavior) { b.ReclaimDelay = time.Hour })
	w.Apply(nil)
	w.ScaleTo(3)
	w.counts(nodes(3))
	vms := w.vms()
	w.Must(w.VCenter.PowerOff(t.Context(), vms[0]))
	w.Must(w.VCenter.Destroy(t.Context(), vms[1]))
	const otherHook = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/backup"
	hooked := w.Hub.MachineKind.Object(w.ControlPlaneNamespace, w.agentOf(vms[2]).Labels[actors.MachineRefLabel])
	w.patch(hooked, `{"metadata":{"annotations":{"`+otherHook+`":""}}}`)

	w.scale(0)
	w.await(sandbox.Census{Machines: 1, VMs: 1, PoweredOn: 1, Agents: 1, VsphereAgents: 1})
	assert.Equal(t, vms[2].UUID, w.onlyVM().UUID, "another controller's hook keeps its VM")
	w.patch(hooked, `{"metadata":{"annotations":{"`+otherHook+`":null}}}`)
	w.Settle(0, 0)
}

func TestInfraRoleAndClassifiedSelector(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{actors.ClassificationPrefix + "size": "medium"}},
	})
	medium := actors.Classification{Key: "size", Value: "medium", Matches: func(i actors.Inventory) bool { return i.CPU.Count == 4 }}
	w.Tune(func(b *actors.Behavior) { b.Classifications = []actors.Classification{medium} })
	w.Apply(func(p *pool) { p.Spec.Agent.Role = "infra" })
	w.ScaleTo(1)
	agent := w.agentOf(w.onlyVM())
	assert.Equal(t, "worker", agent.Spec.Role)
	assert.Equal(t, "infra", agent.Labels[v1alpha1.LabelRole])
	assert.NotEmpty(t, agent.Annotations[actors.InventoryAnnotation], "a patch from the cache keeps what the cache leaves out")
}

// One Machine meets each of the hub's ways to leave it without a node, and the pool names every one.
func TestPoolSaysWhyAMachineHasNoNode(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Tune(func(b *actors.Behavior) {
		b.NoUserData = true
		b.InventoryDelay = time.Hour
		b.FailInstallation = "the disk is read-only"
	})
	w.Apply(nil)
	w.Ready()

	w.scale(1)
	assert.Contains(t, w.Condition(v1alpha1.ConditionReady, no, "Provisioning").Message, "user-data-workers")
	require.Empty(t, w.AgentMachines()[0].Status.Conditions)
	w.requireNothingCreated()

	w.Tune(func(b *actors.Behavior) { b.NoUserData = false })
	w.memberBecause("AgentNotReady")
	// A plan that is recorded later has had the chance to approve.
	w.Edit(func(p *pool) { p.Spec.Scaling.MaxConcurrent = 5 })
	p := w.poolWhere("the pool has planned again", func(*pool) bool { return true })
	assert.NotContains(t, actionTypes(p), v1alpha1.ActionPatchAgent)
	require.False(t, w.agentOf(w.onlyVM()).Spec.Approved, "the provider would bind it on Validated alone")

	w.Tune(func(b *actors.Behavior) { b.InventoryDelay = 0 })
	failure := w.Condition(v1alpha1.ConditionReady, no, "InstallationFailed")
	assert.Contains(t, failure.Message, "the disk is read-only")
	assert.Contains(t, failure.Message, w.Machines()[0].Name)
	assert.Zero(t, w.VCenter.Count(vcenter.PowerOff))

	// The remedy that the message gives works, even if the dying AgentMachine leaves its label behind.
	failed := w.onlyVM()
	w.Tune(func(b *actors.Behavior) { b.FailInstallation, b.RelabelAfterRelease = "", true })
	w.remove(w.Hub.MachineKind.Object(w.ControlPlaneNamespace, w.Machines()[0].Name))
	w.Settle(1, 0)
	w.Ready()
	assert.NotEqual(t, failed.UUID, w.onlyVM().UUID)
}
