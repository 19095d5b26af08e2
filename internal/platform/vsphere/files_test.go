package vsphere_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func (s *site) attached(file vsphere.File) bool {
	attached, err := s.session.Attached(s.t.Context(), file)
	s.must(err)
	return attached
}

func TestVSAN(t *testing.T) {
	s := newSite(t)
	ctx := t.Context()
	s.useFeature(vsphere.ForNamespaces)
	s.spec.VSphere.DatastoreCluster = ""
	s.spec.VSphere.Datastore = vcenter.VSANDatastore
	vm := s.running()
	assert.Regexp(t, `^\[vsanDatastore\] [0-9a-f-]{36}/boot.iso$`, vm.ISO)

	found, err := s.resolve()
	require.NoError(t, err)
	deep := vsphere.File{Datastore: found.ISOStore, Path: "cache/demo/workers/other.iso"}
	require.NoError(t, s.upload(deep))
	assert.True(t, s.HasFile(deep.String()))
	assert.Equal(t, 1, s.Calls()["soap CreateDirectory"])
	assert.True(t, s.attached(isoOf(found)))
	assert.False(t, s.attached(deep))

	seen, err := s.session.Get(ctx, vm.Ref.Value)
	require.NoError(t, err)
	require.NoError(t, s.session.Eject(ctx, seen, isoOf(found).Path))
	assert.Empty(t, s.now(vm).ISO)
	assert.False(t, s.attached(isoOf(found)))

	_, err = s.tearDown(vm)
	require.NoError(t, err)
	for range 2 {
		require.NoError(t, s.session.RemoveDirectory(ctx, vsphere.File{Datastore: found.ISOStore, Path: "cache"}))
	}
	left, err := s.Files("[" + vcenter.VSANDatastore + "] ")
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAttachedReadsOnlyTheDatastoresVMs(t *testing.T) {
	s := newSite(t)
	found, err := s.resolve()
	require.NoError(t, err)
	iso := isoOf(found)
	require.NoError(t, s.upload(iso))

	// vCenter does not list this one under the ISO datastore, so its drive is seen only by reading every VM.
	unrelated, err := s.CreateVM(t.Context(), vcenter.ForeignVM{Name: "unrelated"})
	require.NoError(t, err)
	hardware := &stored[*simulator.VirtualMachine](s, unrelated.Ref).Config.Hardware
	drive := &types.VirtualCdromIsoBackingInfo{VirtualDeviceFileBackingInfo: types.VirtualDeviceFileBackingInfo{FileName: iso.String()}}
	hardware.Device = append(hardware.Device, &types.VirtualCdrom{VirtualDevice: types.VirtualDevice{Key: 16000, Backing: drive}})
	assert.False(t, s.attached(iso))

	_, err = s.CreateVM(t.Context(), vcenter.ForeignVM{Name: "borrower", ISO: iso.String()})
	require.NoError(t, err)
	assert.True(t, s.attached(iso))
}

// unlist takes every VM off the ISO datastore's list, so that a search of the datastore finds none of them.
func (s *site) unlist() {
	s.datastore(vcenter.ISODatastore).Vm = nil
}

func (s *site) borrow(name string, iso vsphere.File) vcenter.VM {
	s.t.Helper()
	s.must(s.upload(iso))
	vm, err := s.CreateVM(s.t.Context(), vcenter.ForeignVM{Name: name, ISO: iso.String()})
	s.must(err)
	return vm
}

func TestAttachedAsksOnlyTheVMThatHeldTheFile(t *testing.T) {
	s := newSite(t)
	found, err := s.resolve()
	require.NoError(t, err)
	first := vsphere.File{Datastore: found.ISOStore, Path: "cache/first.iso"}
	second := vsphere.File{Datastore: found.ISOStore, Path: "cache/second.iso"}
	s.borrow("one", first)
	s.borrow("two", second)
	require.True(t, s.attached(first))
	s.unlist()
	reads := s.Calls()["soap RetrievePropertiesEx"]

	assert.True(t, s.attached(first))
	assert.True(t, s.attached(second), "one search finds the holder of every file")
	assert.Equal(t, reads+2, s.Calls()["soap RetrievePropertiesEx"])
}

func TestAttachedSearchesAgainWhenTheHolderLetsGo(t *testing.T) {
	s := newSite(t)
	found, err := s.resolve()
	require.NoError(t, err)
	iso := isoOf(found)
	destroyed := s.borrow("destroyed", iso)
	require.True(t, s.attached(iso))

	ejected := s.borrow("ejected", iso)
	s.must(s.Destroy(t.Context(), destroyed))
	assert.True(t, s.attached(iso), "another VM has it")

	last := s.borrow("last", iso)
	s.eject(ejected, iso)
	assert.True(t, s.attached(iso), "another VM has it")

	s.eject(last, iso)
	assert.False(t, s.attached(iso))
}

func (s *site) eject(vm vcenter.VM, iso vsphere.File) {
	s.t.Helper()
	seen, err := s.session.Get(s.t.Context(), vm.Ref.Value)
	s.must(err)
	s.must(s.session.Eject(s.t.Context(), seen, iso.Path))
}
