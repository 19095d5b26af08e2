package vsphere

import (
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// Inspection is as much of a pool's site as exists, so that one wrong name does not hide other findings.
type Inspection struct {
	session    *Session
	spec       *v1alpha1.VsphereAgentPoolSpec
	root       *node
	datacenter *node
	// shared has what is the same in every failure domain. placements leaves out those that are cordoned or draining.
	shared     *Placement
	placements []*Placement
	sessionKey string
}

// Room is the free space for VMs in one failure domain.
type Room struct {
	// Storage names the datastore or the datastore cluster.
	Storage   string
	FreeBytes int64
	// Starts says that one more VM can start. FullVMs is how many fit once their thin disks have filled.
	Starts  bool
	FullVMs int64
}

// Rooms has an entry for each storage of the pool that is usable.
func (in *Inspection) Rooms() []Room {
	// A full VM takes its swap file and all of its disks.
	fullVMBytes := int64(in.spec.Template.MemoryMiB) * mib
	for _, size := range diskSizes(&in.spec.Template) {
		fullVMBytes += size
	}
	var rooms []Room
	for _, p := range in.placements {
		if len(p.datastores) == 0 {
			continue
		}
		room := Room{Storage: p.storage.String()}
		for _, store := range p.datastores {
			free := store.datastore.FreeSpace
			room.FreeBytes += free
			room.FullVMs += free / max(1, fullVMBytes)
			room.Starts = room.Starts || free >= p.spaceNeeded()
		}
		if !slices.Contains(rooms, room) {
			rooms = append(rooms, room)
		}
	}
	return rooms
}
