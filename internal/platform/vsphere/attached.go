package vsphere

import (
	"context"

	"github.com/vmware/govmomi/vim25/types"
)

// isoHolders has, for the path of each ISO that is in a drive, one VM that holds it.
type isoHolders map[string]moRef

// Attached reports whether a VM, whoever owns it, has the ISO in a drive.
//
// A VM can keep an ISO for months, and a site with one datastore has every VM on it. So the VM that was last found
// with the ISO is asked first, and all the datastore's VMs are read only if there is none or it has let go.
func (s *Session) Attached(ctx context.Context, iso File) (bool, error) {
	backingPath, err := s.backingPath(ctx, iso)
	if err != nil {
		return false, err
	}
	paths := []string{backingPath, iso.String()}
	holder, known := s.lastHolders(iso.Datastore).holderOf(paths)
	if known && s.stillHolds(ctx, holder, paths) {
		return true, nil
	}
	holders, err := s.searchHolders(ctx, iso.Datastore)
	if err != nil {
		return false, s.explain("looking for attached ISOs", err)
	}
	_, held := holders.holderOf(paths)
	return held, nil
}

// lastHolders returns what the last search of a datastore found, which is nothing before the first.
func (s *Session) lastHolders(store Datastore) isoHolders {
	stored, _ := s.holders.Load(store.ID)
	holders, _ := stored.(isoHolders)
	return holders
}

// stillHolds asks one VM. A VM that cannot be read counts as having let go, because a search then decides.
func (s *Session) stillHolds(ctx context.Context, vm moRef, paths []string) bool {
	objects, err := s.retrieve(ctx, devicesOf(types.ObjectSpec{Obj: vm}))
	if err != nil {
		return false
	}
	_, held := holdersAmong(objects).holderOf(paths)
	return held
}

// searchHolders reads the VMs that vCenter lists as using a datastore, and remembers the holder of every ISO.
func (s *Session) searchHolders(ctx context.Context, store Datastore) (isoHolders, error) {
	objects, err := s.retrieveVMs(ctx, devicesOf(objectsListedBy(store.ref(), "vm")))
	if err != nil {
		return nil, err
	}
	holders := holdersAmong(objects)
	s.holders.Store(store.ID, holders)
	return holders, nil
}

func devicesOf(vms types.ObjectSpec) types.PropertyFilterSpec {
	return types.PropertyFilterSpec{
		PropSet:   []types.PropertySpec{{Type: "VirtualMachine", PathSet: []string{"config.hardware.device"}}},
		ObjectSet: []types.ObjectSpec{vms},
	}
}

func holdersAmong(vms []types.ObjectContent) isoHolders {
	holders := isoHolders{}
	for _, vm := range vms {
		for _, property := range vm.PropSet {
			devices, _ := property.Val.(types.ArrayOfVirtualDevice)
			holders.add(vm.Obj, devices.VirtualDevice)
		}
	}
	return holders
}

func (h isoHolders) add(vm moRef, devices []types.BaseVirtualDevice) {
	for _, device := range devices {
		if iso, ok := device.GetVirtualDevice().Backing.(*types.VirtualCdromIsoBackingInfo); ok {
			h[iso.FileName] = vm
		}
	}
}

// holderOf returns a VM that holds a file under any of its paths.
func (h isoHolders) holderOf(paths []string) (moRef, bool) {
	for _, file := range paths {
		if vm, held := h[file]; held {
			return vm, true
		}
	}
	return moRef{}, false
}
