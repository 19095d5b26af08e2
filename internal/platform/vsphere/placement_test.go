package vsphere_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func portGroupOf(t *testing.T, vm vcenter.VM) string {
	t.Helper()
	cards := vm.Devices.SelectByType(&types.VirtualEthernetCard{})
	require.Len(t, cards, 1)
	return cards[0].GetVirtualDevice().Backing.(*types.VirtualEthernetCardDistributedVirtualPortBackingInfo).Port.PortgroupKey
}

func TestNetworkNamesAreLiteral(t *testing.T) {
	s := newSite(t)
	group := stored[*simulator.DistributedVirtualPortgroup](s, s.ref("/DC0/network/"+vcenter.PortGroupA))
	for _, c := range []struct{ stored, typed string }{
		{"net-192.0.2.0%2f24", "net-192.0.2.0/24"},
		{"net-192.0.2.0%2f24", "net-192.0.2.0%2f24"},
		{"net-192.0.2.0%2f24", "/DC0/network/net-192.0.2.0/24"},
		{"net-192.0.2.0/24", "net-192.0.2.0/24"},
		{"DC0_*", "DC0_*"},
		{"[prod] a?b", "[prod] a?b"},
		{"100%25 a%5cb", `100% a\b`},
		{"Süd", "Su\u0308d"},
		{"apps", " apps\n"},
		{"apps ", "apps "},
		{"apps", "network/apps"},
		{"apps", group.Self.Value},
		{"apps", group.Self.String()},
	} {
		group.Name, s.spec.VSphere.Network = c.stored, c.typed
		assert.Equal(t, group.Key, portGroupOf(t, s.build()), c)
	}
	s.spec.VSphere.Network = "app*"
	s.refuses("NetworkNotFound", "spec.vsphere.network", `nearest: ["apps"`)
}

func TestAmbiguousNetwork(t *testing.T) {
	s := newSite(t)
	a := stored[*simulator.DistributedVirtualPortgroup](s, s.ref("/DC0/network/"+vcenter.PortGroupA))
	b := stored[*simulator.DistributedVirtualPortgroup](s, s.ref("/DC0/network/"+vcenter.PortGroupB))
	a.Name, b.Name, s.spec.VSphere.Network = "apps", "apps", "apps"
	s.refuses("NetworkAmbiguous", "spec.vsphere.network", a.Self.Value, b.Self.Value)

	s.hide(vcenter.ClusterA, a.Self)
	assert.Equal(t, b.Key, portGroupOf(t, s.build()))
	s.spec.VSphere.Network = a.Self.Value
	s.refuses("NetworkUnreachable", "spec.vsphere.network", vcenter.ClusterA)
}

func TestOddDatacenterAndClusterNames(t *testing.T) {
	s := newSite(t)
	dc, cluster := stored[mo.Entity](s, s.ref("/DC0")).Entity(), stored[mo.Entity](s, s.ref("/DC0/host/DC0_C0")).Entity()
	for _, c := range []struct{ stored, typed string }{{"Süd", "Süd"}, {"R & D", "R & D"}, {"a+b #1?", "a+b #1?"}, {"a%2fb", "a/b"}} {
		dc.Name, cluster.Name = c.stored, c.stored
		s.spec.VSphere.Datacenter, s.spec.VSphere.ResourcePool, s.spec.VSphere.Folder = c.typed, c.typed+"/Resources", "/"+c.typed+"/vm/demo"
		vm := s.build()
		assert.Equal(t, "/"+c.stored+"/vm/demo", vm.Folder)
		assert.Equal(t, "/"+c.stored+"/host/"+c.stored+"/Resources", vm.ResourcePool)
	}
}

func TestResourcePoolNames(t *testing.T) {
	s := newSite(t)
	for _, typed := range []string{
		vcenter.ClusterB, vcenter.ResourcePoolB + "/", "/DC0/host/" + vcenter.ResourcePoolB, s.ref("/DC0/host/" + vcenter.ResourcePoolB).Value,
		"/DC0/host/DC0_C1//Resources", "//DC0/host/DC0_C1//Resources//", "./host/DC0_C1/./Resources",
	} {
		s.spec.VSphere.ResourcePool = typed
		assert.Equal(t, "/DC0/host/"+vcenter.ResourcePoolB, s.build().ResourcePool, typed)
	}
	s.spec.VSphere.ResourcePool = "Resources"
	s.refuses("ResourcePoolAmbiguous", vcenter.ResourcePoolA, vcenter.ResourcePoolB)
}

func TestVAppIsRefused(t *testing.T) {
	s := newSite(t)
	root := object.NewResourcePool(s.Admin.Client, s.ref("/DC0/host/"+vcenter.ResourcePoolA))
	_, err := root.CreateVApp(t.Context(), "shop", types.DefaultResourceConfigSpec(), simulator.NewVAppConfigSpec(), nil)
	require.NoError(t, err)
	s.spec.VSphere.ResourcePool = vcenter.ResourcePoolA + "/shop"
	s.refuses("ResourcePoolIsVApp", "spec.vsphere.resourcePool", "vApp")
}

