package vsphere

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/pbm"
	pbmtypes "github.com/vmware/govmomi/pbm/types"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/problem"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	// catalogAge is how long tags, storage policies and templates are remembered.
	catalogAge = 30 * time.Minute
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
	need := int64(p.spec.Template.MemoryMiB) * mib
	if p.spec.VSphere.DiskEagerlyScrub {
		for _, size := range diskSizes(&p.spec.Template) {
			need += size
		}
	}
	return need
}

// chooseDatastore takes Storage DRS's advice where it fits, and otherwise the emptiest member.
func (s *Session) chooseDatastore(ctx context.Context, p *Placement, config *types.VirtualMachineConfigSpec) (*node, error) {
	if p.outage != nil {
		return nil, problem.Passing(ReasonNoCapacity, "%w", p.outage)
	}
	roomy := filter(p.datastores, func(ds *node) bool { return ds.datastore.FreeSpace >= p.spaceNeeded() })
	if len(roomy) == 0 {
		return nil, problem.Passing(ReasonNoCapacity, "%v has no datastore with the %d GiB that a VM needs to start; free some space",
			p.storage, p.spaceNeeded()/gib)
	}
	if !p.storage.storageDRS {
		return roomy[0], nil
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
		return roomy[0], nil
	} else if err != nil {
		return nil, s.explain("asking Storage DRS", err)
	}
	for _, recommendation := range advice.Recommendations {
		for _, action := range recommendation.Action {
			if placement, ok := action.(*types.StoragePlacementAction); ok {
				if i := slices.IndexFunc(roomy, func(ds *node) bool { return ds.ref == placement.Destination }); i >= 0 {
					return roomy[i], nil
				}
			}
		}
	}
	return roomy[0], nil
}

type storagePolicy struct {
	id string
	// datastores are the IDs of those that satisfy the policy.
	datastores []string
}

func (s *Session) resolvePolicy(ctx context.Context, field, typed string) (*storagePolicy, error) {
	text := tidy(typed)
	return s.policies.get(text, catalogAge, func() (policy *storagePolicy, err error) {
		err = s.soapLogin.with(ctx, func() error {
			policy, err = s.readPolicy(ctx, field, text)
			return err
		})
		return policy, s.explain("reading storage policies", err)
	})
}

func (s *Session) readPolicy(ctx context.Context, field, text string) (*storagePolicy, error) {
	client, err := pbm.NewClient(ctx, s.vim)
	if err != nil {
		return nil, err
	}
	client.RoundTripper = counted{client.RoundTripper}
	ids, err := client.QueryProfile(ctx,
		pbmtypes.PbmProfileResourceType{ResourceType: string(pbmtypes.PbmProfileResourceTypeEnumSTORAGE)},
		string(pbmtypes.PbmProfileCategoryEnumREQUIREMENT))
	if err != nil {
		return nil, err
	}
	profiles, err := client.RetrieveContent(ctx, ids)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, profile := range profiles {
		p := profile.GetPbmProfile()
		if names = append(names, p.Name); tidy(p.Name) != text && !strings.EqualFold(p.ProfileId.UniqueId, text) {
			continue
		}
		fits, err := client.CheckRequirements(ctx, nil, nil,
			[]pbmtypes.BasePbmPlacementRequirement{&pbmtypes.PbmPlacementCapabilityProfileRequirement{ProfileId: p.ProfileId}})
		policy := &storagePolicy{id: p.ProfileId.UniqueId}
		for _, hub := range fits.CompatibleDatastores() {
			policy.datastores = append(policy.datastores, hub.HubId)
		}
		return policy, err
	}
	return nil, notFound(kind{noun: "storage policy", reason: "StoragePolicy"}, field, text, names)
}
