package fake

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// VM is a virtual machine of a Cloud.
type VM struct {
	ID, Name                    string
	BIOSUUID, InstanceUUID      string
	Domain                      string
	Marker                      platform.Marker
	PoweredOn, Prepared, Tagged bool
	CPUs                        int32
	MemoryMiB                   int64
	// MACs are the fixed ones, by adapter.
	MACs map[int]string
	// Image is the File of the image in its drive, if any.
	Image string
	Disks []*Disk
	// InDirectory are disks of others that lie among the VM's files, and InSnapshot those that a snapshot of the VM
	// refers to. Attached or not, they are erased with the VM unless the teardown sees to them.
	InDirectory, InSnapshot []*Disk
	// Trouble, if set, is one of the package platform's reasons why a VM does not run.
	Trouble string
}

// Disk is a disk that is, or was, attached to a VM.
type Disk struct {
	key      string
	ID, File string
	Slot     int
	Bytes    int64
	// Volume says that it shows as a volume, which is never one of a VM's original disks.
	Volume bool
	// Erased says that its data is gone.
	Erased bool
}

func (vm *VM) trouble() error {
	switch {
	case vm.Trouble != "":
		return problem.Config(vm.Trouble, "the VM does not run (%s)", vm.Trouble)
	case !vm.PoweredOn:
		return problem.Config(platform.ReasonPoweredOff, "the VM was powered off")
	}
	return nil
}

func (vm *VM) summary() platform.Summary {
	summary := platform.Summary{ID: vm.ID, Name: vm.Name, PoweredOn: vm.PoweredOn, Trouble: vm.trouble()}
	if vm.Trouble != platform.ReasonInaccessible {
		summary.InstanceUUID = vm.InstanceUUID
		summary.BIOSUUID = strings.ToLower(vm.BIOSUUID)
		summary.Marker = vm.Marker
		summary.CPUs = vm.CPUs
		summary.MemoryMiB = vm.MemoryMiB
		for _, disk := range vm.Disks {
			summary.Revision += disk.key + strconv.FormatInt(disk.Bytes, 10)
		}
	}
	return summary
}

func (c *Cloud) present(vm *VM) *platform.VM {
	asRead := *vm
	asRead.Disks = slices.Clone(vm.Disks)
	presented := &platform.VM{
		Summary:    vm.summary(),
		MAC:        strings.ReplaceAll(cmp.Or(vm.MACs[0], "02:00:00:00:00:01"), ":", "-"),
		Stopped:    !vm.PoweredOn && vm.Trouble != platform.ReasonSuspended,
		Changeable: vm.Trouble == "" || vm.Trouble == platform.ReasonSuspended,
		Controls:   controls{cloud: c, vm: vm, asRead: &asRead},
	}
	for _, disk := range vm.Disks {
		shown := platform.Disk{Key: disk.key, IDs: []string{disk.ID}, File: disk.File, Slot: disk.Slot, Bytes: disk.Bytes, Volume: disk.Volume}
		presented.Disks = append(presented.Disks, shown)
	}
	return presented
}

// controls implements platform.Controls. Like a real platform's, they plan with the VM as it was read, and act on the
// VM as it is.
type controls struct {
	cloud      *Cloud
	vm, asRead *VM
}

// exists also requires the ID that was read, since calls go by that.
func (c controls) exists() bool { return slices.Contains(c.cloud.vms, c.vm) && c.vm.ID == c.asRead.ID }

func (c controls) change(ctx context.Context, method string, body func() error) error {
	return c.cloud.change(ctx, Call{Method: method, VM: c.vm}, func() error {
		if !c.exists() {
			return problem.Transient("PlatformError", "there is no VM %s", c.asRead.ID)
		}
		if c.vm.Trouble == platform.ReasonInaccessible || c.vm.Trouble == platform.ReasonHostDisconnected {
			return c.vm.trouble()
		}
		return body()
	})
}

