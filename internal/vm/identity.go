package vm

import (
	"cmp"
	"strings"

	"github.com/google/uuid"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
)

// derivedUUID is the BIOS UUID of the VM that is made for the record with that UID.
func derivedUUID(recordUID string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(v1alpha1.MarkerUID+"="+recordUID)).String()
}

// expectedUUID is the BIOS UUID that the member's VM has, or will have.
func expectedUUID(member *hub.Member) string {
	if member.Status.VM.BIOSUUID != "" {
		return strings.ToLower(member.Status.VM.BIOSUUID)
	}
	return derivedUUID(string(member.UID))
}

func markerFor(member *hub.Member, disks int) platform.Marker {
	return platform.Marker{UID: string(member.UID), Name: member.Name, Pool: member.PoolKey().String(), Disks: max(1, disks)}
}

// hasOwnMarker reports whether the VM's marker is the one that the member would write.
func hasOwnMarker(member *hub.Member, vm *platform.Summary) bool {
	return vm.Marker == markerFor(member, vm.Marker.Disks)
}

// markerNames reports whether the VM's marker points at the member, by its UID or by its name and pool.
func markerNames(member *hub.Member, vm *platform.Summary) bool {
	byName := vm.Marker.Name == member.Name && vm.Marker.Pool == member.PoolKey().String()
	return byName || vm.Marker.UID == string(member.UID)
}

// Owns is the proof of ownership. A clone copies the marker but not the UUID, so the marker alone counts only for a
// member that has lost its status, and then the VM's name must agree too.
func Owns(member *hub.Member, vm *platform.Summary) bool {
	sameName := vm.Name == member.VMName()
	if vm.BIOSUUID == expectedUUID(member) {
		// agent-forge-operator writes no marker, or one with only the UID of a record that may since have been restored.
		unmarked := vm.Marker.UID == "" || (vm.Marker.Pool == "" && sameName)
		return unmarked || markerNames(member, vm)
	}
	if member.Status.VM.BIOSUUID != "" {
		return false
	}
	// A renamed VM still has the UUID that derives from the UID in its marker.
	return markerNames(member, vm) && (sameName || vm.BIOSUUID == derivedUUID(vm.Marker.UID))
}

// recordVM notes a VM's identity on its record.
func (j *job) recordVM(member *hub.Member, vm *platform.VM) {
	record := &member.Status.Record
	if record.Server == "" {
		j.adopt(member, vm)
	}
	if len(record.Disks) == 0 {
		record.Disks = vm.OriginalDisks
	}
	record.Server = j.platform.Server()
	record.ID = vm.ID
	record.CreatingSince = nil
	record.Folder = ""

	seen := &member.Status.VM
	seen.Name = member.VMName()
	seen.BIOSUUID = cmp.Or(seen.BIOSUUID, vm.BIOSUUID)
	seen.MACAddress = vm.MAC
}

// adopt records a VM that was found and not made. It counts as started and up to date, because taking it over must
// neither power it on nor replace it.
func (j *job) adopt(member *hub.Member, vm *platform.VM) {
	record := &member.Status.Record
	record.AgentNamespace = j.Host(member).AgentNamespace
	record.FailureDomain = j.AskedDomain(member)
	record.TemplateHash = j.Pool.TemplateHash(record.FailureDomain)
	record.ISOURLHash = j.ISO().URLHash
	record.Restored = member.Status.VM.BIOSUUID == "" && vm.Marker.UID != string(member.UID)
	markStarted(member, "Adopted", "the existing VM "+vm.Name+" was taken over")
}
