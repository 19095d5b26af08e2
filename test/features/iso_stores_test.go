package features

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func TestClustersThatShareNoDatastore(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.VCenter.KeepDatastores(vcenter.ClusterA, vcenter.ISODatastore, vcenter.PodMemberA, vcenter.PodMemberB)
	w.VCenter.KeepDatastores(vcenter.ClusterB, vcenter.Datastore)
	w.VCenter.AllowISOsOn(vcenter.Datastore)
	w.Apply(func(p *pool) {
		p.Spec.ISO.CheckInterval = "5s"
		p.Spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{
			{Name: "a"},
			{Name: "b", ResourcePool: vcenter.ResourcePoolB, Datastore: vcenter.Datastore, ISODatastore: vcenter.Datastore},
		}
	})
	active := w.poolWhere("both datastores have the ISO", func(p *pool) bool {
		history := p.Status.ISO.History
		return len(history) == 2 && history[1].State == ""
	}).Status.ISO.Path
	copies := map[string]string{"a": onISOStore(active), "b": "[" + vcenter.Datastore + "] " + active}

	// This comes before the VMs, because a running one locks its ISO.
	w.Must(w.VCenter.RemoveFile(copies["a"]))
	w.Until("the copy is back", func() bool { return w.VCenter.HasFile(copies["a"]) })
	restored, err := w.VCenter.ReadFile(copies["a"])
	w.Must(err)
	source, err := w.VCenter.ReadFile(copies["b"])
	w.Must(err)
	assert.Equal(t, source, restored)
	assert.EqualValues(t, 1, w.Image.Stats().Downloads)
	assert.EqualValues(t, 1, w.VCenter.Calls()["datastore GET"])

	w.Edit(func(p *pool) { p.Spec.Scaling.Spares = 2 })
	w.Settle(0, 2)
	assert.Equal(t, []string{"a", "b"}, w.domains())
	for _, vm := range w.vms() {
		assert.Equal(t, copies[w.agentOf(vm).Labels[v1alpha1.LabelFailureDomain]], vm.ISO)
	}

	// A domain that is cordoned because its storage and network have gone holds nothing up.
	w.Edit(func(p *pool) {
		p.Spec.Scaling.Spares = 0
		b := &p.Spec.VSphere.FailureDomains[1]
		b.State = v1alpha1.DomainCordoned
		b.Datastore = "gone"
		b.Network = "gone"
	})
	w.Settle(0, 0)
	w.Ready()
	w.Until("the cordoned domain's copy is gone", func() bool { return !w.VCenter.HasFile(copies["b"]) })

	deleted := w.Current()
	w.remove(deleted)
	w.Gone(deleted)
	assert.Empty(t, w.isoFiles())
}
