package vm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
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

// isOriginal reports whether a VM is one that Poolforge made, and not a copy of one. A new VM gets its record's UID as
// its instance UUID and a BIOS UUID that derives from that, and a copy gets another instance UUID. A platform that
// chooses UUIDs itself has to say.
func isOriginal(vm *platform.Summary) bool {
	return vm.Origin == platform.Original || vm.BIOSUUID == derivedUUID(vm.InstanceUUID)
}

// wasAdopted reports whether the record's VM was found and not made. Only a creation records the ISO.
func wasAdopted(record *v1alpha1.VMRecord) bool { return record.ISOPath == "" }

// markerFor returns the member's marker, with what an earlier one says of how the VM was made.
func (j *job) markerFor(member *hub.Member, earlier platform.Marker) platform.Marker {
	return platform.Marker{
		UID:       string(member.UID),
		Name:      member.Name,
		Pool:      member.PoolKey().String(),
		Hub:       cmp.Or(hub.IDOf(j.Pool), hub.IDOf(member)),
		Disks:     max(1, earlier.Disks),
		Addresses: markedAddresses(member, earlier),
	}
}

// hasOwnMarker reports whether the VM's marker is the one that the member would write.
func (j *job) hasOwnMarker(member *hub.Member, vm *platform.Summary) bool {
	return vm.Marker == j.markerFor(member, vm.Marker)
}

// markerNames reports whether the VM's marker points at the member, by its UID or by its name and pool.
func markerNames(member *hub.Member, vm *platform.Summary) bool {
	byName := vm.Marker.Name == member.Name && vm.Marker.Pool == member.PoolKey().String()
	return byName || vm.Marker.UID == string(member.UID)
}

// Owns reports whether a VM is the member's. Once the instance UUID is recorded, nothing else counts.
func Owns(member *hub.Member, vm *platform.Summary) bool {
	recorded := member.Status.Record.InstanceUUID
	if recorded != "" {
		return vm.InstanceUUID == recorded
	}
	return resembles(member, vm)
}

// resembles reports whether a VM is a candidate for a member that has recorded no instance UUID. A copy of the
// member's VM resembles it too.
func resembles(member *hub.Member, vm *platform.Summary) bool {
	sameName := vm.Name == member.VMName()
	if vm.Origin == platform.Original && vm.Marker.UID == string(member.UID) && member.Status.Record.ID == "" {
		return true
	}
	if vm.BIOSUUID == expectedUUID(member) {
		owner := member.Status.VM.OwnerUID
		if owner != "" {
			return vm.Marker.UID == owner || markerNames(member, vm)
		}
		// agent-forge-operator writes no marker, or one with only the UID of a record that may since have been restored.
		unmarked := vm.Marker.UID == "" || (vm.Marker.Pool == "" && sameName)
		return unmarked || markerNames(member, vm)
	}
	if member.Status.VM.BIOSUUID != "" {
		return false
	}
	// A renamed VM still has the UUID that it was made with.
	return markerNames(member, vm) && (sameName || isOriginal(vm) || vm.BIOSUUID == derivedUUID(vm.Marker.UID))
}

// recordVM notes a VM's identity on its record. It refuses to replace an instance UUID that another attempt has
// recorded meanwhile.
func (j *job) recordVM(member *hub.Member, vm *platform.VM) error {
	record := &member.Status.Record
	if record.InstanceUUID != "" && record.InstanceUUID != vm.InstanceUUID {
		return problem.Transient(reasonCreateUnsettled, "another attempt has recorded another VM")
	}
	if record.Server == "" {
		j.adopt(member, vm)
	}
	// The BIOS UUID in the intent was only a wish, if the platform chooses its own.
	wishedOnly := record.ID == "" && vm.Origin == platform.Original
	RecordDisks(record, vm)
	RecordParts(record, vm)
	record.Server = j.platform.Server()
	record.InstanceUUID = vm.InstanceUUID
	record.ID = vm.ID
	record.Size.CPUs = vm.CPUs
	record.Size.MemoryMiB = vm.MemoryMiB
	record.CreatingSince = nil
	record.SendWindowSeconds = 0
	record.Folder = ""

	seen := &member.Status.VM
	earlier := strings.ToLower(seen.BIOSUUID)
	if earlier != "" && earlier != vm.BIOSUUID && !wishedOnly {
		former := append(record.FormerBIOSUUIDs, earlier)
		record.FormerBIOSUUIDs = slices.DeleteFunc(former, func(biosUUID string) bool { return biosUUID == vm.BIOSUUID })
	}
	seen.Name = member.VMName()
	seen.BIOSUUID = vm.BIOSUUID
	seen.MACAddress = vm.MAC
	seen.OwnerUID = cmp.Or(seen.OwnerUID, vm.Owner)
	return nil
}

// adopt records a VM that was found and not made. It counts as started and up to date, because taking it over must
// neither power it on nor replace it.
func (j *job) adopt(member *hub.Member, vm *platform.VM) {
	record := &member.Status.Record
	record.AgentNamespace = j.Host(member).AgentNamespace
	record.FailureDomain = j.AdoptedDomain(member)
	record.TemplateHash = j.Pool.TemplateHash(record.FailureDomain)
	record.ISOURLHash = j.ISO().URLHash
	// NMStateConfigs may change the URL before it is ever downloaded, so the part of the recipe that is known is kept.
	record.ISORecipe = j.ISO().SpecHash
	record.KeepSystemDisk = j.Pool.KeepsSystemDiskOf(member)
	adoptSlot(member, vm)
	record.Restored = member.Status.VM.BIOSUUID == "" && vm.Marker.UID != string(member.UID)
	markStarted(member, "Adopted", "the existing VM "+vm.Name+" was taken over")
}
