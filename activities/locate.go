package activities

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

// sendWindow is how long after recording its intent an attempt may still send the create call.
// Anyone else who finds the intent but no VM waits it out before believing that.
const sendWindow = 12 * time.Second

// derivedUUID is the BIOS UUID of the VM that is made for a VsphereAgent.
func derivedUUID(va *vmResource) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(v1alpha1.MarkerUID+"="+string(va.UID))).String()
}

func expectedUUID(va *vmResource) string {
	return cmp.Or(strings.ToLower(va.Status.VM.BIOSUUID), derivedUUID(va))
}

func markerFor(va *vmResource, disks int) vsphere.Marker {
	return vsphere.Marker{UID: string(va.UID), Name: va.Name, Pool: va.Namespace + "/" + va.Spec.PoolRef.Name, Disks: max(1, disks)}
}

// namesake reports whether a VM's notes name the VsphereAgent and its pool, whatever UID they carry.
func namesake(va *vmResource, vm *vsphere.VM) bool {
	want := markerFor(va, 0)
	return vm.Marker.Pool == want.Pool && vm.Marker.Name == want.Name
}

// owns is the proof of ownership. A clone copies the notes but not the UUID, so notes alone count only
// for a VsphereAgent that has lost its record, and then the name must agree too.
func owns(va *vmResource, vm *vsphere.VM) bool {
	mine, sameName := vm.Marker.UID == string(va.UID), vm.Name == status.VMName(va)
	if vm.UUID == expectedUUID(va) {
		return mine || vm.Marker.UID == "" || namesake(va, vm) || (vm.Marker.Pool == "" && sameName)
	}
	if va.Status.VM.BIOSUUID != "" {
		return false
	}
	// A renamed VM still has the UUID that derives from the UID in its notes.
	original := &vmResource{}
	original.UID = types.UID(vm.Marker.UID)
	return (mine || namesake(va, vm)) && (sameName || vm.UUID == derivedUUID(original))
}

// locate finds the VsphereAgent's VM wherever it is and whatever it is called. It returns nil only if
// the vCenter that the VM was made on says that there is none.
func (j *job) locate(ctx context.Context) (*vsphere.VM, error) {
	record := &j.va.Status.Record
	sameServer := record.Server == "" || record.Server == j.vcenter.Server()
	if record.ID != "" && sameServer {
		vm, err := j.vcenter.Get(ctx, record.ID)
		// The marker also vouches for a VM whose UUID someone has changed.
		if err != nil || (vm != nil && (owns(j.va, vm) || vm.Marker.UID == string(j.va.UID))) {
			return vm, err
		}
	}
	found, err := j.vcenter.Find(ctx, expectedUUID(j.va))
	if err == nil && len(found) == 0 && j.va.Status.VM.BIOSUUID == "" {
		found, err = j.findByNotes(ctx)
	}
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(vm *vsphere.VM) bool { return !owns(j.va, vm) })
	if len(found) > 1 {
		found = slices.DeleteFunc(found, func(vm *vsphere.VM) bool { return vm.Name != status.VMName(j.va) })
		if len(found) != 1 {
			return nil, problem.Config("AmbiguousVM", "several VMs have the UUID %s; remove the copies or give them new UUIDs", expectedUUID(j.va))
		}
	}
	if len(found) == 1 {
		return found[0], nil
	}
	if !sameServer && observe.Stage(j.Pool, j.va) != plan.Pending {
		return nil, problem.Config("ServerChanged", "the VM was made on vCenter %s, but the Secret now names %s; point it back, or "+
			"remove the VM by hand and then this VsphereAgent's finalizer", record.Server, j.vcenter.Server())
	}
	return nil, nil
}

func (j *job) findByNotes(ctx context.Context) ([]*vsphere.VM, error) {
	age := oldInventory
	if observe.Stage(j.Pool, j.va) == plan.Unknown {
		age = freshInventory
	}
	inv, err := j.vcenter.Inventory(ctx, age)
	if err != nil {
		return nil, err
	}
	var found []*vsphere.VM
	for _, seen := range inv.VMs {
		if seen.Marker.UID != string(j.va.UID) && !namesake(j.va, seen) {
			continue
		}
		vm, err := j.vcenter.Get(ctx, seen.ID)
		if err != nil {
			return nil, err
		}
		if vm != nil {
			found = append(found, vm)
		}
	}
	return found, nil
}

// settle is locate, but it first lets a create call of unknown outcome run its course.
func (j *job) settle(ctx context.Context) (*vsphere.VM, error) {
	record := j.va.Status.Record
	if task := currentPulse(ctx).Load().Task; task != "" && record.CreatingSince != nil {
		if err := j.vcenter.Rejoin(ctx, task); err != nil {
			return nil, err
		}
	}
	vm, err := j.locate(ctx)
	if vm != nil || err != nil || record.CreatingSince == nil {
		return vm, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(time.Until(record.CreatingSince.Add(sendWindow + 2*time.Second))):
	}
	if err := j.vcenter.AwaitFolder(ctx, record.Folder); err != nil {
		return nil, err
	}
	return j.locate(ctx)
}

// recordVM notes a VM's identity on its VsphereAgent. A VM that Poolforge did not just make counts as
// started and up to date: taking it over must neither power it on nor replace it.
func (j *job) recordVM(va *vmResource, vm *vsphere.VM) {
	record := &va.Status.Record
	if record.Server == "" {
		domain := j.Domain(va.Annotations[v1alpha1.AnnotationFailureDomain])
		record.AgentNamespace, record.FailureDomain = j.Host(va).AgentNamespace, domain.Name
		record.TemplateHash, record.ISOURLHash = plan.TemplateHash(&j.Pool.Spec, domain), j.ISO(j.Pool).URLHash
		record.Restored = va.Status.VM.BIOSUUID == "" && vm.Marker.UID != string(va.UID)
		record.PoweredOnAt = status.Now()
		status.OfVM(va).True(v1alpha1.ConditionProvisioned, "Adopted", "the existing VM "+vm.Name+" was taken over")
	}
	if len(record.Disks) == 0 {
		record.Disks = vm.OriginalDisks()
	}
	record.Server, record.ID, record.CreatingSince, record.Folder = j.vcenter.Server(), vm.ID, nil, ""
	seen := &va.Status.VM
	seen.Name, seen.BIOSUUID, seen.MACAddress = status.VMName(va), cmp.Or(seen.BIOSUUID, vm.UUID), vm.MAC()
}
