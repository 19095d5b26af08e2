package reliability

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi/vim25/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func TestBrokenVMsAreReportedWhileInUseAndThenReleasedOrHeld(t *testing.T) {
	s := newSite(t, fastSurveys)
	ctx := t.Context()
	s.Apply(nil)
	s.ScaleTo(4)
	vms := s.VCenter.VMs()
	suspended := vms[0]
	halted := vms[1]
	orphaned := vms[2]
	inaccessible := vms[3]
	volume, err := s.VCenter.AttachVolume(ctx, suspended)
	s.Must(err)
	s.Must(s.VCenter.Suspend(ctx, suspended))
	s.VCenter.FillDatastore(halted)
	s.Must(s.VCenter.SetConnectionState(ctx, orphaned, types.VirtualMachineConnectionStateOrphaned))
	s.Must(s.VCenter.SetConnectionState(ctx, inaccessible, types.VirtualMachineConnectionStateInaccessible))

	before := s.VCenter.Calls()
	s.reports(suspended, v1alpha1.ConditionReady, "VMSuspended")
	s.reports(halted, v1alpha1.ConditionReady, "VMAwaitsAnswer")
	s.reports(orphaned, v1alpha1.ConditionReady, "VMOrphaned")
	s.reports(inaccessible, v1alpha1.ConditionReady, "VMInaccessible")
	s.looked()
	for call := range s.VCenter.Calls().Since(before) {
		assert.Regexp(t, `^(soap Retrieve|soap WaitForUpdates|datastore HEAD)`, call, "a VM that serves a Machine is only reported")
	}

	s.scale(0)
	s.destroyed(suspended)
	s.destroyed(halted)
	s.destroyed(orphaned)
	assert.True(t, s.VCenter.HasFile(volume))
	s.Until("an Event names the orphan's files", func() bool {
		events, err := s.Events(ctx)
		return err == nil && slices.ContainsFunc(events, func(e corev1.Event) bool {
			return e.Reason == "FilesLeftBehind" && strings.Contains(e.Message, orphaned.Directory)
		})
	})
	held := s.reports(inaccessible, v1alpha1.ConditionReleasing, "VMInaccessible")
	assert.Contains(t, meta.FindStatusCondition(held.Status.Conditions, v1alpha1.ConditionReleasing).Message, inaccessible.Directory)
	s.Until("no Machine waits for the held VM", func() bool { return len(s.Machines()) == 0 })
	require.Len(t, s.VCenter.VMs(), 1)

	s.Must(s.VCenter.SetConnectionState(ctx, inaccessible, types.VirtualMachineConnectionStateConnected))
	s.Settle(0, 0)
}

func TestPoolOnVSANWithoutDRS(t *testing.T) {
	s := newSite(t, fastSurveys)
	ctx := t.Context()
	s.Must(s.VCenter.EnableVSAN(ctx, vcenter.ClusterA))
	s.Must(s.VCenter.SetDRS(ctx, vcenter.ClusterA, vcenter.DRSOff))
	hosts := s.VCenter.Hosts(vcenter.ClusterA)
	s.VCenter.SetHostState(hosts[0], vcenter.HostInMaintenance)
	p := s.Apply(func(p *pool) {
		v := &p.Spec.VSphere
		v.ResourcePool = "/DC0/host/" + vcenter.ClusterA + "//Resources"
		v.DatastoreCluster = ""
		v.Datastore = vcenter.VSANDatastore
		v.ISODatastore = vcenter.VSANDatastore
		v.AntiAffinity = true
		p.Spec.ISO.EjectAfterInstall = true
	})
	s.ScaleTo(4)
	perHost := map[types.ManagedObjectReference]int{}
	for _, vm := range s.VCenter.VMs() {
		perHost[vm.Host]++
		s.reports(vm, v1alpha1.ConditionISOEjected, "Ejected")
	}
	assert.Equal(t, map[types.ManagedObjectReference]int{hosts[1]: 2, hosts[2]: 2}, perHost)
	s.Until("the pool says that its VMs share hosts", func() bool {
		shared := meta.FindStatusCondition(s.Current().Status.Conditions, v1alpha1.ConditionHostsShared)
		return shared != nil && shared.Status == metav1.ConditionTrue && strings.Contains(shared.Message, "4 VMs on the 2 active hosts")
	})
	s.Ready()

	s.ScaleTo(0)
	s.Until("the pool no longer says so", func() bool {
		return meta.FindStatusCondition(s.Current().Status.Conditions, v1alpha1.ConditionHostsShared) == nil
	})
	assert.NotEmpty(t, s.files("["+vcenter.VSANDatastore+"] "))
	s.remove(p)
	s.Gone(p)
	assert.Empty(t, s.files("["+vcenter.VSANDatastore+"] "))
	assert.Empty(t, s.VCenter.Denied())
}
