package vsphere_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func withEachDRS(t *testing.T, test func(*testing.T, *site)) {
	for name, level := range map[string]vcenter.DRS{"automated": vcenter.DRSAutomated, "manual": vcenter.DRSManual, "off": vcenter.DRSOff} {
		t.Run("DRS "+name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.must(s.SetDRS(t.Context(), vcenter.ClusterA, level))
			test(t, s)
		})
	}
}

func TestABurstOfTwoPoolsMakesOnlyTheVMsThatCanStart(t *testing.T) {
	withEachDRS(t, func(t *testing.T, s *site) {
		s.addCards(1, vcenter.WholeGPU)
		s.addCards(2, vcenter.WholeGPU, vcenter.WholeGPU)
		s.wantDevices(wholeCard(vcenter.WholeGPU))
		errs := make([]error, 8)
		var burst sync.WaitGroup
		for i := range errs {
			burst.Go(func() {
				vm, err := s.driver().Create(t.Context(), newVMOf(fmt.Sprint("demo/pool-", i%2)), journalThat{})
				if err == nil {
					assert.NoError(t, vm.PowerOn(t.Context()))
				}
				errs[i] = err
			})
		}
		burst.Wait()
		for _, refusal := range problem.All(errors.Join(errs...)) {
			assert.Equal(t, platform.ReasonNoCapacity, refusal.Reason, refusal.Message)
		}
		require.Len(t, s.VMs(), 3)
		for _, operation := range s.Operations() {
			assert.Empty(t, operation.Fault, operation.String())
		}
		assert.Equal(t, 3, s.Count(vcenter.PowerOn))
	})
}

func TestADeviceIsKeptForAVMFromItsPlacementUntilItIsGone(t *testing.T) {
	s := newSite(t)
	s.addCards(1, vcenter.NetworkCard)
	s.wantDevices(wholeCard(vcenter.NetworkCard))
	found, err := s.resolve()
	require.NoError(t, err)
	unsent, err := s.session.BuildSpec(t.Context(), found.Placement(""), vsphere.NewVM{Name: "unsent", InstanceUUID: "unsent"})
	require.NoError(t, err)
	s.isFull("1 of 8086:159b")
	s.session.Abandon(unsent)

	vm := s.build()
	s.isFull("kept for the stopped VMs " + vm.Name)
	s.anotherWorker().isFull("kept for the stopped VMs " + vm.Name)
	require.NoError(t, s.start(vm))
	require.NoError(t, s.start(vm), "one that runs already is no error")
	s.isFull()

	s.must(s.Destroy(t.Context(), vm))
	assert.True(t, s.started().PoweredOn)
}

func TestAVMIsTradedOnlyIfItsDevicesLetANewOneStart(t *testing.T) {
	s := newSite(t)
	s.spec.Template.NumCPUs, s.spec.Template.MemoryMiB, s.spec.Template.DiskGiB = platform.MinimumCPUs, platform.MinimumMemoryMiB, platform.MinimumDiskGiB
	s.addCards(1, vcenter.NetworkCard, vcenter.WholeGPU)
	plain := s.started()
	s.wantDevices(wholeCard(vcenter.NetworkCard))
	withCard := s.started()
	s.wantDevices(wholeCard(vcenter.WholeGPU))
	withGPU := s.started()
	trade := func(vm vcenter.VM, forDevices bool) error {
		return s.driver().CheckTemplate(t.Context(), platform.Trade{InstanceUUID: vm.InstanceUUID, ForDevices: forDevices})
	}

	for _, forDevices := range []bool{true, false} {
		require.NoError(t, trade(withGPU, forDevices))
		assertProblem(t, trade(plain, forDevices), platform.ReasonNoCapacity, "even without the old one")
		assertProblem(t, trade(withCard, forDevices), platform.ReasonNoCapacity, "even without the old one")
	}

	s.must(s.Destroy(t.Context(), withGPU))
	require.NoError(t, trade(plain, false))
	assertProblem(t, trade(plain, true), platform.ReasonNoCapacity, "something else keeps it")
}

