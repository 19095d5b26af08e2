package openstack

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/openstack"
	"github.com/poolforge/poolforge/test/rig"
)

func TestSparesLimitsPauseAndRollouts(t *testing.T) {
	r := newStandInRig(t)
	r.Start()
	r.ApplyOpenStack(func(p *pool) {
		p.Spec.Scaling = v1alpha1.ScalingSpec{Spares: 2, MaxSize: new(int32(3))}
		p.Spec.Rollout.Strategy = v1alpha1.RollingUpdate
	})
	r.Settle(0, 2)
	r.Must(r.Scale(t.Context(), 2))
	r.Settle(2, 1)

	r.EditOpenStack(func(p *pool) {
		p.Annotations[v1alpha1.AnnotationPaused] = "true"
		p.Spec.Template.DiskGiB = 130
	})
	r.Condition(v1alpha1.ConditionPaused, metav1.ConditionTrue, "Paused")
	assert.Equal(t, 3, r.OpenStack.Count("POST servers"))
	assert.Zero(t, r.OpenStack.Count("DELETE servers/*"))

	r.EditOpenStack(func(p *pool) { delete(p.Annotations, v1alpha1.AnnotationPaused) })
	r.Until("every root has the new size", func() bool {
		sizes := map[int]int{}
		for _, volume := range r.Inventory().Volumes {
			sizes[volume.Size]++
		}
		return sizes[130] == 3 && sizes[120] == 0
	})
	r.Settle(2, 1)
	awaitCounts(r, plain(3))
}

func TestRetainKeepsTheRootOrTheWholeServer(t *testing.T) {
	r := newStandInRig(t)
	r.Start()
	r.ApplyOpenStack(func(p *pool) { p.Spec.Template.OSVolumePolicy = v1alpha1.CleanupRetain })
	r.ScaleTo(1)
	root := r.Records()[0].Status.OSVolumeID
	r.EditOpenStack(func(p *pool) { p.Spec.Template.OSVolumePolicy = v1alpha1.CleanupDelete })
	r.ScaleTo(0)
	left := r.Inventory()
	require.Equal(t, openstack.Counts{Volumes: 1, Images: 1}, left.Counts(), "an edit reaches only later servers")
	assert.Equal(t, root, left.Volumes[0].ID)

	r.EditOpenStack(func(p *pool) { p.Spec.CleanupPolicy = v1alpha1.CleanupRetain })
	r.ScaleTo(1)
	deletePool(r)
	assert.Equal(t, openstack.Counts{Servers: 1, Volumes: 3, Ports: 1, Images: 1}, r.Inventory().Counts())
}

func TestOnlyTheAgentsTimeoutReplacesAServer(t *testing.T) {
	r := newStandInRig(t)
	r.Start()
	r.ApplyOpenStack(func(p *pool) {
		p.Spec.DiscoveryTimeoutSeconds = 60
		p.Spec.Template.InstallationDisk = "/dev/sda"
	})
	r.Must(r.Scale(t.Context(), 1))
	shown := r.Condition(v1alpha1.ConditionVMsHealthy, metav1.ConditionFalse, "AgentDiscoveryTimeout")
	assert.Contains(t, shown.Message, "the host has the system disk at /dev/vda, but spec.template.installationDisk is /dev/sda")
	assert.False(t, r.Agents()[0].Spec.Approved)
	assert.Equal(t, "WaitingForAgent", r.Records()[0].Status.Phase)
	assert.Equal(t, 1, r.OpenStack.Count("POST servers"))
	first := r.Records()[0]

	r.EditOpenStack(func(p *pool) { p.Spec.Agent.DiscoveryTimeout = "50s" })
	r.Gone(&first)
	r.EditOpenStack(func(p *pool) { p.Spec.Template.InstallationDisk = "/dev/vda" })
	r.Settle(1, 0)
	awaitCounts(r, plain(1))
}

func TestAnotherInstallationDiskSpoilsNoSpare(t *testing.T) {
	r := newStandInRig(t)
	r.Start()
	r.ApplyOpenStack(func(p *pool) { p.Spec.Scaling.Spares = 1 })
	r.Settle(0, 1)
	r.EditOpenStack(func(p *pool) { p.Spec.Template.InstallationDisk = "/dev/sda" })
	r.Ready()
	assert.Equal(t, v1alpha1.PhaseAvailable, r.Records()[0].Status.VM.Phase)
}

func TestASpareThatIsStoppedOrDeletedIsReplaced(t *testing.T) {
	r := newRig(t)
	r.Start()
	r.ApplyOpenStack(func(p *pool) { p.Spec.Scaling.Spares = 2 })
	r.Settle(0, 2)
	spares := r.Records()
	r.Must(r.OpenStack.DeleteServer(t.Context(), spares[0].Status.ServerID))
	r.Must(r.OpenStack.Act(t.Context(), spares[1].Status.ServerID, "os-stop", "SHUTOFF"))
	r.Gone(&spares[0])
	r.Gone(&spares[1])
	r.Settle(0, 2)
	awaitCounts(r, plain(2))
}

