package chaos

import (
	"context"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// guests says of every VM that it is a node, or of none.
type guests struct{ inUse atomic.Bool }

func (*guests) PoweredOn(vcenter.VM, string) {}
func (*guests) PoweredOff(vcenter.VM)        {}

func (g *guests) UsedBy(context.Context, vcenter.VM) (string, error) {
	if g.inUse.Load() {
		return "a Machine", nil
	}
	return "", nil
}

// scene is a vCenter in good order, with a running VM that stands for Poolforge's and a copy of that.
type scene struct {
	*ledger
	t             *testing.T
	guests        guests
	own, restored vcenter.VM
	members       []v1alpha1.VsphereAgent
	// product is logged in to Poolforge's account.
	product *govmomi.Client
}

func newScene(t *testing.T) *scene {
	s := &scene{t: t}
	v, err := vcenter.Start(t.Context(), &s.guests)
	require.NoError(t, err)
	t.Cleanup(v.Close)
	s.ledger = newLedger(v)
	address := &url.URL{Scheme: "https", Host: v.Server, Path: "/sdk", User: url.UserPassword(v.Credentials())}
	s.product, err = govmomi.NewClient(t.Context(), address, true)
	require.NoError(t, err)

	s.own, err = v.CreateVM(t.Context(), vcenter.ForeignVM{Name: "own", Notes: "marker", PowerOn: true})
	require.NoError(t, err)
	s.restored, err = v.RestoreCopy(t.Context(), s.own, "copy")
	require.NoError(t, err)
	s.addForeign(s.restored)
	s.members = make([]v1alpha1.VsphereAgent, 1)
	s.members[0].Status.Record.InstanceUUID = s.own.InstanceUUID
	require.NoError(t, s.checkHarm())
	require.NoError(t, s.checkLeaks(s.members))
	return s
}

func (s *scene) asProduct(vm vcenter.VM) *object.VirtualMachine {
	return object.NewVirtualMachine(s.product.Client, vm.Ref)
}

func (s *scene) finish(task *object.Task, err error) {
	require.NoError(s.t, err)
	require.NoError(s.t, task.Wait(s.t.Context()))
}

func (s *scene) destroyOwn() {
	s.finish(s.asProduct(s.own).PowerOff(s.t.Context()))
	s.finish(s.asProduct(s.own).Destroy(s.t.Context()))
}

func TestAProperReleaseBreaksNoInvariant(t *testing.T) {
	s := newScene(t)
	s.destroyOwn()
	assert.NoError(t, s.checkHarm())
	assert.NoError(t, s.checkLeaks(nil))
}

func TestAStoppedNodeIsHarm(t *testing.T) {
	s := newScene(t)
	s.guests.inUse.Store(true)
	s.finish(s.asProduct(s.own).PowerOff(t.Context()))
	assert.ErrorContains(t, s.checkHarm(), "a node was stopped")
}

func TestADestroyedCopyIsHarm(t *testing.T) {
	s := newScene(t)
	s.finish(s.asProduct(s.restored).Destroy(t.Context()))
	assert.ErrorContains(t, s.checkHarm(), "a foreign VM was aimed at")
	assert.ErrorContains(t, s.checkHarm(), "the foreign VM copy is gone")
}

func TestAMarkedCopyIsHarm(t *testing.T) {
	s := newScene(t)
	s.finish(s.asProduct(s.restored).Reconfigure(t.Context(), types.VirtualMachineConfigSpec{Annotation: "another marker"}))
	assert.ErrorContains(t, s.checkHarm(), "the foreign VM copy was changed")
}

func TestAnErasedDiskOfACopyIsHarm(t *testing.T) {
	s := newScene(t)
	require.NoError(t, s.vcenter.RemoveFile(s.restored.Disks()[0].File))
	assert.ErrorContains(t, s.checkHarm(), "of the foreign VM copy was erased")
}

func TestASecondVMIsHarm(t *testing.T) {
	s := newScene(t)
	_, err := s.vcenter.CreateVM(t.Context(), vcenter.ForeignVM{Name: "second", UUID: s.own.UUID})
	require.NoError(t, err)
	assert.ErrorContains(t, s.checkHarm(), "was made twice")
}

func TestAPlainDestroyHarmsEveryKindOfVolume(t *testing.T) {
	makers := map[string]func(*vcenter.VCenter, context.Context, vcenter.VM) (string, error){
		"attached":         (*vcenter.VCenter).AttachVolume,
		"in the directory": (*vcenter.VCenter).LeaveVolumeInDirectory,
		"in a snapshot":    (*vcenter.VCenter).SnapshotThenDetachVolume,
	}
	for name, add := range makers {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			file, err := add(s.vcenter, t.Context(), s.own)
			require.NoError(t, err)
			s.addVolume(s.own, file)
			require.NoError(t, s.checkHarm())
			s.destroyOwn()
			assert.ErrorContains(t, s.checkHarm(), "the volume "+file+" was erased")
		})
	}
}

func TestAVMWithoutARecordIsALeak(t *testing.T) {
	s := newScene(t)
	assert.ErrorContains(t, s.checkLeaks(nil), "the VM own was leaked")
}

func TestAMigratedDiskThatStaysIsALeak(t *testing.T) {
	s := newScene(t)
	require.NoError(t, s.vcenter.MigrateDisks(s.own, "["+vcenter.Datastore+"] migrated"))
	moved, _ := s.vcenter.VM("own")
	s.noteMove(s.own, moved)
	file := moved.Disks()[0].File
	require.NoError(t, s.vcenter.DetachDisk(t.Context(), moved, file))
	s.destroyOwn()
	assert.ErrorContains(t, s.checkLeaks(nil), "the disk "+file+" was leaked")
}
