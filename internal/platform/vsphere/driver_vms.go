package vsphere

import (
	"context"
	"time"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

func (d *poolDriver) List(ctx context.Context, maxAge time.Duration) (*platform.Listing, error) {
	inv, err := d.session.Inventory(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	return inv.listing, nil
}

func (d *poolDriver) Watch(ctx context.Context, changed func(id string, vm *platform.Summary)) error {
	return d.session.Watch(ctx, changed)
}

func (d *poolDriver) Get(ctx context.Context, id string) (*platform.VM, error) {
	vm, err := d.session.Get(ctx, id)
	if err != nil || vm == nil {
		return nil, err
	}
	return d.present(vm), nil
}

func (d *poolDriver) Find(ctx context.Context, by platform.UUIDKind, uuid string) ([]*platform.VM, error) {
	found, err := d.session.findBy(ctx, by, uuid)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, d.session.confirmAbsence(ctx, by, uuid)
	}
	var vms []*platform.VM
	for _, vm := range found {
		vms = append(vms, d.present(vm))
	}
	return vms, nil
}

func (d *poolDriver) FindMade(ctx context.Context, biosUUID, _ string) ([]*platform.VM, error) {
	return d.Find(ctx, platform.ByBIOSUUID, biosUUID)
}

// Sweep has nothing to do, because one call makes a VM with its disks and one call destroys them.
func (*poolDriver) Sweep(context.Context, platform.Remains) (string, error) { return "", nil }

// Create gives the journal the VM's folder as the scope, and the create task as the receipt.
func (d *poolDriver) Create(ctx context.Context, wanted platform.NewVM, journal platform.Journal) (*platform.VM, error) {
	site, err := d.site(ctx)
	if err != nil {
		return nil, err
	}
	placement := site.Placement(wanted.Domain)
	spec, err := d.session.BuildSpec(ctx, placement, NewVM{
		Name:         wanted.Name,
		UUID:         wanted.BIOSUUID,
		InstanceUUID: wanted.InstanceUUID,
		Marker:       wanted.Marker,
		MACs:         wanted.MACs,
		ISO:          File{Datastore: placement.ISOStore(), Path: wanted.Image.Path},
	})
	if err != nil {
		return nil, err
	}
	folder, err := d.session.EnsureFolder(ctx, placement)
	if err != nil {
		d.session.Abandon(spec)
		return nil, err
	}
	sendBy, err := journal.Intend(ctx, folder, spec.Datastore)
	if err != nil {
		d.session.Abandon(spec)
		return nil, err
	}
	id, err := d.session.Create(ctx, spec, folder, sendBy, func(taskID string) { journal.Accepted(ctx, taskID) })
	if Answered(err) {
		return nil, platform.Classify(err, platform.ErrRefused)
	}
	if err != nil {
		return nil, err
	}
	vm, err := d.session.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if vm == nil {
		return nil, problem.Transient("VCenterError", "the VM vanished right after its creation")
	}
	created := d.present(vm)
	created.Place = placement.inv.placeOf(vm, spec.Datastore)
	return created, nil
}

// placeOf names the host, the resource pool and the datastore of a new VM, as far as the inventory knows them.
func (inv *Inventory) placeOf(vm *VM, datastore string) string {
	place := "the datastore " + datastore
	pool := inv.nodes[vm.pool]
	if pool != nil {
		place += " in the resource pool " + pool.String()
	}
	host := inv.nodes[vm.host]
	if host != nil {
		place = "the host " + host.shortName() + " and " + place
	}
	return place
}

func (d *poolDriver) Await(ctx context.Context, attempt platform.Attempt) error {
	if attempt.Receipt != "" {
		return d.session.Rejoin(ctx, attempt.Receipt)
	}
	return d.session.AwaitFolder(ctx, attempt.Scope)
}

func (vm *VM) summary() platform.Summary {
	return platform.Summary{
		ID:           vm.ID,
		Name:         vm.Name,
		InstanceUUID: vm.instanceUUID,
		BIOSUUID:     vm.UUID,
		Marker:       vm.Marker,
		PoweredOn:    vm.PoweredOn,
		CPUs:         vm.cpus,
		MemoryMiB:    int64(vm.memoryMiB),
		Revision:     vm.revision,
		Trouble:      vm.Trouble(),
	}
}

// present puts a VM in the words of the package platform.
func (d *poolDriver) present(vm *VM) *platform.VM {
	return &platform.VM{
		Summary:    vm.summary(),
		MAC:        vm.MAC(),
		Disks:      vm.presentDisks(),
		Stopped:    vm.Stopped(),
		Changeable: vm.Changeable(),
		Controls:   controls{poolDriver: d, vm: vm},
	}
}
