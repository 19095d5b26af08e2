package openstack

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/openstack"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

func TestAPoolQuotaLimitsBothPlatformsUnderTwoWorkers(t *testing.T) {
	if onRealCloud() {
		t.Skip("this needs no real cloud")
	}
	r := patient(rig.New(t, sandbox.ClusterOptions{}))
	r.Must(r.UseOpenStack(t.Context(), rig.StartCloud(t, openstack.Account{})))
	r.Must(r.AddNodePool(t.Context(), "cloud", nil))
	limit := &v1alpha1.PoolQuota{ObjectMeta: metav1.ObjectMeta{Name: r.Namespace}}
	limit.Spec.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"kubernetes.io/metadata.name": r.Namespace}}
	limit.Spec.Hard.VMs = new(resource.MustParse("3"))
	r.Must(r.Hub.Client.Create(t.Context(), limit))
	t.Cleanup(func() { assert.NoError(t, r.Hub.Client.Delete(context.Background(), limit)) })
	r.Start()
	r.Must(r.Process("worker", nil).Start(t.Context()))
	r.Apply(nil)
	r.ApplyOpenStack(func(p *pool) {
		p.Spec.NodePoolRef.Name = "cloud"
		p.Spec.Agent.Labels[sandbox.PoolLabel] = "cloud"
	})

	r.Must(r.Scale(t.Context(), 2))
	r.Must(r.ScaleNodePool(t.Context(), "cloud", 2))
	r.Until("three nodes are made, and the quota says so", func() bool {
		r.Must(r.Hub.Client.Get(t.Context(), client.ObjectKeyFromObject(limit), limit))
		return len(r.Agents()) == 3 && fmt.Sprint(limit.Status.Used.VMs) == "3" && len(limit.Status.Admitted) == 0
	})
	assert.Equal(t, 3, r.VCenter.Count(vcenter.Create)+r.OpenStack.Count("POST servers"))
	var cpus int32
	for _, member := range r.Members() {
		cpus += member.Status.Record.Size.CPUs
	}
	for _, record := range r.Records() {
		cpus += record.Status.Record.Size.CPUs
	}
	assert.EqualValues(t, cpus, limit.Status.Used.CPU.Value())

	r.Must(r.Hub.Patch(t.Context(), limit, `{"spec":{"hard":{"vms":4}}}`))
	r.Settle(4, 0)

	asKubectlPrintsIt := `{"spec":{"namespaceSelector":null,"namespaces":[" Team-A","namespace/team-b"]}}`
	err := r.Hub.Patch(t.Context(), limit, asKubectlPrintsIt)
	require.ErrorContains(t, err, "spec.namespaces[1]")
	assert.ErrorContains(t, err, "the bare name of one namespace")
	assert.NotContains(t, err.Error(), "spec.namespaces[0]")
}
