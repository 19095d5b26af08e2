package verify

import (
	"context"
	"errors"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
)

// vcenterWay is a run on vSphere.
type vcenterWay struct {
	run *run
	// session is the platform's own login, for what only a run needs.
	session *vsphere.Session
	isoFile vsphere.File
}

func newVCenterWay(r *run) way { return &vcenterWay{run: r} }

func (*vcenterWay) wording() wording {
	return wording{
		markerPlace: "notes",
		removeVM:    "govc vm.destroy VirtualMachine:",
		madeByRun:   "the VM and the datastore directory that are named after the Lease",
	}
}

func (w *vcenterWay) logIn(ctx context.Context) (platform.Platform, error) {
	session, cloud, err := w.run.Subject.LogInToVCenter(ctx)
	if err != nil {
		return nil, err
	}
	w.session = session
	w.run.result.Versions.VCenter = session.About()
	return cloud, nil
}

// resolve finds what the pool names, in an inventory no older than maxAge.
func (w *vcenterWay) resolve(ctx context.Context, maxAge time.Duration) (*vsphere.Site, error) {
	inv, err := w.session.Inventory(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	return w.session.Resolve(ctx, inv, &w.run.Subject.Pool.Object.(*v1alpha1.VsphereAgentPool).Spec)
}

func (w *vcenterWay) isoPath() string { return w.run.isoDirectory() + "/discovery.iso" }

func (w *vcenterWay) chooseISOPlace(ctx context.Context) (store, place string, err error) {
	site, err := w.resolve(ctx, time.Hour)
	if err != nil {
		return "", "", err
	}
	w.isoFile = vsphere.File{Datastore: site.Placement(w.run.Domain).ISOStore(), Path: w.isoPath()}
	return w.isoFile.Datastore.ID, w.isoFile.String(), nil
}

func (w *vcenterWay) biosUUID() string { return w.run.derive("bios") }

func (w *vcenterWay) candidates(ctx context.Context) ([]*platform.VM, error) {
	return w.run.platform.Find(ctx, platform.ByInstanceUUID, w.run.instanceUUID())
}

// create makes the calls that the platform's Create makes, less the one that makes the folder. The account may not
// delete a folder, and vCenter would destroy a folder's VMs with it.
func (w *vcenterWay) create(interruptible context.Context) (*platform.VM, string, error) {
	r := w.run
	// The transfers may have taken long, so the hosts and datastores are read again.
	site, err := w.resolve(interruptible, 0)
	if err != nil {
		return nil, "", err
	}
	placement := site.Placement(r.Domain)
	wanted := vsphere.NewVM{
		Name:         r.name,
		UUID:         w.biosUUID(),
		InstanceUUID: r.instanceUUID(),
		ISO:          w.isoFile,
		Marker:       r.marker(r.Subject.Pool.Spec.Disks),
	}
	if r.record.Slot != nil {
		wanted.MACs = r.record.Slot.MACs()
		wanted.Marker.Addresses = r.record.Slot.Marker()
	}
	if err := r.takeSlot(interruptible); err != nil {
		return nil, "", err
	}
	createSpec, err := w.session.BuildSpec(interruptible, placement, wanted)
	if err != nil {
		return nil, "", err
	}
	ctx, cancel := withGrace(interruptible, changeGrace)
	defer cancel()
	if err := interruptible.Err(); err != nil {
		return nil, "", err
	}
	vm, err := w.createOnce(ctx, createSpec, placement.ExistingFolder())
	return vm, createSpec.Datastore, err
}

// createOnce sends the create call between saving the intent and saving the outcome.
func (w *vcenterWay) createOnce(ctx context.Context, createSpec *vsphere.CreateSpec, folderID string) (*platform.VM, error) {
	r := w.run
	call := &createCall{Scope: folderID, SendBy: time.Now().Add(sendWindow)}
	r.record.Creating = call
	if err := r.save(ctx); err != nil {
		r.record.Creating = nil
		return nil, err
	}
	id, err := w.session.Create(ctx, createSpec, folderID, call.SendBy, func(taskID string) { call.Receipt = taskID })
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
	r.recordVM(vm)
	return vm, r.save(ctx)
}

// noteRuntime does without what the account cannot read.
func (w *vcenterWay) noteRuntime(ctx context.Context) {
	running, _ := w.session.RuntimeOf(ctx, w.run.record.VMID)
	w.run.result.Versions.ESXi = running.Hypervisor
	w.run.result.Versions.VMHardware = running.HardwareVersion
}

// partsOfVM is empty, because vCenter destroys a VM's disks with it.
func (*vcenterWay) partsOfVM() []artifact { return nil }

func (w *vcenterWay) storedISO() artifact {
	return artifact{describe: func() string { return "the ISO directory " + w.run.isoDirectory() }, remove: w.removeISO}
}

// removeISO deletes the ISO, and then the run's directory.
func (w *vcenterWay) removeISO(ctx context.Context) error {
	r := w.run
	// To the platform a datastore that it cannot see holds no image, but this one may hold ours.
	inventory, err := w.session.Inventory(ctx, time.Hour)
	if err != nil {
		return err
	}
	store, found := inventory.Datastore(r.record.ISOStore)
	if !found {
		return problem.Config("DatastoreNotFound", "the account does not see the datastore %s; grant it access again", r.record.ISOStore)
	}
	err = r.removeImage(ctx)
	if errors.Is(err, platform.ErrImageInUse) {
		return problem.Config("ISOInUse", "another VM, perhaps a clone, has %s in its drive, so the ISO is kept; eject it there first", w.isoPath())
	}
	if err != nil {
		return err
	}
	return w.session.RemoveDirectory(ctx, vsphere.File{Datastore: store, Path: r.isoDirectory()})
}
