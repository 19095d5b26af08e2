package vsphere_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

const isoBytes = 1 << 30

func (s *site) tryChooser() (*vsphere.Chooser, error) {
	_, err := s.session.Inventory(s.t.Context(), 0)
	s.must(err)
	return s.session.NewChooser(s.t.Context(), &s.spec, isoBytes)
}

func (s *site) chooser() *vsphere.Chooser {
	chooser, err := s.tryChooser()
	s.must(err)
	return chooser
}

func offered(offers []platform.Offer) []string {
	var names []string
	for _, offer := range offers {
		names = append(names, offer.Name)
	}
	slices.Sort(names)
	return names
}

func (s *site) networkRef(name string) moRef { return s.ref("/DC0/network/" + name) }

func TestOnlyWhatTheAccountMayUseIsOffered(t *testing.T) {
	s := newSite(t)
	s.datastore(vcenter.PodMemberA).Summary.FreeSpace = 1 << 30
	s.datastore(vcenter.Datastore).Summary.Accessible = false
	_, err := object.NewRootFolder(s.Admin.Client).CreateDatacenter(t.Context(), "empty")
	s.must(err)
	c := s.chooser()

	assert.Equal(t, []string{vcenter.Datacenter}, offered(c.Offers(vsphere.DatacenterField)))
	assert.Equal(t, []string{vcenter.ResourcePoolA, vcenter.ResourcePoolB}, offered(c.Offers(vsphere.ResourcePoolField)))
	assert.Equal(t, []string{vcenter.DatastoreCluster, vcenter.PodMemberB}, offered(c.Offers(vsphere.StorageField)))
	assert.Equal(t, []string{vcenter.ISODatastore}, offered(c.Offers(vsphere.ISODatastoreField)))
	assert.Equal(t, []string{vcenter.PortGroupA, vcenter.PortGroupB, vcenter.Network}, offered(c.Offers(vsphere.NetworkField)), "no uplinks")
	assert.ErrorContains(t, c.Narrow(vsphere.StorageField, vcenter.PodMemberA), "no room")
	assert.ErrorContains(t, c.Narrow(vsphere.StorageField, vcenter.ISODatastore), "lacks Datastore.AllocateSpace")
	assert.ErrorContains(t, c.Narrow(vsphere.NetworkField, "nope"), `there is no network "nope"`)

	s.datastore(vcenter.ISODatastore).Summary.FreeSpace = isoBytes - 1
	s.Withhold("Network.Assign")
	s.spec.Template.NumCPUs = vcenter.HostThreads + 1
	_, err = s.tryChooser()
	for _, cause := range []string{"no room for the ISO", "lacks Network.Assign", "larger than any host"} {
		assert.ErrorContains(t, err, cause)
	}
}

func TestOffersFitTogetherOnOneHost(t *testing.T) {
	s := newSite(t)
	s.hide(vcenter.ClusterA, s.networkRef(vcenter.PortGroupB))
	// In the second cluster, the only host with that network is without one datastore.
	hosts := s.Hosts(vcenter.ClusterB)
	s.takeFrom(hosts[0], s.datastore(vcenter.Datastore).Self)
	s.takeFrom(hosts[1], s.networkRef(vcenter.PortGroupB))
	s.SetHostState(hosts[2], vcenter.HostInMaintenance)

	c := s.chooser()
	s.must(c.Narrow(vsphere.NetworkField, " dc0_dvpg1 "))
	assert.Equal(t, []string{vcenter.ResourcePoolB}, offered(c.Offers(vsphere.ResourcePoolField)))
	assert.NotContains(t, offered(c.Offers(vsphere.StorageField)), vcenter.Datastore)
	assert.ErrorContains(t, c.Narrow(vsphere.ResourcePoolField, vcenter.ClusterA), "together with")

	// A combination is accepted exactly if a pool with it could make a VM.
	all := s.chooser()
	for _, cluster := range []string{vcenter.ClusterA, vcenter.ClusterB} {
		for _, network := range offered(all.Offers(vsphere.NetworkField)) {
			c := s.chooser()
			s.must(c.Narrow(vsphere.StorageField, vcenter.Datastore))
			s.must(c.Narrow(vsphere.ResourcePoolField, cluster))
			place := &s.spec.VSphere
			place.ResourcePool = cluster
			place.Network = network
			place.Datastore = vcenter.Datastore
			place.DatastoreCluster = ""
			_, err := s.resolve()
			assert.Equal(t, err == nil, c.Narrow(vsphere.NetworkField, network) == nil, "%s, %s: %v", cluster, network, err)
		}
	}
}

func TestOfferedNamesFitOneObjectEach(t *testing.T) {
	s := newSite(t)
	for _, group := range []string{vcenter.PortGroupA, vcenter.PortGroupB} {
		stored[*simulator.DistributedVirtualPortgroup](s, s.networkRef(group)).Name = "apps%2f24"
	}
	s.datastore(vcenter.PodMemberA).Name = vcenter.Datastore
	c := s.chooser()

	assert.Subset(t, offered(c.Offers(vsphere.StorageField)), []string{"/DC0/datastore/LocalDS_1", "/DC0/datastore/DC0_POD0/LocalDS_1"})
	s.must(c.Narrow(vsphere.NetworkField, "apps/24"))
	twins := c.Offers(vsphere.NetworkField)
	require.Len(t, twins, 2)
	for _, twin := range twins {
		s.spec.VSphere.Network = twin.Name
		found, err := s.resolve()
		s.must(err)
		assert.Equal(t, twin.ID, found.Networks()[0].Networks[0].ID)
		assert.Contains(t, twin.Detail, "/DC0/network/apps/24")
	}
}

func TestFoldersAreOfferedOnlyIfTheDefaultIsWithheld(t *testing.T) {
	s := newSite(t)
	ctx := t.Context()
	offers, err := s.chooser().FolderOffers(ctx)
	s.must(err)
	assert.Empty(t, offers)

	var onFolder []string
	elsewhere := slices.DeleteFunc(vsphere.Privileges(), func(p vsphere.Privilege) bool {
		if p.On == vsphere.OnFolder {
			onFolder = append(onFolder, p.ID)
		}
		return p.On == vsphere.OnFolder
	})
	s.SetAccount(elsewhere)
	_, err = s.chooser().FolderOffers(ctx)
	assert.ErrorContains(t, err, "VirtualMachine.Inventory.Create")

	folder, err := s.EnsureFolder(ctx, "tenants/blue")
	s.must(err)
	roles := object.NewAuthorizationManager(s.Admin.Client)
	role, err := roles.AddRole(ctx, "vms", onFolder)
	s.must(err)
	account, _ := s.Credentials()
	s.must(roles.SetEntityPermissions(ctx, folder.Reference(), []types.Permission{{Principal: account, RoleId: role, Propagate: true}}))
	offers, err = s.chooser().FolderOffers(ctx)
	s.must(err)
	assert.Equal(t, []string{"/DC0/vm/tenants/blue"}, offered(offers))
}
