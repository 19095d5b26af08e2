package vsphere_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// splitStorage leaves the two clusters no datastore in common, and gives each a failure domain.
func splitStorage(t *testing.T) (h *harness, second *v1alpha1.FailureDomain) {
	h = newHarness(t)
	s := h.site
	s.KeepDatastores(vcenter.ClusterA, vcenter.ISODatastore, vcenter.PodMemberA, vcenter.PodMemberB)
	s.KeepDatastores(vcenter.ClusterB, vcenter.Datastore)
	second = &s.spec.VSphere.FailureDomains[1]
	second.Datastore = vcenter.Datastore
	second.ISODatastore = " " + vcenter.Datastore + " "
	return h, second
}

func TestEachDomainIsCheckedAgainstItsOwnISODatastore(t *testing.T) {
	t.Parallel()
	h, second := splitStorage(t)
	s := h.site
	_, err := s.resolve()
	require.NoError(t, err)
	assertProblem(t, s.checkPrivileges(), "NoPermission", vcenter.Datastore, "Datastore.FileManagement")
	s.AllowISOsOn(vcenter.Datastore)
	require.NoError(t, s.checkPrivileges())

	second.ISODatastore = ""
	s.refuses("DatastoreUnreachable", "spec.vsphere.isoDatastore: no host")
	second.ISODatastore = vcenter.PodMemberA
	s.refuses("DatastoreUnreachable", "spec.vsphere.failureDomains[1].isoDatastore: no host")
	second.ISODatastore = "nowhere"
	s.refuses("DatastoreNotFound", "spec.vsphere.failureDomains[1].isoDatastore")
}

func TestADeadISODatastoreStopsOnlyItsDomain(t *testing.T) {
	t.Parallel()
	h, second := splitStorage(t)
	s := h.site
	s.datastore(vcenter.ISODatastore).Summary.Accessible = false
	opened := h.Open("workers")
	site, err := opened.Check(t.Context())
	require.NoError(t, err)
	require.Len(t, site.Stores, 2)
	dead := site.Stores[0]
	assertProblem(t, dead.Fault, "ISODatastoreDown", vcenter.ISODatastore, "inaccessible")
	assert.NoError(t, site.Stores[1].Fault)
	_, err = opened.Create(t.Context(), platform.NewVM{Name: "new", Domain: dead.Domains[0]}, patientJournal{})
	assertProblem(t, err, platform.ReasonNoCapacity, "inaccessible")
	assertProblem(t, opened.RemoveImage(t.Context(), platform.Image{Store: dead.ID, Path: "cache/old.iso"}), "VCenterError", "inaccessible")

	inv, err := s.session.Inventory(t.Context(), 0)
	require.NoError(t, err)
	found, err := s.session.Inspect(t.Context(), inv, &s.spec)
	require.NoError(t, err)
	rooms := found.ISORooms()
	require.Len(t, rooms, 2)
	assertProblem(t, rooms[0].Down, "ISODatastoreDown", vcenter.ISODatastore)
	assert.NoError(t, rooms[1].Down)

	second.State = v1alpha1.DomainCordoned
	s.refuses("ISODatastoreDown", "spec.vsphere.isoDatastore")
}

func TestNothingThatAClosedDomainNamesNeedsToExist(t *testing.T) {
	t.Parallel()
	h, second := splitStorage(t)
	s := h.site
	before, err := h.Open("workers").Check(t.Context())
	require.NoError(t, err)
	*second = v1alpha1.FailureDomain{
		Name: second.Name, State: v1alpha1.DomainDraining,
		ResourcePool: "gone", Datastore: "gone", ISODatastore: "gone", Network: "gone", StoragePolicy: "gone",
	}
	pool := poolWith("workers", s.spec)
	pool.Status.Networks = before.Networks
	opened := h.open(pool)
	site, err := opened.Check(t.Context())
	require.NoError(t, err)
	assert.Equal(t, before.Stores[:1], site.Stores)
	assert.Equal(t, before.Networks, site.Networks)
	assert.NoError(t, s.checkPrivileges())
	_, err = opened.Create(t.Context(), platform.NewVM{Name: "new", Domain: second.Name}, patientJournal{})
	assertProblem(t, err, platform.ReasonNoCapacity, "Draining")

	s.spec.VSphere.FailureDomains[0].State = v1alpha1.DomainCordoned
	s.spec.VSphere.ISODatastore = "gone"
	_, err = h.Open("workers").Check(t.Context())
	assert.NoError(t, err)
	assert.NoError(t, s.checkPrivileges())
}

func TestAnImageIsCopiedBetweenDatastoresThatNoHostShares(t *testing.T) {
	t.Parallel()
	h, _ := splitStorage(t)
	s := h.site
	s.AllowISOsOn(vcenter.Datastore)
	opened := h.Open("workers")
	site, err := opened.Check(t.Context())
	require.NoError(t, err)
	source := platform.Image{Store: site.Stores[1].ID, Path: "cache/boot.iso", Size: 3}
	target := platform.Image{Store: site.Stores[0].ID, Path: source.Path, Size: source.Size}
	require.Error(t, opened.PutImage(t.Context(), target, platform.Source{CopyOf: &source}))

	s.must(s.WriteFile("["+vcenter.Datastore+"] "+source.Path, []byte("iso")))
	s.must(opened.AbortImage(t.Context(), target))
	s.must(opened.PutImage(t.Context(), target, platform.Source{CopyOf: &source}))
	content, err := s.ReadFile("[" + vcenter.ISODatastore + "] " + target.Path)
	s.must(err)
	assert.Equal(t, "iso", string(content))
	assert.EqualValues(t, 2, s.Calls()["datastore GET"])
}