func TestARestoredRecordFindsItsServerAndNotACopy(t *testing.T) {
	r := newStandInRig(t)
	r.Start()
	r.ApplyOpenStack(nil)
	r.ScaleTo(1)
	lost := r.Records()[0]
	copied, err := r.OpenStack.CopyServer(t.Context(), lost.Status.ServerID, partName(&lost, "server"))
	r.Must(err)

	r.Worker.Kill()
	r.Must(r.Hub.Patch(t.Context(), lost.DeepCopy(), `{"metadata":{"finalizers":null}}`))
	r.Must(r.Hub.Client.Delete(t.Context(), lost.DeepCopy()))
	restored := &v1alpha1.OpenStackAgent{Spec: lost.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: lost.Namespace, Name: lost.Name, Labels: lost.Labels, Annotations: lost.Annotations, Finalizers: lost.Finalizers,
	}}
	r.Must(r.Hub.Client.Create(t.Context(), restored))
	r.Must(r.Worker.Start(t.Context()))
	awaitReason(r, restored, v1alpha1.ConditionReady, "AgentBound")
	assert.Equal(t, lost.Status.ServerID, restored.Status.ServerID)

	r.Must(r.Scale(t.Context(), 0))
	r.Gone(restored)
	left := r.Inventory()
	require.Equal(t, openstack.Counts{Servers: 1, Volumes: 1, Ports: 1, Images: 1}, left.Counts())
	assert.Equal(t, copied, left.Servers[0].ID)
}

func TestPoolsOfTwoKindsShareAName(t *testing.T) {
	if onRealCloud() {
		t.Skip("this needs no real cloud")
	}
	r := patient(rig.New(t, sandbox.ClusterOptions{}))
	r.Must(r.UseOpenStack(t.Context(), rig.StartCloud(t, openstack.Account{})))
	r.Must(r.AddNodePool(t.Context(), "cloud", nil))
	r.Start()
	r.Apply(nil)
	r.Ready()
	rival := r.ApplyOpenStack(nil)
	r.Until("the younger pool may not follow the same NodePool", func() bool {
		r.Must(r.Hub.Client.Get(t.Context(), client.ObjectKeyFromObject(rival), rival))
		return slices.ContainsFunc(rival.Status.Conditions, func(c metav1.Condition) bool { return c.Reason == "NodePoolTaken" })
	})

	r.EditOpenStack(func(p *pool) {
		p.Spec.NodePoolRef.Name = "cloud"
		p.Spec.Agent.Labels[sandbox.PoolLabel] = "cloud"
	})
	r.Must(r.Scale(t.Context(), 1))
	r.Must(r.ScaleNodePool(t.Context(), "cloud", 2))
	r.Settle(3, 0)
	assert.Len(t, r.VCenter.VMs(), 1)
	assert.Equal(t, plain(2), r.Inventory().Counts())
	ofOpenStack := slices.DeleteFunc(r.Agents(), func(agent *actors.Agent) bool {
		return agent.Labels[v1alpha1.LabelAgentPool] != r.Namespace+".workers_openstack"
	})
	assert.Len(t, ofOpenStack, 2)

	r.Must(r.ScaleNodePool(t.Context(), "cloud", 0))
	deletePool(r)
	r.Settle(1, 0)
	r.Ready()
}

func TestAHubWithoutTheOpenStackAndQuotaCRDsRunsAsBefore(t *testing.T) {
	if onRealCloud() {
		t.Skip("this needs no real cloud")
	}
	t.Parallel()
	hub, err := rig.StartHub(t.Context(), sandbox.HubOptions{NoProductCRDs: true, NoTemporal: true})
	require.NoError(t, err)
	t.Cleanup(hub.Close)
	hub.Temporal = rig.Hub.Temporal
	install := func(pattern string) {
		files, err := filepath.Glob("../../deploy/crds/" + pattern)
		require.NoError(t, err)
		dir := t.TempDir()
		for _, file := range files {
			content, err := os.ReadFile(file)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(dir, filepath.Base(file)), content, 0o600))
		}
		require.NoError(t, hub.ApplyCRDs(dir))
	}
	install("*_vsphere*")

	r := patient(rig.On(t, hub, sandbox.ClusterOptions{}))
	r.Start()
	r.Apply(nil)
	r.ScaleTo(1)
	r.ScaleTo(0)
	assert.NotContains(t, strings.ToLower(r.Worker.Logs()+r.Starter.Logs()), "openstack")

	install("*_openstack*")
	r.Until("both processes ask for a restart", func() bool { return !r.Worker.Running() && !r.Starter.Running() })
	assert.Contains(t, r.Worker.Logs(), "the hub has gained the CRDs for OpenStackAgentPools")

	r.Must(r.Starter.Start(t.Context()))
	r.Must(r.Worker.Start(t.Context()))
	r.ScaleTo(1)
	install("*_poolquotas*")
	r.Until("the worker asks for a restart", func() bool { return !r.Worker.Running() })
	assert.Contains(t, r.Worker.Logs(), "the CRD of PoolQuotas")
}
