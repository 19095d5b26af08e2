package features

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func devicesOf[T any](vm vcenter.VM) []T {
	var found []T
	for _, device := range vm.Devices {
		if wanted, ok := device.(T); ok {
			found = append(found, wanted)
		}
	}
	return found
}

func TestHardware(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	byID, err := w.VCenter.CreateTag(t.Context(), "env", "prod")
	w.Must(err)
	byName, err := w.VCenter.CreateTag(t.Context(), "billing", "prod")
	w.Must(err)
	w.Apply(func(p *pool) {
		v := &p.Spec.VSphere
		v.Folder = "teams/blue"
		v.VMTags = []string{byID, "billing/prod"}
		v.GuestID = "rhel8_64Guest"
		v.SCSIType = "lsilogic-sas"
		v.Firmware = "bios"
		v.NetworkAdapterType = "e1000e"
		v.DiskEagerlyScrub = true
		p.Spec.Template = v1alpha1.TemplateSpec{
			NumCPUs: 6, CoresPerSocket: 3, MemoryMiB: 12288, DiskGiB: 130,
			AdditionalDisks:    []v1alpha1.AdditionalDisk{{SizeGiB: 500}, {SizeGiB: 130}},
			AdditionalNetworks: []v1alpha1.AdditionalNetwork{{Network: vcenter.PortGroupA, AdapterType: "vmxnet3"}},
			ExtraConfig:        map[string]string{"stealclock.enable": "TRUE"},
		}
	})
	w.ScaleTo(2)
	for _, vm := range w.vms() {
		assert.Equal(t, "/DC0/vm/teams/blue", vm.Folder)
		assert.Equal(t, []int32{6, 3, 12288}, []int32{vm.CPUs, vm.CoresPerSocket, vm.MemoryMiB})
		assert.Equal(t, []string{"rhel8_64Guest", "bios", "TRUE"}, []string{vm.GuestID, vm.Firmware, vm.ExtraConfig["stealclock.enable"]})
		assert.True(t, vm.DiskUUIDs)
		assert.Len(t, devicesOf[*types.VirtualLsiLogicSASController](vm), 1)
		assert.Len(t, devicesOf[*types.VirtualE1000e](vm), 1)
		require.Len(t, devicesOf[*types.VirtualVmxnet3](vm), 1)
		assert.IsType(t, &types.VirtualEthernetCardDistributedVirtualPortBackingInfo{}, devicesOf[*types.VirtualVmxnet3](vm)[0].Backing)
		tags, err := w.VCenter.Tags(t.Context(), vm)
		w.Must(err)
		assert.ElementsMatch(t, []string{byID, byName}, tags)
		w.checkDisks(vm)
	}
	calls := w.VCenter.Calls()
	for call, want := range map[string]int{
		"soap CreateVM_Task": 2, "soap RecommendDatastores": 2, "soap ReconfigVM_Task": 0, "soap Login": 1, "rest POST /com/vmware/cis/session": 1,
	} {
		assert.EqualValues(t, want, calls[call], call)
	}

	disks := w.vms()[0].Disks()
	w.ScaleTo(0)
	for _, disk := range disks {
		assert.False(t, w.VCenter.HasFile(disk.File), "%s outlived its VM", disk.File)
	}
}

func (w world) checkDisks(vm vcenter.VM) {
	t, disks := w.T, vm.Disks()
	require.Equal(t, []int64{130, 500, 130}, each(disks, func(d vcenter.Disk) int64 { return d.Bytes >> 30 }))
	assert.Equal(t, "/dev/disk/by-id/wwn-0x"+strings.ToLower(strings.ReplaceAll(disks[0].UUID, "-", "")), w.agentOf(vm).Spec.InstallationDiskID)
	for _, disk := range devicesOf[*types.VirtualDisk](vm) {
		backing := disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo)
		assert.Regexp(t, `^\[(`+vcenter.PodMemberA+"|"+vcenter.PodMemberB+`)\] `, backing.FileName)
		assert.True(t, *backing.EagerlyScrub)
		assert.False(t, *backing.ThinProvisioned)
		if backing.FileName == disks[0].File {
			assert.Equal(t, []types.BaseVirtualMachineBootOptionsBootableDevice{
				&types.VirtualMachineBootOptionsBootableDiskDevice{DeviceKey: disk.Key}, &types.VirtualMachineBootOptionsBootableCdromDevice{},
			}, vm.BootOrder)
		}
	}
}

