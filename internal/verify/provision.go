package verify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
)

// sendWindow is how long after recording its intent a run may still send the create call.
const sendWindow = 12 * time.Second

// resolve finds what the pool names, in an inventory no older than maxAge.
func (r *run) resolve(ctx context.Context, maxAge time.Duration) (*vsphere.Site, error) {
	inv, err := r.vcenter.Inventory(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	return r.vcenter.Resolve(ctx, inv, &r.Subject.Pool.Spec)
}

// create makes the VM with the calls that the platform's Create makes, less the one that makes the folder. The
// account may not delete a folder, and vCenter would destroy a folder's VMs with it.
func (r *run) create(interruptible context.Context) (string, error) {
	// The transfers may have taken long, so the hosts and datastores are read again.
	site, err := r.resolve(interruptible, 0)
	if err != nil {
		return "", err
	}
	placement := site.Placement(r.Domain)
	r.result.FailureDomain = placement.Domain
	createSpec, err := r.vcenter.BuildSpec(interruptible, placement, vsphere.NewVM{
		Name:         r.name,
		UUID:         r.biosUUID(),
		InstanceUUID: r.instanceUUID(),
		ISO:          r.isoFile,
		Marker:       r.marker(r.world().Pool.Spec.Disks),
	})
	if err != nil {
		return "", err
	}
	ctx, cancel := withGrace(interruptible, changeGrace)
	defer cancel()
	if err := interruptible.Err(); err != nil {
		return "", err
	}
	vm, err := r.createOnce(ctx, createSpec, placement.ExistingFolder())
	if err != nil {
		return "", err
	}
	note := fmt.Sprintf("%s (%s) on %s", vm.Name, vm.ID, createSpec.Datastore)
	if placement.Domain != "" {
		note += ", in the failure domain " + placement.Domain
	}
	return note, nil
}

// createOnce sends the create call between saving the intent and saving the outcome.
func (r *run) createOnce(ctx context.Context, createSpec *vsphere.CreateSpec, folderID string) (*platform.VM, error) {
	call := &createCall{FolderID: folderID, SendBy: time.Now().Add(sendWindow)}
	r.record.Creating = call
	if err := r.save(ctx); err != nil {
		r.record.Creating = nil
		return nil, err
	}
	id, err := r.vcenter.Create(ctx, createSpec, folderID, call.SendBy, func(taskID string) { call.TaskID = taskID })
	if err == nil || vsphere.Answered(err) {
		r.record.Creating = nil
	}
	if err != nil {
		return nil, err
	}
	r.record.VMID = id
	vm, err := r.madeVM(ctx)
	if err != nil {
		return nil, err
	}
	r.recordDisks(vm)
	return vm, r.save(ctx)
}

// madeVM reads the VM that this process has created.
func (r *run) madeVM(ctx context.Context) (*platform.VM, error) {
	vm, err := r.locate(ctx)
	if err == nil && vm == nil {
		err = problem.Config("VMMissing", "somebody deleted the VM %s; run this again", r.name)
	}
	return vm, err
}

func (r *run) boot(interruptible context.Context) (string, error) {
	// The InfraEnv is read again, because nothing can take a VM that has never run.
	world, err := r.Subject.World(interruptible)
	if err != nil {
		return "", hubProblem("reading the InfraEnv", err)
	}
	if err := errors.Join(approvalProblem(world), world.InfraEnvProblem()); err != nil {
		return "", err
	}
	vm, err := r.madeVM(interruptible)
	if err != nil {
		return "", err
	}
	ctx, cancel := withGrace(interruptible, changeGrace)
	defer cancel()
	if err := vm.Prepare(ctx); err != nil {
		return "", err
	}
	// A pool goes on without its tags, but a run is there to show that all of the spec works.
	if err := vm.Tag(ctx); err != nil {
		return "", err
	}
	if err := interruptible.Err(); err != nil {
		return "", err
	}
	r.record.Booted = true
	if err := r.save(interruptible); err != nil {
		return "", err
	}
	err = vm.PowerOn(ctx)
	r.noteRuntime(interruptible)
	if err != nil {
		return "", err
	}
	// vCenter may assign the MAC address only now.
	vm, err = r.madeVM(interruptible)
	if err != nil {
		return "", err
	}
	return "powered on, with the MAC address " + strings.ReplaceAll(vm.MAC, "-", ":"), nil
}

// noteRuntime puts what the VM runs on into the report, which does without what the account cannot read.
func (r *run) noteRuntime(ctx context.Context) {
	runtime, _ := r.vcenter.RuntimeOf(ctx, r.record.VMID)
	r.result.Versions.ESXi = runtime.Hypervisor
	r.result.Versions.VMHardware = runtime.HardwareVersion
}
