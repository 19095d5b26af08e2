package vsphere_test

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// site is a simulated vCenter, a session on it, and a valid spec for a test to edit.
type site struct {
	*vcenter.VCenter
	t       *testing.T
	session *vsphere.Session
	spec    v1alpha1.VsphereAgentPoolSpec
}

type noGuests struct{}

func (noGuests) PoweredOn(vcenter.VM, string)                       {}
func (noGuests) PoweredOff(vcenter.VM)                              {}
func (noGuests) UsedBy(context.Context, vcenter.VM) (string, error) { return "", nil }

type openGate struct{}

func (openGate) Try(_ context.Context, _ vsphere.Credentials, login func() error) error {
	return login()
}

// secretData is the content of a Secret for the vCenter.
func secretData(v *vcenter.VCenter) map[string][]byte {
	username, password := v.Credentials()
	return map[string][]byte{
		"server": []byte(v.Server), "username": []byte(username), "password": []byte(password), "thumbprint": []byte(v.Thumbprint()),
	}
}

func newSite(t *testing.T) *site {
	t.Helper()
	v, err := vcenter.Start(t.Context(), noGuests{})
	require.NoError(t, err)
	t.Cleanup(v.Close)
	creds, err := vsphere.ParseCredentials(secretData(v))
	require.NoError(t, err)
	sessions := vsphere.NewSessions(openGate{}, 4)
	t.Cleanup(sessions.Close)
	return &site{VCenter: v, t: t, session: sessions.Get("test", creds), spec: v1alpha1.VsphereAgentPoolSpec{
		HostedClusterRef: v1alpha1.LocalObjectReference{Name: "demo"},
		Template:         v1alpha1.TemplateSpec{NumCPUs: 4, MemoryMiB: 16384, DiskGiB: 120},
		VSphere: v1alpha1.VSphereSpec{
			Datacenter: vcenter.Datacenter, ResourcePool: vcenter.ResourcePoolA, DatastoreCluster: vcenter.DatastoreCluster,
			ISODatastore: vcenter.ISODatastore, Network: vcenter.Network,
			GuestID: "rhel9_64Guest", SCSIType: "pvscsi", Firmware: "efi", NetworkAdapterType: "vmxnet3",
		},
	}}
}

func (s *site) resolve() (*vsphere.Site, error) {
	inv, err := s.session.Inventory(s.t.Context(), 0)
	require.NoError(s.t, err)
	return s.session.Resolve(s.t.Context(), inv, &s.spec)
}

func (s *site) refuses(reason string, parts ...string) {
	s.t.Helper()
	_, err := s.resolve()
	assertProblem(s.t, err, reason, parts...)
}

// build uploads an ISO and creates a VM from the spec, as provisioning does.
func (s *site) build() vcenter.VM {
	s.t.Helper()
	vm, err := s.tryBuild()
	require.NoError(s.t, err)
	require.True(s.t, s.HasFile(vm.ISO), vm.ISO)
	return vm
}

func (s *site) tryBuild() (vcenter.VM, error) {
	found, err := s.resolve()
	if err != nil {
		return vcenter.VM{}, err
	}
	size, err := s.session.Size(s.t.Context(), isoOf(found), 0)
	if err != nil {
		return vcenter.VM{}, err
	}
	if size == vsphere.Absent {
		if err := s.upload(isoOf(found)); err != nil {
			return vcenter.VM{}, err
		}
	}
	return s.create(found)
}

func isoOf(found *vsphere.Site) vsphere.File {
	return vsphere.File{Datastore: found.ISOStore, Path: "cache/boot.iso"}
}

func (s *site) upload(file vsphere.File) error {
	return s.session.Upload(s.t.Context(), file, func() io.Reader { return strings.NewReader("iso") }, 3)
}

// create makes a VM from what was resolved earlier, as each VM of a burst does.
func (s *site) create(found *vsphere.Site) (vcenter.VM, error) {
	ctx := s.t.Context()
	id := uuid.NewString()
	marker := platform.Marker{UID: id, Name: id, Pool: "demo/workers", Disks: 1}
	createSpec, err := s.session.BuildSpec(ctx, found.Placement(""), vsphere.NewVM{Name: id, UUID: id, InstanceUUID: id, ISO: isoOf(found), Marker: marker})
	if err != nil {
		return vcenter.VM{}, err
	}
	folder, err := s.session.EnsureFolder(ctx, found.Placement(""))
	if err != nil {
		return vcenter.VM{}, err
	}
	_, err = s.session.Create(ctx, createSpec, folder, time.Now().Add(time.Minute), func(string) {})
	vm, _ := s.VM(id)
	return vm, err
}

// running builds a VM and starts it.
func (s *site) running() vcenter.VM {
	s.t.Helper()
	vm := s.build()
	require.NoError(s.t, s.session.PowerOn(s.t.Context(), vm.Ref.Value))
	return s.now(vm)
}

func (s *site) now(vm vcenter.VM) vcenter.VM {
	s.t.Helper()
	vm, ok := s.VM(vm.UUID)
	require.True(s.t, ok)
	return vm
}

func (s *site) must(err error) {
	s.t.Helper()
	require.NoError(s.t, err)
}

func assertProblem(t *testing.T, err error, reason string, parts ...string) {
	t.Helper()
	require.Error(t, err)
	assert.Equal(t, reason, problem.Of(err).Reason, err.Error())
	for _, part := range parts {
		assert.ErrorContains(t, err, part)
	}
}

// ref finds an object by a path that has no odd character yet.
func (s *site) ref(path string) types.ManagedObjectReference {
	s.t.Helper()
	found, err := object.NewSearchIndex(s.Admin.Client).FindByInventoryPath(s.t.Context(), path)
	require.NoError(s.t, err)
	require.NotNil(s.t, found, path)
	return found.Reference()
}

// stored returns the simulator's own object. It may be edited between calls.
func stored[T any](s *site, ref types.ManagedObjectReference) T { return s.Model().Map().Get(ref).(T) }

func (s *site) datastore(name string) *simulator.Datastore {
	for _, entity := range s.Model().Map().All("Datastore") {
		if entity.Entity().Name == name {
			return entity.(*simulator.Datastore)
		}
	}
	require.FailNow(s.t, "no datastore "+name)
	return nil
}

// hide takes a datastore or network away from the hosts of a cluster.
func (s *site) hide(cluster string, ref types.ManagedObjectReference) {
	without := func(refs []types.ManagedObjectReference) []types.ManagedObjectReference {
		return slices.DeleteFunc(slices.Clone(refs), func(r types.ManagedObjectReference) bool { return r == ref })
	}
	for _, host := range stored[*simulator.ClusterComputeResource](s, s.ref("/DC0/host/"+cluster)).Host {
		h := stored[*simulator.HostSystem](s, host)
		h.Datastore, h.Network = without(h.Datastore), without(h.Network)
	}
}
