package vsphere_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

type moRef = types.ManagedObjectReference

// burst creates VMs from one reading of the inventory.
func (s *site) burst(count int) []vcenter.VM {
	found, err := s.resolve()
	s.must(err)
	s.must(s.upload(isoOf(found)))
	var vms []vcenter.VM
	for range count {
		vm, err := s.create(found)
		s.must(err)
		vms = append(vms, vm)
	}
	return vms
}

func tally[K comparable](vms []vcenter.VM, key func(vcenter.VM) K) map[K]int {
	counts := map[K]int{}
	for _, vm := range vms {
		counts[key(vm)]++
	}
	return counts
}

func hostOf(vm vcenter.VM) moRef { return vm.Host }

func (s *site) takeFrom(host, ref moRef) {
	h := stored[*simulator.HostSystem](s, host)
	h.Datastore = slices.DeleteFunc(slices.Clone(h.Datastore), func(r moRef) bool { return r == ref })
	h.Network = slices.DeleteFunc(slices.Clone(h.Network), func(r moRef) bool { return r == ref })
}

func TestWithoutAutomatedDRSAHostIsChosen(t *testing.T) {
	for name, level := range map[string]vcenter.DRS{"off": vcenter.DRSOff, "manual": vcenter.DRSManual} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.must(s.SetDRS(t.Context(), vcenter.ClusterA, level))
			hosts := s.Hosts(vcenter.ClusterA)
			assert.Equal(t, map[moRef]int{hosts[0]: 2, hosts[1]: 2, hosts[2]: 2}, tally(s.burst(6), hostOf))

			s.SetHostState(hosts[0], vcenter.HostInMaintenance)
			s.SetHostState(hosts[1], vcenter.HostDisconnected)
			for range 2 {
				assert.Equal(t, hosts[2], s.running().Host)
			}
			s.SetHostState(hosts[2], vcenter.HostInMaintenance)
			s.refuses("NoUsableHost", "is in maintenance", "is disconnected")
		})
	}
}

func TestTheChosenHostHasAllThatTheVMNeeds(t *testing.T) {
	s := newSite(t)
	s.must(s.SetDRS(t.Context(), vcenter.ClusterA, vcenter.DRSOff))
	hosts := s.Hosts(vcenter.ClusterA)
	s.takeFrom(hosts[0], s.datastore(vcenter.ISODatastore).Self)
	s.takeFrom(hosts[1], s.ref("/DC0/network/"+vcenter.Network))
	s.takeFrom(hosts[2], s.datastore(vcenter.PodMemberA).Self)
	for _, vm := range s.burst(3) {
		assert.Equal(t, hosts[2], vm.Host)
		assert.Contains(t, vm.Directory, vcenter.PodMemberB)
	}
}

func TestPowerOnLeavesAHostThatWentIntoMaintenance(t *testing.T) {
	s := newSite(t)
	s.must(s.SetDRS(t.Context(), vcenter.ClusterA, vcenter.DRSOff))
	vm := s.build()
	s.SetHostState(vm.Host, vcenter.HostInMaintenance)
	require.NoError(t, s.session.PowerOn(t.Context(), vm.Ref.Value))
	assert.True(t, s.now(vm).PoweredOn)
	assert.NotEqual(t, vm.Host, s.now(vm).Host)
}

func TestAClusterInMaintenanceIsAnOutageOfItsDomain(t *testing.T) {
	s := newSite(t)
	s.spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{{Name: "a"}, {Name: "b", ResourcePool: vcenter.ResourcePoolB}}
	earlier, err := s.resolve()
	require.NoError(t, err)
	for _, host := range s.Hosts(vcenter.ClusterA) {
		s.SetHostState(host, vcenter.HostInMaintenance)
	}
	_, err = s.create(earlier)
	assertProblem(t, err, platform.ReasonNoCapacity, "NoActiveHostInCluster")
	_, err = s.tryBuild()
	assertProblem(t, err, platform.ReasonNoCapacity, "is in maintenance")
	assert.Empty(t, s.VMs())
}

