package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/problem"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	// catalogAge is how long tags, storage policies and templates are remembered.
	catalogAge = 30 * time.Minute
	// proofAge lets a burst of VMs share one look at something that each of them needs.
	proofAge = 5 * time.Second
)

// selectDatastores keeps the datastores of p.storage that a VM can live on, emptiest first.
// It returns a mistake in the spec, and leaves an outage in p.outage.
func (p *Placement) selectDatastores(field string) error {
	members := []*node{p.storage}
	if p.storage.ref.Type == "StoragePod" {
		members = p.storage.children
	}
	var unfit []string
	down := false
	for _, ds := range members {
		switch mode := ds.datastore.MaintenanceMode; {
		case !p.compute.reaches(ds):
			unfit = append(unfit, fmt.Sprintf("no host of %s reaches %s", p.compute.shortName(), ds.shortName()))
		case p.policy != nil && !slices.Contains(p.policy.datastores, ds.ref.Value):
			unfit = append(unfit, ds.shortName()+" does not satisfy the storage policy")
		case len(p.hosts) > 0 && !anyHas(p.hosts, ds):
			unfit, down = append(unfit, "no host that can run the VM reaches "+ds.shortName()), true
		case !ds.datastore.Accessible:
			unfit, down = append(unfit, ds.shortName()+" is inaccessible"), true
		case mode != "" && mode != string(types.DatastoreSummaryMaintenanceModeStateNormal):
			unfit, down = append(unfit, ds.shortName()+" is in maintenance"), true
		default:
			p.datastores = append(p.datastores, ds)
		}
	}
	if len(p.datastores) == 0 {
		err := problem.Config("NoUsableDatastore", "%s: %v cannot hold a VM: %s; mend that or choose other storage",
			field, p.storage, cmp.Or(problem.List(unfit), "it is empty"))
		if !down {
			return err
		}
		p.outage = err
	}
	slices.SortFunc(p.datastores, func(a, b *node) int { return cmp.Compare(b.datastore.FreeSpace, a.datastore.FreeSpace) })
	return nil
}

// spaceNeeded is what a VM takes at once: its swap file, and its disks unless they are thin.
func (p *Placement) spaceNeeded() int64 {
	need := p.memory()
	if p.spec.VSphere.DiskEagerlyScrub {
		for _, size := range diskSizes(&p.spec.Template) {
			need += size
		}
	}
	return need
}

// adviseDatastores returns the members that Storage DRS recommends, best first, or none if it is off.
func (s *Session) adviseDatastores(ctx context.Context, p *Placement, config *types.VirtualMachineConfigSpec) ([]moRef, error) {
	if !p.storage.storageDRS {
		return nil, nil
	}
	selection := types.StorageDrsPodSelectionSpec{StoragePod: &p.storage.ref}
	for _, change := range config.DeviceChange {
		if disk, ok := change.GetVirtualDeviceConfigSpec().Device.(*types.VirtualDisk); ok {
			selection.InitialVmConfig = append(selection.InitialVmConfig, types.VmPodConfigForPlacement{
				StoragePod: p.storage.ref, Disk: []types.PodDiskLocator{{DiskId: disk.Key, DiskBackingInfo: disk.Backing}},
			})
		}
	}
	advice, err := object.NewStorageResourceManager(s.vim).RecommendDatastores(ctx, types.StoragePlacementSpec{
		Type: string(types.StoragePlacementSpecPlacementTypeCreate), ResourcePool: &p.pool.ref, ConfigSpec: config, PodSelectionSpec: selection,
	})
	if is[*types.InvalidArgument](err) { // Storage DRS was switched off since the inventory was read
		return nil, nil
	} else if err != nil {
		return nil, s.explain("asking Storage DRS", err)
	}
	var advised []moRef
	for _, recommendation := range advice.Recommendations {
		for _, action := range recommendation.Action {
			if placement, ok := action.(*types.StoragePlacementAction); ok {
				advised = append(advised, placement.Destination)
			}
		}
	}
	return advised, nil
}