func TestACreateThatFailsKeepsNoDevice(t *testing.T) {
	s := newSite(t)
	s.addCards(1, vcenter.NetworkCard)
	s.wantDevices(wholeCard(vcenter.NetworkCard))
	givenUp := errors.New("the VM is no longer wanted")
	_, err := s.driver().Create(t.Context(), newVMOf("demo/workers"), journalThat{err: givenUp})
	require.ErrorIs(t, err, givenUp)

	s.must(s.SetCapacityFault(t.Context(), vcenter.ResourcePoolA, vcenter.FullAtCreate))
	s.isFull("InsufficientResourcesFault")
	s.must(s.SetCapacityFault(t.Context(), vcenter.ResourcePoolA, vcenter.HasCapacity))
	assert.True(t, s.started().PoweredOn)
}

func TestOthersVMsHoldADeviceOnlyWhileTheyRun(t *testing.T) {
	for name, backing := range map[string]types.BaseVirtualDeviceBackingInfo{
		"dynamic": dynamicBacking(vcenter.NetworkCard),
		"fixed":   &types.VirtualPCIPassthroughDeviceBackingInfo{Id: "0000:a0:00.0"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.addCards(1, vcenter.NetworkCard)
			s.wantDevices(wholeCard(vcenter.NetworkCard))
			foreign := s.foreignWith(backing)
			s.must(s.PowerOn(t.Context(), foreign))
			s.isFull()
			s.must(s.PowerOff(t.Context(), foreign))
			assert.True(t, s.started().PoweredOn)
		})
	}
}

func TestVGPUsShareACardByMemoryAndSize(t *testing.T) {
	s := newSite(t)
	s.addCards(0, vcenter.SharedGPU, vcenter.SharedGPU)
	s.must(s.PowerOn(t.Context(), s.foreignWith(vgpuBacking("grid_t4-4q"))))

	s.wantDevices(vgpu("grid_t4-8q"))
	s.started()
	s.started()
	s.isFull("1 of vGPU grid_t4-8q")

	s.wantDevices(vgpu("grid_t4-4q"))
	waiting := []vcenter.VM{s.build(), s.build(), s.build()}
	s.isFull("1 of vGPU grid_t4-4q")
	for _, vm := range waiting {
		assert.NoError(t, s.start(vm))
	}
}

func TestAGPUThatRunsAHiddenVMIsNotFree(t *testing.T) {
	s := newSite(t)
	s.addCards(0, vcenter.SharedGPU)
	s.wantDevices(vgpu("grid_t4-4q"))
	gpu := &stored[*simulator.HostSystem](s, s.hostAt(0)).Config.GraphicsInfo[0]
	gpu.Vm = []types.ManagedObjectReference{{Type: "VirtualMachine", Value: "vm-hidden"}}
	s.isFull("1 of vGPU grid_t4-4q")
}

func TestAWholeGPUThatRunsAHiddenVMIsNotFree(t *testing.T) {
	s := newSite(t)
	s.addCards(0, vcenter.WholeGPU)
	s.wantDevices(wholeCard(vcenter.WholeGPU))
	config := stored[*simulator.HostSystem](s, s.hostAt(0)).Config
	config.GraphicsInfo = []types.HostGraphicsInfo{{
		PciId:        config.PciPassthruInfo[0].GetHostPciPassthruInfo().Id,
		GraphicsType: string(types.HostGraphicsInfoGraphicsTypeDirect),
		Vm:           []types.ManagedObjectReference{{Type: "VirtualMachine", Value: "vm-hidden"}},
	}}
	s.isFull("1 of ")
}

func TestAHostThatGivesNoDetailsOfItsProfilesStopsNoVM(t *testing.T) {
	s := newSite(t)
	s.addCards(0, vcenter.SharedGPU)
	s.Refuse("QueryConfigTarget", &types.HostNotReachable{})
	s.wantDevices(vgpu("grid_t4-8q"))
	s.started()
	s.started()
	s.isFull("1 of vGPU grid_t4-8q")
}