func TestCloneFromOnAPlainDatastore(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	base, err := w.VCenter.CreateVM(t.Context(), vcenter.ForeignVM{Name: "base", Folder: "templates"})
	w.Must(err)
	task, err := w.VCenter.Object(base).Reconfigure(t.Context(), types.VirtualMachineConfigSpec{ExtraConfig: []types.BaseOptionValue{
		&types.OptionValue{Key: "inherited", Value: "base"}, &types.OptionValue{Key: "overridden", Value: "base"},
		&types.OptionValue{Key: "guestinfo.hostname", Value: "base"},
	}})
	w.Must(err)
	w.Must(task.Wait(t.Context()))
	w.Must(w.VCenter.Object(base).MarkAsTemplate(t.Context()))

	w.Apply(func(p *pool) {
		v := &p.Spec.VSphere
		v.DatastoreCluster, v.Datastore, v.StoragePolicy = "", vcenter.Datastore, vcenter.StoragePolicy
		p.Spec.Template.CloneFrom, p.Spec.Template.DiskGiB = "templates/base", 150
		p.Spec.Template.ExtraConfig = map[string]string{"overridden": "pool"}
	})
	w.ScaleTo(1)
	vm := w.onlyVM()
	assert.Subset(t, vm.ExtraConfig, map[string]string{"inherited": "base", "overridden": "pool"})
	assert.NotContains(t, vm.ExtraConfig, "guestinfo.hostname")
	require.Len(t, vm.Disks(), 1)
	assert.EqualValues(t, 150<<30, vm.Disks()[0].Bytes)
	assert.Contains(t, vm.Disks()[0].File, "["+vcenter.Datastore+"]")
	assert.Len(t, vm.MACs(), 1)
	w.ScaleTo(0)
	assert.True(t, w.VCenter.HasFile(base.Disks()[0].File))
}

func twoDomains(p *pool) {
	p.Spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{
		{Name: "a"},
		{Name: "b", ResourcePool: vcenter.ResourcePoolB, Datastore: vcenter.Datastore, Network: vcenter.PortGroupB},
	}
}

func (w world) domains() []string {
	return slices.Sorted(slices.Values(each(w.vms(), func(vm vcenter.VM) string { return w.agentOf(vm).Labels[v1alpha1.LabelFailureDomain] })))
}

func TestAFullFailureDomainIsPassedOver(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Apply(func(p *pool) {
		twoDomains(p)
		p.Spec.Scaling.Spares = 2
	})
	w.Settle(0, 2)
	assert.Equal(t, []string{"a", "b"}, w.domains())
	for _, vm := range w.vms() {
		inB := w.agentOf(vm).Labels[v1alpha1.LabelFailureDomain] == "b"
		_, onPortGroup := devicesOf[*types.VirtualVmxnet3](vm)[0].Backing.(*types.VirtualEthernetCardDistributedVirtualPortBackingInfo)
		assert.Equal(t, inB, strings.HasSuffix(vm.ResourcePool, vcenter.ResourcePoolB))
		assert.Equal(t, inB, strings.Contains(vm.Disks()[0].File, vcenter.Datastore))
		assert.Equal(t, inB, onPortGroup)
	}

	wanted := []string{"a", "b"}
	for _, fault := range []vcenter.CapacityFault{vcenter.FullAtCreate, vcenter.FullAtPowerOn} {
		w.Must(w.VCenter.SetCapacityFault(t.Context(), vcenter.ResourcePoolA, fault))
		// An edit also ends a domain's rest, so the second round tries the full one again.
		w.Edit(func(p *pool) { p.Spec.Scaling.Spares++ })
		wanted = append(wanted, "b")
		w.Settle(0, len(wanted))
		assert.Equal(t, wanted, w.domains())
		w.poolWhere("the full domain rests", func(p *pool) bool { return len(p.Status.FullDomains) == 1 && p.Status.FullDomains[0].Name == "a" })
	}
	assert.Equal(t, 1, w.VCenter.Count(vcenter.Destroy), "the VM that could not start is removed")
	w.Ready()
}

// awaitRule waits until the first cluster has one soft rule that holds all VMs, or no rule.
func (w world) awaitRule(exists bool) {
	w.T.Helper()
	cluster, err := w.VCenter.Finder.ClusterComputeResource(w.T.Context(), vcenter.ClusterA)
	w.Must(err)
	w.Eventually(func() error {
		config, err := cluster.Configuration(w.T.Context())
		if err != nil || (!exists && len(config.Rule) == 0) {
			return err
		}
		if !exists || len(config.Rule) != 1 {
			return fmt.Errorf("the cluster has %d rules", len(config.Rule))
		}
		rule := config.Rule[0].(*types.ClusterAntiAffinityRuleSpec)
		vms := w.vms()
		missing := func(vm vcenter.VM) bool { return !slices.Contains(rule.Vm, vm.Ref) }
		if len(rule.Vm) != len(vms) || slices.ContainsFunc(vms, missing) || !*rule.Enabled || *rule.Mandatory {
			return fmt.Errorf("the rule is %+v", rule)
		}
		return nil
	})
}

func TestAntiAffinity(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{}, oftenSurvey)
	p := w.Apply(func(p *pool) { p.Spec.VSphere.AntiAffinity = true })
	for _, n := range []int{3, 2} {
		w.ScaleTo(n)
		w.awaitRule(true)
	}
	for _, on := range []bool{false, true} {
		w.Edit(func(p *pool) { p.Spec.VSphere.AntiAffinity = on })
		w.awaitRule(on)
	}
	// Retained VMs stay, so nothing but the pool's clean-up can remove the rule.
	w.Edit(func(p *pool) { p.Spec.CleanupPolicy = v1alpha1.CleanupRetain })
	w.remove(p)
	w.Gone(p)
	w.awaitRule(false)
}
