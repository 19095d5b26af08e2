package verify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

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

func (r *run) create(interruptible context.Context) (string, error) {
	// The transfers may have taken long, so the hosts and datastores are read again.
	site, err := r.resolve(interruptible, 0)
	if err != nil {
		return "", err
	}
	placement := site.Placement(r.Domain)
	r.result.FailureDomain = placement.Domain
	createSpec, err := r.vcenter.BuildSpec(interruptible, placement, vsphere.NewVM{
		Name: r.name, UUID: r.biosUUID(), InstanceUUID: r.instanceUUID(), ISO: r.isoFile,
		Marker: r.marker(1 + len(r.Subject.Pool.Spec.Template.AdditionalDisks)),
	})
	if err != nil {
		return "", err
	}
	ctx, cancel := withGrace(interruptible, changeGrace)
	defer cancel()
	if err := interruptible.Err(); err != nil {
		return "", err
	}
	// No folder is made, because the account may not delete one, and vCenter destroys a folder's VMs with it.
	vm, err := r.createOnce(ctx, createSpec, placement.ExistingFolder())
	if err != nil {
		return "", err
	}
	note := fmt.Sprintf("%s (%s) on %s", vm.Name, vm.ID, createSpec.Datastore)
	if placement.Domain != "" {
		note += ", in the failure domain " + placement.Domain
	}
	return note, r.vcenter.EnsureBootOrder(ctx, vm)
}

// createOnce sends the create call between saving the intent and saving the outcome.
func (r *run) createOnce(ctx context.Context, createSpec *vsphere.CreateSpec, folderID string) (*vsphere.VM, error) {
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
	r.record.Disks = vm.OriginalDisks()
	return vm, r.save(ctx)
}

// madeVM reads the VM that this process has created.
func (r *run) madeVM(ctx context.Context) (*vsphere.VM, error) {
	vm, err := r.vcenter.Get(ctx, r.record.VMID)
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
	if err := r.vcenter.Tag(interruptible, r.record.VMID, r.Subject.Pool.Spec.VSphere.VMTags); err != nil {
		return "", err
	}
	r.record.Booted = true
	if err := r.save(interruptible); err != nil {
		return "", err
	}
	ctx, cancel := withGrace(interruptible, changeGrace)
	defer cancel()
	err = r.vcenter.PowerOn(ctx, r.record.VMID)
	// The versions only serve the report, which does without those that the account cannot read.
	runtime, _ := r.vcenter.RuntimeOf(interruptible, r.record.VMID)
	r.result.Versions.ESXi = runtime.Hypervisor
	r.result.Versions.VMHardware = runtime.HardwareVersion
	if err != nil {
		return "", err
	}
	vm, err := r.madeVM(interruptible)
	if err != nil {
		return "", err
	}
	return "powered on, with the MAC address " + strings.ReplaceAll(vm.MAC(), "-", ":"), nil
}
