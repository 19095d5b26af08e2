package upgrade

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/images"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// TestBusyPoolsCarryOn upgrades two pools in the middle of their work. One has a held drain and is downloading an ISO.
// The other is uploading one.
func TestBusyPoolsCarryOn(t *testing.T) {
	hub := install(t)
	plain := hub.addCluster()
	elaborate := hub.addCluster()
	plain.Apply(func(p *v1alpha1.VsphereAgentPool) {
		p.Spec.Scaling.Spares = 1
		p.Spec.Rollout.Strategy = "RollingUpdate"
	})
	elaborate.Apply(elaborateSpec)
	plain.scale(3, 1)
	elaborate.scale(1, 1)

	plain.Tune(func(b *actors.Behavior) { b.HoldDrain = true })
	plain.Must(plain.Scale(t.Context(), 2))
	draining := plain.awaitMembers(1, v1alpha1.ConditionReleasing, "WaitingForMachine")[0]

	awaitUpload := elaborate.holdAfter("PUT")
	elaborate.refreshISO()
	awaitUpload()

	downloads := plain.Image.Stats().Downloads
	plain.Image.SetFault(images.Stalled)
	plain.refreshISO()
	plain.Until("the download has begun", func() bool { return plain.Image.Stats().Downloads > downloads })

	hub.stopOld()
	plainBefore := plain.takeStock()
	elaborateBefore := elaborate.takeStock()
	release := plain.openRun(plain.workflowID(draining, "release"))
	releasing := plain.fact(draining, v1alpha1.ConditionReleasing)
	plain.Image.SetFault(images.Healthy)
	hub.startNew()

	plain.assertOnlyTheISOChanged(plainBefore)
	elaborate.assertOnlyTheISOChanged(elaborateBefore)
	assert.Equal(t, releasing, plain.fact(draining, v1alpha1.ConditionReleasing))

	plain.Tune(func(b *actors.Behavior) { b.HoldDrain = false })
	plain.awaitDone(release)
	plain.Settle(2, 1)
	assert.Equal(t, 4, plain.VCenter.Count(vcenter.Create))
	assert.Equal(t, 1, plain.VCenter.Count(vcenter.Destroy))

	plain.scale(4, 1)
	elaborate.scale(2, 1)
	plain.scale(0, 1)
	elaborate.scale(0, 1)
	assert.Equal(t, 6, plain.VCenter.Count(vcenter.Create))
	assert.Equal(t, 3, elaborate.VCenter.Count(vcenter.Create))
	plain.assertCarriedOn(plainBefore.pool)
	elaborate.assertCarriedOn(elaborateBefore.pool)
}

// elaborateSpec sets many of the fields that a VM's template hash covers, and has outdated VMs replaced.
func elaborateSpec(p *v1alpha1.VsphereAgentPool) {
	p.Spec.Scaling.Spares = 1
	p.Spec.Rollout.Strategy = "RollingUpdate"
	p.Spec.Template.CoresPerSocket = 2
	p.Spec.Template.AdditionalDisks = []v1alpha1.AdditionalDisk{{SizeGiB: 10}}
	p.Spec.Template.AdditionalNetworks = []v1alpha1.AdditionalNetwork{{Network: vcenter.PortGroupA}}
	p.Spec.Template.ExtraConfig = map[string]string{"stealclock.enable": "TRUE"}
	p.Spec.VSphere.Folder = "openshift/elaborate"
	p.Spec.VSphere.AntiAffinity = true
	p.Spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{
		{Name: "east"},
		{Name: "west", ResourcePool: vcenter.ResourcePoolB, Datastore: vcenter.Datastore, Network: vcenter.PortGroupB},
	}
}

func (c cluster) refreshISO() {
	c.T.Helper()
	c.Must(c.Hub.Temporal.Client.SignalWorkflow(c.T.Context(), c.workflowID(), "", "refresh-iso", nil))
}

// stock is what the released binary has left of a pool whose ISO is being refreshed.
type stock struct {
	pool, refresh run
	isoPath       string
	operations    []vcenter.Operation
}

func (c cluster) takeStock() stock {
	c.T.Helper()
	return stock{
		pool:       c.openRun(c.workflowID()),
		refresh:    c.openRun(c.workflowID("iso")),
		isoPath:    c.Current().Status.ISO.Path,
		operations: c.VCenter.Operations(),
	}
}

// assertOnlyTheISOChanged waits for the transfer to finish, and checks that every VM is untouched and up to date.
func (c cluster) assertOnlyTheISOChanged(before stock) {
	c.T.Helper()
	c.awaitPlan()
	require.Zero(c.T, c.Current().Status.OutdatedVMs, "the upgrade made VMs outdated")
	c.awaitDone(before.refresh)
	c.awaitPlan()
	c.Ready()

	status := c.Current().Status
	assert.Zero(c.T, status.OutdatedVMs, "the new ISO made VMs outdated")
	assert.Equal(c.T, before.operations, c.VCenter.Operations(), "a VM was created, started, stopped or destroyed")
	assert.NotEqual(c.T, before.isoPath, status.ISO.Path)
	content, err := c.VCenter.ReadFile("[" + vcenter.ISODatastore + "] " + status.ISO.Path)
	c.Must(err)
	assert.Equal(c.T, status.ISO.SHA256, fmt.Sprintf("%x", sha256.Sum256(content)))
}