func (c controls) Prepare(ctx context.Context) error {
	return c.change(ctx, "Prepare", func() error {
		c.vm.Prepared = true
		return nil
	})
}

func (c controls) Tag(ctx context.Context) error {
	return c.change(ctx, "Tag", func() error {
		c.vm.Tagged = true
		return nil
	})
}

func (c controls) PowerOn(ctx context.Context) error {
	return c.change(ctx, "PowerOn", func() error {
		c.vm.PoweredOn = true
		return nil
	})
}

func (c controls) PowerOff(ctx context.Context) error {
	return c.change(ctx, "PowerOff", func() error {
		c.vm.PoweredOn = false
		if c.vm.Trouble != platform.ReasonOrphaned {
			c.vm.Trouble = ""
		}
		return nil
	})
}

func (c controls) Mark(ctx context.Context, marker platform.Marker) error {
	return c.change(ctx, "Mark", func() error {
		c.vm.Marker = marker
		return nil
	})
}

func (c controls) Eject(ctx context.Context, imagePath string) error {
	return c.change(ctx, "Eject", func() error {
		if strings.HasSuffix(c.vm.Image, imagePath) {
			c.vm.Image = ""
		}
		return nil
	})
}

func (c controls) PlanTeardown(_ context.Context, erase []string, keepDirectory bool) (platform.Teardown, error) {
	vm := c.asRead
	if vm.Trouble == platform.ReasonHostDisconnected {
		return platform.Teardown{}, vm.trouble()
	}
	if vm.Trouble == platform.ReasonOrphaned {
		return platform.Teardown{Ready: true, LeftBehind: "the disks of the orphaned VM stay"}, nil
	}
	if len(vm.InSnapshot) > 0 {
		return platform.Teardown{}, problem.Config("SnapshotHoldsVolume", "a snapshot would take %s with it; delete the snapshot", vm.InSnapshot[0].File)
	}
	teardown := platform.Teardown{Erase: erase, KeepDirectory: keepDirectory || len(vm.InDirectory) > 0}
	for _, disk := range vm.Disks {
		if !slices.Contains(erase, disk.key) {
			teardown.Detached = append(teardown.Detached, disk.File)
		}
	}
	teardown.Ready = len(teardown.Detached) == 0
	if teardown.KeepDirectory {
		teardown.LeftBehind = "the VM's directory stays, because it holds a disk that is not the VM's own"
	}
	return teardown, nil
}

func (c controls) Detach(ctx context.Context, teardown platform.Teardown) error {
	return c.change(ctx, "Detach", func() error {
		c.vm.Disks = slices.DeleteFunc(c.vm.Disks, func(disk *Disk) bool { return slices.Contains(teardown.Detached, disk.File) })
		return nil
	})
}

func (c controls) Destroy(ctx context.Context, teardown platform.Teardown) error {
	return c.cloud.change(ctx, Call{Method: "Destroy", VM: c.vm}, func() error {
		if !slices.Contains(c.cloud.vms, c.vm) {
			return nil
		}
		if !c.exists() {
			return problem.Transient("PlatformError", "the VM was registered again as %s", c.vm.ID)
		}
		if c.vm.PoweredOn || c.vm.Trouble == platform.ReasonInaccessible || c.vm.Trouble == platform.ReasonHostDisconnected {
			return problem.Transient("PlatformError", "the VM %s cannot be destroyed in its present state", c.vm.ID)
		}
		lost := slices.Concat(c.vm.Disks, c.vm.InSnapshot)
		if !teardown.KeepDirectory {
			lost = append(lost, c.vm.InDirectory...)
		}
		for _, disk := range lost {
			disk.Erased = c.vm.Trouble != platform.ReasonOrphaned
		}
		c.cloud.vms = slices.DeleteFunc(c.cloud.vms, func(vm *VM) bool { return vm == c.vm })
		return nil
	})
}
