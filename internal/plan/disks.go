package plan

import (
	"slices"

	"github.com/poolforge/poolforge/internal/platform"
)

// OwnDisk is a disk that a VM was made with, as its record has it. Its place in the list is its slot.
type OwnDisk struct {
	// ID is empty for a disk that nobody saw made. File is empty in a record of the first release.
	ID, File string
}

// MatchDisks finds the VM's own disks among those attached. found parallels own, with nil where there is no such disk.
// doubtful are the disks that may be the VM's own, which cannot be told from another's and so are kept.
func MatchDisks(own []OwnDisk, attached []platform.Disk) (found []*platform.Disk, doubtful []*platform.Disk) {
	found = make([]*platform.Disk, len(own))
	for slot, recorded := range own {
		found[slot] = matchDisk(recorded, slot, attached)
	}
	for i := range attached {
		disk := &attached[i]
		if disk.Volume || slices.Contains(found, disk) {
			continue
		}
		for slot, recorded := range own {
			if found[slot] == nil && (disk.Slot == slot || slices.Contains(disk.IDs, recorded.ID)) {
				doubtful = append(doubtful, disk)
				break
			}
		}
	}
	return found, doubtful
}

// matchDisk wants two witnesses out of the ID, the file and the slot. A migration changes the file and a restore the
// ID, while a backup's disk that is attached to recover a file has the ID alone.
func matchDisk(recorded OwnDisk, slot int, attached []platform.Disk) *platform.Disk {
	var best *platform.Disk
	for i := range attached {
		disk := &attached[i]
		sameID := recorded.ID != "" && slices.Contains(disk.IDs, recorded.ID)
		sameFile := recorded.File != "" && disk.File == recorded.File
		sameSlot := disk.Slot == slot
		switch {
		case disk.Volume:
		case sameID && sameFile:
			return disk
		case sameID && sameSlot:
			best = disk
		// A new disk gets the slot and the file name that a removed one has left. Only the system disk is never removed.
		case sameFile && sameSlot && slot == 0:
			best = disk
		}
	}
	return best
}
