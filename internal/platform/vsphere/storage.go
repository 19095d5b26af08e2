package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/problem"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// selectDatastores keeps the datastores of p.storage that a VM can live on, emptiest first.
// It returns a mistake in the spec, and leaves an outage in p.outage.
func (p *Placement) selectDatastores(field string) error {
	members := []*node{p.storage}
	if p.storage.ref.Type == "StoragePod" {
		members = p.storage.children
	}
	var unfit []string
	anyDown := false
	for _, member := range members {
		why, down := p.whyUnusable(member)
		if why == "" {
			p.datastores = append(p.datastores, member)
			continue
		}
		unfit = append(unfit, why)
		anyDown = anyDown || down
	}
	if len(p.datastores) == 0 {
		err := problem.Config("NoUsableDatastore", "%s: %v cannot hold a VM: %s; mend that or choose other storage",
			field, p.storage, cmp.Or(problem.List(unfit), "it is empty"))
		if !anyDown {
			return err
		}
		p.outage = err
	}
	slices.SortFunc(p.datastores, func(a, b *node) int { return cmp.Compare(b.datastore.FreeSpace, a.datastore.FreeSpace) })
	return nil
}

// whyUnusable says why a datastore cannot hold a VM, or nothing. down tells an outage from a mistake in the spec.
func (p *Placement) whyUnusable(store *node) (why string, down bool) {
	name := store.shortName()
	switch {
	case !p.compute.reaches(store):
		return fmt.Sprintf("no host of %s reaches %s", p.compute.shortName(), name), false
	case p.policy != nil && !slices.Contains(p.policy.datastores, store.ref.Value):
		return name + " does not satisfy the storage policy", false
	case len(p.hosts) > 0 && !anyHas(p.hosts, store):
		return "no host that can run the VM reaches " + name, true
	case whyDown(store) != "":
		return name + " " + whyDown(store), true
	}
	return "", false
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
	for _, disk := range newDisks(config) {
		selection.InitialVmConfig = append(selection.InitialVmConfig, types.VmPodConfigForPlacement{
			StoragePod: p.storage.ref,
			Disk:       []types.PodDiskLocator{{DiskId: disk.Key, DiskBackingInfo: disk.Backing}},
		})
	}
	advice, err := object.NewStorageResourceManager(s.vim).RecommendDatastores(ctx, types.StoragePlacementSpec{
		Type:             string(types.StoragePlacementSpecPlacementTypeCreate),
		ResourcePool:     &p.pool.ref,
		ConfigSpec:       config,
		PodSelectionSpec: selection,
	})
	if isFault[*types.InvalidArgument](err) {
		// Storage DRS has been switched off since the inventory was read.
		return nil, nil
	}
	if err != nil {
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