func TestFolders(t *testing.T) {
	s := newSite(t)
	nested, err := s.EnsureFolder(t.Context(), "other/vm")
	require.NoError(t, err)
	stored[mo.Entity](s, nested.Reference()).Entity().Name = "x%2fy"
	_, err = s.EnsureFolder(t.Context(), "other/vm")
	require.NoError(t, err)
	for _, c := range [][2]string{
		{"", "/DC0/vm/demo"}, {"vm", "/DC0/vm/vm"}, {"vm", "/DC0/vm/vm"}, {"other/vm/", "/DC0/vm/other/vm"}, {"/DC0/vm", "/DC0/vm"},
		{"other/x/y", "/DC0/vm/other/x%2fy"}, {nested.Reference().Value, "/DC0/vm/other/x%2fy"}, {"new/[a]*/Süd", "/DC0/vm/new/[a]*/Süd"},
		{"/DC0//vm//demo/", "/DC0/vm/demo"},
	} {
		s.spec.VSphere.Folder = c[0]
		assert.Equal(t, c[1], s.build().Folder, c[0])
	}
	for _, typed := range []string{"/DC1/vm/demo", "a/../b"} {
		s.spec.VSphere.Folder = typed
		s.refuses("InvalidFolder", "spec.vsphere.folder")
	}
}

func TestNestedDatastores(t *testing.T) {
	s := newSite(t)
	tier, err := object.NewFolder(s.Admin.Client, s.ref("/DC0/datastore")).CreateFolder(t.Context(), "tier1")
	require.NoError(t, err)
	task, err := tier.MoveInto(t.Context(), []types.ManagedObjectReference{s.datastore(vcenter.Datastore).Self})
	require.NoError(t, err)
	require.NoError(t, task.Wait(t.Context()))

	s.AllowISOsOn(vcenter.Datastore, vcenter.PodMemberA, vcenter.PodMemberB)
	v := &s.spec.VSphere
	v.DatastoreCluster = ""
	for typed, name := range map[string]string{
		"tier1/" + vcenter.Datastore: vcenter.Datastore, vcenter.Datastore: vcenter.Datastore,
		vcenter.DatastoreCluster + "/" + vcenter.PodMemberB: vcenter.PodMemberB, s.datastore(vcenter.PodMemberA).Self.Value: vcenter.PodMemberA,
	} {
		v.Datastore, v.ISODatastore = typed, typed
		vm := s.build()
		assert.Equal(t, "["+name+"] cache/boot.iso", vm.ISO)
		assert.Contains(t, vm.Disks()[0].File, "["+name+"] ")
	}
	v.Datastore = vcenter.DatastoreCluster
	s.refuses("DatastoreNotFound", "spec.vsphere.datastore", "is a datastore cluster")
	v.Datastore, v.DatastoreCluster = "", vcenter.Datastore
	s.refuses("DatastoreClusterNotFound", "spec.vsphere.datastoreCluster", "is a datastore")
}

func TestDatastoreClusterMembers(t *testing.T) {
	s := newSite(t)
	a, b := s.datastore(vcenter.PodMemberA), s.datastore(vcenter.PodMemberB)
	b.Summary.FreeSpace *= 2
	require.NoError(t, s.SetStorageDRS(t.Context(), false))
	assert.Contains(t, s.build().Disks()[0].File, vcenter.PodMemberB, "without Storage DRS the emptiest is taken")

	s.hide(vcenter.ClusterA, b.Self)
	for _, drs := range []bool{false, true} {
		require.NoError(t, s.SetStorageDRS(t.Context(), drs))
		assert.Contains(t, s.build().Disks()[0].File, vcenter.PodMemberA)
	}

	a.Summary.FreeSpace = 1 << 30
	found, err := s.resolve()
	require.NoError(t, err)
	_, err = s.session.BuildSpec(t.Context(), found.Placement(""), vsphere.NewVM{Name: "full"})
	assert.True(t, problem.Is(err, platform.ReasonNoCapacity), err)

	a.Summary.MaintenanceMode = "inMaintenance"
	s.refuses("NoUsableDatastore", vcenter.PodMemberA+" is in maintenance", "no host of DC0_C0 reaches "+vcenter.PodMemberB)
	s.spec.VSphere.ISODatastore = vcenter.PodMemberB
	s.refuses("DatastoreUnreachable", "spec.vsphere.isoDatastore: no host")
}

func TestOutageOfOneFailureDomain(t *testing.T) {
	s := newSite(t)
	s.spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{{Name: "up", Datastore: vcenter.PodMemberA}, {Name: "down", Datastore: vcenter.Datastore}}
	s.datastore(vcenter.Datastore).Summary.Accessible = false
	assert.Contains(t, s.build().Disks()[0].File, vcenter.PodMemberA)
	found, err := s.resolve()
	require.NoError(t, err)
	_, err = s.session.BuildSpec(t.Context(), found.Placement("down"), vsphere.NewVM{Name: "down"})
	assert.True(t, problem.Is(err, platform.ReasonNoCapacity), err)

	s.datastore(vcenter.PodMemberA).Summary.Accessible = false
	s.refuses("NoUsableDatastore", "failureDomains[0].datastore", "failureDomains[1].datastore", "is inaccessible")
}

