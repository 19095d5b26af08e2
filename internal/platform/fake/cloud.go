// Package fake is a platform in memory, for tests of the lifecycle. It passes the same contract as the real ones.
package fake

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// ImageStore is the ID of the image store that every Cloud has.
const ImageStore = "images"

// The size of a new VM, and of each disk.
const (
	CPUs      = 4
	MemoryMiB = 16384
	DiskBytes = 120 << 30
)

// Cloud is a platform in memory. Its exported fields and the VMs that it returns may be changed between calls, and
// from inside its hooks. While a Watch runs, such a change goes through Edit.
type Cloud struct {
	// Before, if set, is called ahead of each call, and an error fails the call. After is called once a change has
	// taken effect, and an error stands for a lost reply.
	Before, After func(Call) error

	// Address is what Server returns.
	Address string
	// Broken, if set, is what Check finds.
	Broken error
	// Unfit, if set, is what only CheckTemplate finds.
	Unfit error
	// Full has the failure domains in which no VM can be created.
	Full map[string]bool
	// Stores has the image stores, by ID.
	Stores map[string]Store
	// Hosts is how many VMs can be kept apart.
	Hosts int
	// LoginLost makes Reopen find no login.
	LoginLost bool
	// CreateTakes is how long after a create call its VM appears.
	CreateTakes time.Duration

	mu     sync.Mutex
	serial int
	vms    []*VM
	// creating has the VMs whose create call is still running.
	creating []creation
	images   map[string]int64
	partials map[upload]bool
	// apart has, for each pool name, the ID of the hub that keeps each VM apart.
	apart   map[hub.PoolKey]map[string]string
	listing *platform.Listing
	calls   []Call
	// credentials has each content that a Secret was opened with, and logins the index of each Secret's last one.
	credentials []string
	logins      map[string]int
}

// Call describes a call to the platform.
type Call struct {
	// Method is the name of a method of platform.Platform or platform.Controls.
	Method string
	// VM is the VM that a control acts on, or that Create is to make.
	VM *VM
	// Store is the image store that the call is about, if any.
	Store string
}

// upload is one pool's upload to a path.
type upload struct {
	pool hub.PoolKey
	path string
}

type creation struct {
	vm     *VM
	scope  string
	endsAt time.Time
}

// New returns a cloud with no VMs and no images.
func New() *Cloud {
	return &Cloud{
		Address:  "cloud.example",
		Full:     map[string]bool{},
		Stores:   map[string]Store{ImageStore: {}},
		Hosts:    3,
		images:   map[string]int64{},
		partials: map[upload]bool{},
		apart:    map[hub.PoolKey]map[string]string{},
		logins:   map[string]int{},
	}
}

// VMs returns the VMs that exist, oldest first.
func (c *Cloud) VMs() []*VM {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finishCreates()
	return slices.Clone(c.vms)
}

// Creating returns the VMs whose create call is still running.
func (c *Cloud) Creating() []*VM {
	c.mu.Lock()
	defer c.mu.Unlock()
	var vms []*VM
	for _, running := range c.creating {
		vms = append(vms, running.vm)
	}
	return vms
}

// Add puts a VM on the platform as somebody else would, and gives it an ID.
func (c *Cloud) Add(vm VM) *VM {
	c.mu.Lock()
	defer c.mu.Unlock()
	vm.ID = c.newID("vm")
	vm.InstanceUUID = cmp.Or(vm.InstanceUUID, c.newID("instance"))
	c.vms = append(c.vms, &vm)
	return &vm
}

// Remove takes a VM off the platform as somebody else would. Its disks stay as they are.
func (c *Cloud) Remove(vm *VM) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.vms = slices.DeleteFunc(c.vms, func(other *VM) bool { return other == vm })
}

// AttachVolume gives a VM a disk of somebody else's.
func (c *Cloud) AttachVolume(vm *VM) *Disk {
	c.mu.Lock()
	defer c.mu.Unlock()
	volume := c.newDisk(-1)
	volume.Volume = true
	vm.Disks = append(vm.Disks, volume)
	return volume
}

// AttachDisk gives a VM a plain disk of somebody else's, in a slot.
func (c *Cloud) AttachDisk(vm *VM, slot int) *Disk {
	c.mu.Lock()
	defer c.mu.Unlock()
	disk := c.newDisk(slot)
	vm.Disks = append(vm.Disks, disk)
	return disk
}

// Copy restores a backup of a VM beside it. The copy is off, and has the same BIOS UUID, marker, MACs and disk IDs.
func (c *Cloud) Copy(vm *VM, name string) *VM {
	restored := c.Add(VM{Name: name, BIOSUUID: vm.BIOSUUID, Marker: vm.Marker, MACs: vm.MACs})
	for _, disk := range vm.Disks {
		c.AttachDisk(restored, disk.Slot).ID = disk.ID
	}
	return restored
}

// Reregister gives a VM a new ID, as when it is taken out of the inventory and put back.
func (c *Cloud) Reregister(vm *VM) {
	c.mu.Lock()
	defer c.mu.Unlock()
	vm.ID = c.newID("vm")
}

func (c *Cloud) newDisk(slot int) *Disk {
	key := c.newID("disk")
	return &Disk{key: key, ID: key, File: key + ".vmdk", Slot: slot, Bytes: DiskBytes}
}

// Images returns the paths of the images, and of the uploads that were cut off.
func (c *Cloud) Images() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var partials []string
	for partial := range c.partials {
		partials = append(partials, partial.path+".part")
	}
	slices.Sort(partials)
	return append(slices.Sorted(maps.Keys(c.images)), partials...)
}

// DropImage deletes an image as somebody else would.
func (c *Cloud) DropImage(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.images, path)
}

// KeptApart returns the sorted IDs of the VMs that a pool has asked to keep apart.
func (c *Cloud) KeptApart(pool hub.PoolKey) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.apart[pool]))
}

// Count returns how often a method has been let through.
func (c *Cloud) Count(method string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	count := 0
	for _, call := range c.calls {
		if call.Method == method {
			count++
		}
	}
	return count
}

func (c *Cloud) newID(kind string) string {
	c.serial++
	return kind + "-" + strconv.Itoa(c.serial)
}

func (c *Cloud) finishCreates() {
	c.creating = slices.DeleteFunc(c.creating, func(running creation) bool {
		ended := !time.Now().Before(running.endsAt)
		if ended {
			c.vms = append(c.vms, running.vm)
		}
		return ended
	})
}

// read runs a call that changes nothing.
func (c *Cloud) read(ctx context.Context, call Call, body func() error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if c.Before != nil {
		if err := c.Before(call); err != nil {
			return err
		}
	}
	// A caller that has given up on a call in the queue learns nothing more of it.
	if ctx.Err() != nil {
		return ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finishCreates()
	c.calls = append(c.calls, call)
	if c.Stores[call.Store].Dead {
		return deadStore(call.Store)
	}
	return body()
}

// change runs a call that has an effect, whose reply can be lost.
func (c *Cloud) change(ctx context.Context, call Call, body func() error) error {
	err := c.read(ctx, call, body)
	if err == nil && c.After != nil {
		return c.After(call)
	}
	return err
}

// Unreachable returns the error of a platform that is down, for a hook to return.
func Unreachable() error {
	return platform.Classify(problem.Transient("PlatformUnreachable", "cannot reach the platform"), platform.ErrUnreachable)
}
