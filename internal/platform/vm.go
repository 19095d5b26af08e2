package platform

import (
	"context"
	"slices"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// Marker is the note on a VM that says whose it is. Copies of the VM carry it too.
type Marker struct {
	// UID and Name are those of the VM's record. agent-forge-operator writes the UID alone, or nothing.
	UID, Name string
	// Pool is "<namespace>/<name>".
	Pool string
	// Hub names the hub of the pool. The first release wrote none.
	Hub string
	// Disks is how many disks the VM was made with.
	Disks int
	// Addresses is one word that lists the VM's static addresses. Only a platform that takes MACs is given one.
	Addresses string
}

// NewVM is what tells one VM of a pool from another.
type NewVM struct {
	Name string
	// A platform that chooses UUIDs itself gives the VM others, and an Origin instead.
	BIOSUUID, InstanceUUID string
	// Address, if set, is the IP address of the first adapter. Only a platform that hands out addresses is given one.
	Address string
	// MACs has the fixed address of each adapter that has one, by the adapter's index. Only a platform that names
	// its Networks is given any.
	MACs map[int]string
	// Domain is one of the pool's failure domains.
	Domain string
	Marker Marker
	// Image is what the VM boots until its disk holds a system. It is in the store of that domain.
	Image Image
}

// Summary is a VM as a Listing shows it.
type Summary struct {
	ID, Name string
	// InstanceUUID stays with the VM when it is moved or registered again, and no copy on the same server has it.
	// BIOSUUID is what the guest sees: it can be changed, and a copy can have it too.
	// Both are in lower case, and empty if the platform cannot read the VM.
	InstanceUUID, BIOSUUID string
	Marker                 Marker
	Origin                 Origin
	PoweredOn              bool
	// CPUs and MemoryMiB are the VM's size as it is. They are zero if the platform cannot read the VM.
	CPUs      int32
	MemoryMiB int64
	// Revision changes with the VM's settings, such as its disks.
	Revision string
	// Trouble says why the VM does not run, with one of the reasons of this package. It is nil for one that runs.
	Trouble error
}

// Origin is a platform's own word on whether a VM is the very one that a create call made.
type Origin int

// Origins.
const (
	// OriginUnknown leaves it to the VM's UUIDs.
	OriginUnknown Origin = iota
	Original
	Copy
)

// VM is a VM as it was just read.
type VM struct {
	Summary
	// MAC is the first adapter's address, in lower case with hyphens.
	MAC   string
	Disks []Disk
	// Parts are what else was made for the VM, and Owner is the UID that they carry. Sweep needs both.
	Parts []v1alpha1.Part
	Owner string
	// Unfinished says that the VM's creation is under way or has failed. Create takes it from there.
	Unfinished bool
	// Place says in words where the VM runs and is stored. Only Create sets it.
	Place string
	// Stopped says that there is nothing for PowerOff to do. A suspended VM is neither stopped nor powered on.
	Stopped bool
	// Changeable says that the platform would take a change to the VM's settings now.
	Changeable bool

	Controls
}

// Disk is a disk that is attached to a VM.
type Disk struct {
	// Key tells it from the VM's other disks.
	Key string
	// IDs are those of the disk and of its snapshots, the disk's own last. A copy of the disk has them too, and a
	// restore can change them.
	IDs []string
	// File is where the disk is, in words that a person can look for. A migration changes it.
	File string
	// Slot counts the places that a new VM's disks are put in, from 0 for the system disk. It is -1 for any other place.
	Slot int
	// Bytes is its capacity.
	Bytes int64
	// Volume says that it is of a kind that no pool makes, such as a cluster's persistent volume.
	Volume bool
}

// Controls change the VM that they were read with, and rely on that reading. Once the VM is gone, Destroy succeeds
// and any other change fails.
type Controls interface {
	// Prepare gives a new VM whatever the create call could not. It comes before the first PowerOn.
	Prepare(ctx context.Context) error

	// Tag gives the VM the pool's tags. The VM works without them.
	Tag(ctx context.Context) error

	// PowerOn starts the VM. One that runs already is no error.
	PowerOn(ctx context.Context) error

	// PowerOff stops the VM without waiting for its guest. One that is off already is no error.
	PowerOff(ctx context.Context) error

	// Mark replaces the VM's marker, and keeps what people wrote beside it.
	Mark(ctx context.Context, marker Marker) error

	// Eject takes the image with that path out of the VM, or with no path any image of a pool.
	Eject(ctx context.Context, imagePath string) error

	// PlanTeardown works out how to remove the VM and erase no data but the disks with those keys. It changes nothing.
	// keepDirectory is what an earlier plan found. The error says what a person must do first, as when a snapshot
	// holds another's disk. Only the plan for a VM that is not powered on is final.
	PlanTeardown(ctx context.Context, erase []string, keepDirectory bool) (Teardown, error)

	// Detach makes one change towards a teardown that is not Ready. The caller then reads the VM and plans again.
	Detach(ctx context.Context, teardown Teardown) error

	// Destroy removes a VM that is not powered on, by a teardown that is Ready. Its disks are gone at the latest after Sweep.
	Destroy(ctx context.Context, teardown Teardown) error
}

// Teardown is how a VM is removed without harm to data that is not its own.
type Teardown struct {
	// Erase has the keys of the disks to erase.
	Erase []string
	// Detached has the files of the other disks, which survive.
	Detached []string
	// Ready says that there is nothing left for Detach to do.
	Ready bool
	// KeepDirectory says that another's disk lies among the VM's files, or may, so that those must stay.
	// The caller remembers this for a later plan.
	KeepDirectory bool
	// LeftBehind says which of the VM's files stay on the platform, and why. It is empty if none do.
	LeftBehind string
}

// Remains is what a VM's record knows of the things that were made for the VM.
type Remains struct {
	// Owner is the VM's, or else the InstanceUUID that Create was given.
	Owner string
	// Listed says that the VM was seen whole, so that only its Parts and the disks to Erase go. Anything else that
	// carries the Owner is then a copy. Otherwise the Owner alone decides.
	Listed bool
	Parts  []v1alpha1.Part
	// Erase has the IDs of the VM's own disks.
	Erase []string
	// KeepSystemDisk spares that disk in either case.
	KeepSystemDisk bool
	// Image is the ID of an image that agent-forge-operator stored for the VM. It goes with its last user.
	Image string
}

// Covers reports whether a disk or a part that carries the Owner is the VM's own.
func (r Remains) Covers(id string) bool {
	isPart := slices.ContainsFunc(r.Parts, func(part v1alpha1.Part) bool { return part.ID == id })
	return !r.Listed || isPart || slices.Contains(r.Erase, id)
}