func TestABurstSpreadsOverADatastoreCluster(t *testing.T) {
	datastoreOf := func(vm vcenter.VM) string { return vm.Directory[1 : 1+len(vcenter.PodMemberA)] }
	for _, drs := range []bool{true, false} {
		s := newSite(t)
		s.must(s.SetStorageDRS(t.Context(), drs))
		assert.Equal(t, map[string]int{vcenter.PodMemberA: 4, vcenter.PodMemberB: 4}, tally(s.burst(8), datastoreOf))
	}

	// Thick disks take their space at once, which the inventory does not show yet.
	s := newSite(t)
	s.spec.VSphere.DiskEagerlyScrub = true
	s.datastore(vcenter.PodMemberA).Summary.FreeSpace = 300 << 30
	s.datastore(vcenter.PodMemberB).Summary.FreeSpace = 150 << 30
	found, err := s.resolve()
	require.NoError(t, err)
	for range 3 {
		_, err := s.create(found)
		require.NoError(t, err)
	}
	assert.Equal(t, map[string]int{vcenter.PodMemberA: 2, vcenter.PodMemberB: 1}, tally(s.VMs(), datastoreOf))
	_, err = s.create(found)
	assertProblem(t, err, platform.ReasonNoCapacity)
}

func TestARefusedCreateKeepsTheCaches(t *testing.T) {
	s := newSite(t)
	for _, feature := range []vsphere.Feature{vsphere.ForTags, vsphere.ForStoragePolicy, vsphere.ForTPM} {
		s.useFeature(feature)
	}
	s.build()
	s.must(s.SetCapacityFault(t.Context(), vcenter.ResourcePoolA, vcenter.FullAtCreate))
	_, err := s.tryBuild()
	assertProblem(t, err, platform.ReasonNoCapacity)

	inv, err := s.session.Inventory(t.Context(), 0)
	require.NoError(t, err)
	before := s.Calls()
	_, err = s.session.Resolve(t.Context(), inv, &s.spec)
	require.NoError(t, err)
	assert.Empty(t, s.Calls().Since(before))
}

func (s *site) keepApart(vms []vcenter.VM) error {
	inv, err := s.session.Inventory(s.t.Context(), 0)
	s.must(err)
	cluster, _ := inv.ClusterOf(inv.VMs[0])
	var ids []string
	for _, vm := range vms {
		ids = append(ids, vm.Ref.Value)
	}
	return s.session.SetAntiAffinity(s.t.Context(), cluster, vsphere.RuleOwner{Hub: "east", Pool: "demo.workers"}, ids)
}

func (s *site) rules() map[string][]moRef {
	rules := map[string][]moRef{}
	cluster := stored[*simulator.ClusterComputeResource](s, s.ref("/DC0/host/"+vcenter.ClusterA))
	for _, rule := range cluster.ConfigurationEx.(*types.ClusterConfigInfoEx).Rule {
		rules[rule.GetClusterRuleInfo().Name] = rule.(*types.ClusterAntiAffinityRuleSpec).Vm
	}
	return rules
}

func TestMoreVMsThanHostsAreKeptApartInGroups(t *testing.T) {
	const apart = "poolforge-east-demo.workers"
	s := newSite(t)
	vms := s.burst(8)
	require.NoError(t, s.keepApart(vms))
	for _, vm := range vms {
		require.NoError(t, s.session.PowerOn(t.Context(), vm.Ref.Value))
	}
	first := s.rules()
	assert.Equal(t, []int{3, 3, 2}, []int{len(first[apart]), len(first[apart+" (2)"]), len(first[apart+" (3)"])})

	// Two leave the first group, so the last is dissolved into it, and the second stays as it is.
	rest := slices.DeleteFunc(slices.Clone(vms), func(vm vcenter.VM) bool { return slices.Contains(first[apart][:2], vm.Ref) })
	require.NoError(t, s.keepApart(rest))
	assert.Len(t, s.rules(), 2)
	assert.Equal(t, first[apart+" (2)"], s.rules()[apart+" (2)"])
	assert.ElementsMatch(t, slices.Concat(first[apart][2:], first[apart+" (3)"]), s.rules()[apart])

	s.SetHostState(s.Hosts(vcenter.ClusterA)[2], vcenter.HostDisconnected)
	require.NoError(t, s.keepApart(rest))
	assert.Len(t, s.rules(), 3)
	require.NoError(t, s.keepApart(nil))
	assert.Empty(t, s.rules())
}