// The simulator keeps neither a storage policy nor these options, so the request itself is judged.
func TestPolicyAndTemplateAreInTheCreateCall(t *testing.T) {
	s := newSite(t)
	base, err := s.CreateVM(t.Context(), vcenter.ForeignVM{Name: "base"})
	require.NoError(t, err)
	template := stored[*simulator.VirtualMachine](s, base.Ref).Config
	template.Version, template.NestedHVEnabled = "vmx-19", new(true)
	template.BootOptions = &types.VirtualMachineBootOptions{EfiSecureBootEnabled: new(true)}
	template.Hardware.Device = append(template.Hardware.Device, &types.VirtualTPM{
		VirtualDevice: types.VirtualDevice{Key: 11000}, EndorsementKeyCertificate: [][]byte{{1}},
	})
	s.spec.Template.CloneFrom, s.spec.VSphere.StoragePolicy = "base", vcenter.StoragePolicy
	s.spec.Template.AdditionalDisks = []v1alpha1.AdditionalDisk{{SizeGiB: 1}}
	found, err := s.resolve()
	require.NoError(t, err)
	createSpec, err := s.session.BuildSpec(t.Context(), found.Placement(""), vsphere.NewVM{Name: "copy"})
	require.NoError(t, err)

	config := createSpec.Config()
	assert.Equal(t, "vmx-19", config.Version)
	assert.Equal(t, []*bool{new(true), new(true)}, []*bool{config.NestedHVEnabled, config.BootOptions.EfiSecureBootEnabled})
	require.Len(t, config.VmProfile, 1)
	disks, tpms := 0, 0
	for _, change := range config.DeviceChange {
		spec := change.GetVirtualDeviceConfigSpec()
		switch device := spec.Device.(type) {
		case *types.VirtualDisk:
			disks++
			assert.Equal(t, config.VmProfile, spec.Profile)
		case *types.VirtualTPM:
			tpms++
			assert.Empty(t, device.EndorsementKeyCertificate, "each VM gets its own key")
		}
	}
	assert.Equal(t, []int{2, 1}, []int{disks, tpms})
}

func TestTags(t *testing.T) {
	s := newSite(t)
	create := func(category, name string) string {
		id, err := s.CreateTag(t.Context(), category, name)
		require.NoError(t, err)
		return id
	}
	env, billing, unique := create("env", "prod"), create("billing", "prod"), create("env", "a/b")
	s.spec.VSphere.VMTags = []string{"prod"}
	s.refuses("TagAmbiguous", "spec.vsphere.vmTags[0]", env, billing)
	s.spec.VSphere.VMTags = []string{env, "urn:vmomi:InventoryServiceTag:none:GLOBAL"}
	s.refuses("TagNotFound", "spec.vsphere.vmTags[1]")

	s.spec.VSphere.VMTags = []string{env, "billing/prod", "env:prod", " a/b "}
	vm := s.build()
	require.NoError(t, s.session.Tag(t.Context(), vm.Ref.Value, s.spec.VSphere.VMTags))
	attached, err := s.Tags(t.Context(), vm)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{env, billing, unique}, attached)

	admin, err := s.AdminREST(t.Context())
	require.NoError(t, err)

	// A tag that was deleted and made again has a new ID, which the next attempt finds.
	require.NoError(t, tags.NewManager(admin).DeleteTag(t.Context(), &tags.Tag{ID: unique}))
	again := create("env", "a/b")
	require.Error(t, s.session.Tag(t.Context(), vm.Ref.Value, []string{"a/b"}))
	require.NoError(t, s.session.Tag(t.Context(), vm.Ref.Value, []string{"a/b"}))
	attached, err = s.Tags(t.Context(), vm)
	require.NoError(t, err)
	assert.Contains(t, attached, again)
}

func TestEveryProblemIsNamedAtOnce(t *testing.T) {
	s := newSite(t)
	s.spec.VSphere.StoragePolicy, s.spec.Template.CloneFrom = "gold", "base"
	s.spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{{Name: "a"}, {Name: "b", ResourcePool: "none"}}
	s.spec.Template.AdditionalNetworks = []v1alpha1.AdditionalNetwork{{Network: "none", AdapterType: "token-ring"}}
	s.refuses("InvalidHardware", "spec.vsphere.storagePolicy", "spec.template.cloneFrom", "spec.vsphere.failureDomains[1].resourcePool",
		"spec.template.additionalNetworks[0].network", "spec.template.additionalNetworks[0].adapterType")
}

func TestTheMostDisksFitOneController(t *testing.T) {
	s := newSite(t)
	for i := range int32(14) {
		s.spec.Template.AdditionalDisks = append(s.spec.Template.AdditionalDisks, v1alpha1.AdditionalDisk{SizeGiB: i + 1})
	}
	var units []int32
	for _, disk := range s.build().Disks() {
		units = append(units, disk.Unit)
	}
	assert.Equal(t, "[0 1 2 3 4 5 6 8 9 10 11 12 13 14 15]", fmt.Sprint(units), "unit 7 is the controller's")
}
