package vm

import (
	"cmp"
	"context"
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// RecordParts notes what else was made for the VM. A part that somebody takes off the VM stays on record.
func RecordParts(record *v1alpha1.VMRecord, vm *platform.VM) {
	for _, part := range vm.Parts {
		if !slices.Contains(record.Parts, part) {
			record.Parts = append(record.Parts, part)
		}
	}
}

// RemainsOf says what may be swept up after the record's VM, whose parts carry that owner.
func RemainsOf(record *v1alpha1.VMRecord, owner string) platform.Remains {
	remains := platform.Remains{Owner: owner, Listed: record.ID != "", Parts: record.Parts}
	for _, disk := range ownDisks(record, &platform.VM{}) {
		if disk.ID != "" {
			remains.Erase = append(remains.Erase, disk.ID)
		}
	}
	return remains
}

// sweep removes what is left of a VM that is gone. The caller has proven that the VM may go. Even a record with no
// intent is looked after, because a call can arrive after its creation has been given up.
func (j *job) sweep(ctx context.Context) error {
	j.vmIsDown = true
	record := &j.member.Status.Record
	if record.Restored {
		j.warnOfUnprovenParts(ctx)
		return nil
	}
	remains := RemainsOf(record, cmp.Or(j.member.Status.VM.OwnerUID, string(j.member.UID)))
	remains.Image = j.member.InheritedImage
	// The disk of a VM that was never started is empty.
	stage := j.Stage(j.member)
	remains.KeepSystemDisk = j.Pool.KeepsSystemDiskOf(j.member) && stage != plan.Creating && stage != plan.Pending
	leftBehind, err := j.platform.Sweep(ctx, remains)
	if err == nil {
		j.warn(ctx, "FilesLeftBehind", leftBehind)
	}
	return err
}

func (j *job) warnOfUnprovenParts(ctx context.Context) {
	record := &j.member.Status.Record
	if len(record.Parts) == 0 {
		return
	}
	names := slices.Clone(record.DiskFiles)
	for _, part := range record.Parts {
		names = append(names, part.Role+" "+part.ID)
	}
	j.warn(ctx, "FilesLeftBehind", "the VM was adopted by its marker alone, so these are kept: "+problem.List(names))
}