func TestAGPUThatMixesSizesIsFilled(t *testing.T) {
	s := newSite(t)
	mixing := vcenter.SharedGPU
	mixing.MixesSizes = true
	// The other model's larger profile must not count as the first one's size.
	s.addCards(0, mixing, vcenter.Card{VendorID: 0x10de, DeviceID: 0x26b9, MemoryGiB: 48, Profiles: map[string]int64{"NVIDIA_L40S-48Q": 48}})
	for _, profile := range []string{"grid_t4-4q", "grid_t4-8q", "grid_t4-4q"} {
		s.wantDevices(vgpu(profile))
		s.started()
	}
	s.isFull()
	s.wantDevices(vgpu("nvidia_l40s-48q"))
	assert.Equal(t, []types.BaseVirtualDeviceBackingInfo{vgpuBacking("NVIDIA_L40S-48Q")}, backingsOf(s.started()))
}

func TestAVMWhoseDeviceWasTakenStartsElsewhereOrWaits(t *testing.T) {
	withEachDRS(t, func(t *testing.T, s *site) {
		for _, c := range []struct {
			card   vcenter.Card
			device v1alpha1.PCIDevice
			theirs types.BaseVirtualDeviceBackingInfo
		}{
			{vcenter.NetworkCard, wholeCard(vcenter.NetworkCard), dynamicBacking(vcenter.NetworkCard)},
			{vcenter.SharedGPU, vgpu("grid_t4-16q"), vgpuBacking("grid_t4-4q")},
		} {
			s.addCards(0, c.card)
			s.wantDevices(c.device)
			vm := s.build()
			quicker := s.foreignWith(c.theirs)
			s.must(s.PowerOn(t.Context(), quicker))
			assertProblem(t, s.start(vm), platform.ReasonNoCapacity, "no host has the PCI devices free")

			s.addCards(2, c.card)
			require.NoError(t, s.anotherWorker().start(vm))
			assert.Equal(t, s.hostAt(2), s.now(vm).Host)
			s.isFull()
		}
	})
}

func TestARefusalThatNoDeviceExplainsIsReportedAsItIs(t *testing.T) {
	s := newSite(t)
	s.addCards(0, vcenter.WholeGPU)
	s.addCards(1, vcenter.WholeGPU)
	s.wantDevices(wholeCard(vcenter.WholeGPU))
	s.spec.Template.ExtraConfig = map[string]string{use64BitMMIO: "FALSE"}
	vm := s.build()
	assertProblem(t, s.start(vm), "VCenterError", "GenericVmConfigFault")
	assert.Equal(t, vm.Host, s.now(vm).Host)
}

func TestADeviceOnAHostThatIsDownIsAnOutage(t *testing.T) {
	s := newSite(t)
	s.addCards(1, vcenter.WholeGPU)
	s.AddCards(s.Hosts(vcenter.ClusterB)[0], vcenter.WholeGPU)
	s.wantDevices(wholeCard(vcenter.WholeGPU))
	for _, state := range []vcenter.HostState{vcenter.HostInMaintenance, vcenter.HostDisconnected} {
		s.SetHostState(s.hostAt(1), state)
		s.spec.VSphere.FailureDomains = nil
		s.refuses("NoUsableHost", "1 of 10de:20b5")
		s.spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{{Name: "a"}, {Name: "b", ResourcePool: vcenter.ResourcePoolB}}
		s.isFull("no usable host")
	}
}

func TestTheDatastoreIsOneThatTheDevicesHostReaches(t *testing.T) {
	s := newSite(t)
	s.addCards(1, vcenter.NetworkCard)
	s.addCards(2, vcenter.NetworkCard)
	s.wantDevices(wholeCard(vcenter.NetworkCard))
	for _, index := range []int{1, 2} {
		host := stored[*simulator.HostSystem](s, s.hostAt(index))
		member := []string{vcenter.PodMemberA, vcenter.PodMemberB}[index-1]
		host.Datastore = []types.ManagedObjectReference{s.datastore(vcenter.ISODatastore).Self, s.datastore(member).Self}
	}
	datastores := map[types.ManagedObjectReference]string{}
	for range 2 {
		vm := s.started()
		datastores[vm.Host] = vm.Directory
	}
	assert.Contains(t, datastores[s.hostAt(1)], vcenter.PodMemberA)
	assert.Contains(t, datastores[s.hostAt(2)], vcenter.PodMemberB)
}
