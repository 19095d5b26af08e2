package vsphere

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

func (d *poolDriver) List(ctx context.Context, maxAge time.Duration) (*platform.Listing, error) {
	inv, err := d.session.Inventory(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	return &inv.listing, nil
}

func (d *poolDriver) Get(ctx context.Context, id string) (*platform.VM, error) {
	vm, err := d.session.Get(ctx, id)
	if err != nil || vm == nil {
		return nil, err
	}
	return d.present(vm), nil
}

func (d *poolDriver) Find(ctx context.Context, biosUUID string) ([]*platform.VM, error) {
	found, err := d.session.Find(ctx, biosUUID)
	var vms []*platform.VM
	for _, vm := range found {
		vms = append(vms, d.present(vm))
	}
	return vms, err
}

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
		ISO:          File{Datastore: site.ISOStore, Path: wanted.Image.Path},
	})
	if err != nil {
		return nil, err
	}
	folder, err := d.session.EnsureFolder(ctx, placement)
	if err != nil {
		return nil, err
	}
	sendBy, err := journal.Intend(ctx, folder, spec.Datastore)
	if err != nil {
		return nil, err
	}
	id, err := d.session.Create(ctx, spec, folder, sendBy, func(task string) { journal.Accepted(ctx, task) })
	if Answered(err) {
		return nil, platform.Classify(err, platform.ErrRefused)
	}
	if err != nil {
		return nil, err
	}
	vm, err := d.Get(ctx, id)
	if err == nil && vm == nil {
		return nil, problem.Transient("VCenterError", "the VM vanished right after its creation")
	}
	return vm, err
}

func (d *poolDriver) Await(ctx context.Context, attempt platform.Attempt) error {
	if attempt.Receipt != "" {
		return d.session.Rejoin(ctx, attempt.Receipt)
	}
	return d.session.AwaitFolder(ctx, attempt.Scope)
}

func (vm *VM) summary() platform.Summary {
	return platform.Summary{ID: vm.ID, Name: vm.Name, BIOSUUID: vm.UUID, Marker: vm.Marker, PoweredOn: vm.PoweredOn, Trouble: vm.Trouble()}
}

func (d *poolDriver) present(vm *VM) *platform.VM {
	return &platform.VM{
		Summary:       vm.summary(),
		MAC:           vm.MAC(),
		OriginalDisks: vm.OriginalDisks(),
		Stopped:       vm.Stopped(),
		Changeable:    vm.Changeable(),
		Controls:      controls{poolDriver: d, vm: vm},
	}
}

// controls implements platform.Controls for one reading of a VM.
type controls struct {
	*poolDriver
	vm *VM
}

func (c controls) Prepare(ctx context.Context) error {
	if !c.vm.PoweredOn {
		if err := c.session.EnsureBootOrder(ctx, c.vm); err != nil {
			return err
		}
	}
	return c.session.Tag(ctx, c.vm.ID, c.spec.VSphere.VMTags)
}

func (c controls) PowerOn(ctx context.Context) error  { return c.session.PowerOn(ctx, c.vm.ID) }
func (c controls) PowerOff(ctx context.Context) error { return c.session.PowerOff(ctx, c.vm) }

func (c controls) Mark(ctx context.Context, marker platform.Marker) error {
	return c.session.Mark(ctx, c.vm, marker)
}

func (c controls) Eject(ctx context.Context, imagePath string) error {
	return c.session.Eject(ctx, c.vm, imagePath)
}

func (c controls) PlanTeardown(ownDisks []string, keepDirectory bool) (platform.Teardown, error) {
	teardown, err := c.teardown(ownDisks, keepDirectory)
	if err != nil {
		return platform.Teardown{}, err
	}
	planned := platform.Teardown{OwnDisks: ownDisks, Detached: teardown.Detached, KeepDirectory: teardown.KeepDirectory}
	paths, why := teardown.LeftBehind()
	if len(paths) > 0 {
		planned.LeftBehind = fmt.Sprintf("%s stays on the datastore, because %s", strings.Join(paths, ", "), why)
	}
	return planned, nil
}

func (c controls) Destroy(ctx context.Context, planned platform.Teardown) error {
	teardown, err := c.teardown(planned.OwnDisks, planned.KeepDirectory)
	if err != nil {
		return err
	}
	return c.session.Destroy(ctx, teardown)
}

func (c controls) teardown(ownDisks []string, keepDirectory bool) (*Teardown, error) {
	teardown, err := c.vm.PlanTeardown(ownDisks)
	if err != nil {
		return nil, err
	}
	teardown.KeepDirectory = teardown.KeepDirectory || keepDirectory
	return teardown, nil
}
