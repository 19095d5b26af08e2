// Package platform is the seam between a VM's lifecycle and the cloud that runs the VM.
//
// Every implementation passes the suite in the package contract. Three rules hold for every method:
//   - It can be repeated. A second call, after a success or a failure, does no more than the first was to do.
//     Create is the exception, and says so.
//   - A failed read is an error. Only an answer from the platform says that something does not exist.
//   - An error is a problem.Problem, which says whether a retry may help or a person must act.
package platform

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

// Driver opens the platform of one kind of pool.
type Driver interface {
	// Open returns the platform as a pool's spec and credentials describe it. It makes no call, and fails only if
	// the Secret cannot be understood. Pools with the same credentials share a login.
	Open(pool *hub.Pool, credentials *corev1.Secret) (Platform, error)

	// Reopen is Open with the login that this process still holds for the pool's Secret, which is gone.
	// It returns nil if there is none.
	Reopen(pool *hub.Pool) Platform
}

// Drivers has the driver for each kind of pool.
type Drivers map[*hub.Kind]Driver

// Platform is a cloud as one pool sees it.
type Platform interface {
	// Connect learns what Server needs to know, if that takes a login. Any other call that succeeds does so too.
	Connect(ctx context.Context) error

	// Server is the cloud's address, with whatever else decides which VMs the login sees. IDs mean something only on
	// the server that gave them out.
	Server() string

	// Login is the same for all pools that share a login, and differs for any other credentials. It holds no secret.
	// It means something only in this process.
	Login() string

	// Watch calls changed for each VM that the login sees, and again whenever its Summary changes, until ctx ends or
	// the watch breaks. vm is nil for a VM that is gone. It always returns an error. Like a Listing, it proves nothing.
	// It is about the login, not the pool.
	Watch(ctx context.Context, changed func(id string, vm *Summary)) error

	// Check logs in and finds everything that the pool's spec names. It changes nothing, and its error joins
	// every problem found. A service that only the upkeep needs, such as that for tags, may be down, and so may
	// all that only a cordoned or draining failure domain names.
	Check(ctx context.Context) (Site, error)

	// CheckTemplate finds all that `poolforge check` would fail the pool's next VM for, once another VM has gone
	// to make room for it. That is more than Check finds, and takes more calls.
	CheckTemplate(ctx context.Context, trade Trade) error
	// KeepApart asks the platform to run the VMs on different hosts, and forgets any that it was given earlier.
	// If some must share a host, it says so in words.
	KeepApart(ctx context.Context, spread Spread) (crowded string, err error)

	VMs
	Images
}

// Trade describes a VM that is to go so that a new one can be made.
type Trade struct {
	InstanceUUID string
	Size         v1alpha1.VMSize
	// Remains says which of its parts go with it.
	Remains Remains
	// ForDevices says that it goes for its PCI devices.
	ForDevices bool
}

// Site is what the lifecycle needs to know of where a pool's things go.
type Site struct {
	// ImageStore is the ID of the place that holds the pool's images, unless Stores says otherwise.
	ImageStore string
	// Stores is empty unless some failure domain names its own. It leaves out the domains that are cordoned or draining.
	Stores []Store
	// Networks has an entry for each failure domain, unless the platform hands out addresses itself.
	Networks []v1alpha1.DomainNetworks
	// Flavor has the CPUs and the memory of a new VM, if the spec does not give them.
	Flavor v1alpha1.VMSize
}

// VMs finds and makes VMs. A VM that was found carries its own Controls.
type VMs interface {
	// List returns every VM that the account sees, as they were at most maxAge ago. It is cheap, and proves nothing.
	List(ctx context.Context, maxAge time.Duration) (*Listing, error)

	// Get reads the VM with an ID. It returns nil only if the platform says that there is none.
	Get(ctx context.Context, id string) (*VM, error)

	// Find reads the VMs with a UUID. An instance UUID fits one at most. A copy of a VM can share its BIOS UUID.
	Find(ctx context.Context, by UUIDKind, uuid string) ([]*VM, error)

	// FindMade reads the VMs that a Create which was given these UUIDs may have made, and perhaps copies of them.
	FindMade(ctx context.Context, biosUUID, instanceUUID string) ([]*VM, error)

	// Create places a VM and makes it with its marker. The VM is powered off, if the platform can make it so. A second
	// call can make a second VM, so the caller looks first, and calls again only if it finds none, or one
	// that is Unfinished or an Original, which that call then returns.
	// Once the journal has the intent, a call that fails may still make the VM or leave parts of it, unless
	// the error is ErrRefused.
	Create(ctx context.Context, vm NewVM, journal Journal) (*VM, error)

	// Await returns when a create call has ended, well or badly. The caller looks for the VM to learn which.
	// A call that the platform does not remember has ended.
	Await(ctx context.Context, attempt Attempt) error

	// Sweep removes what was made for a VM that is gone, or that never came to be. It returns when that is gone too,
	// and says in words what it has left because it may be somebody else's.
	Sweep(ctx context.Context, remains Remains) (leftBehind string, err error)
}

// UUIDKind says which of a VM's UUIDs is meant.
type UUIDKind int

// Kinds of UUID.
const (
	ByInstanceUUID UUIDKind = iota
	ByBIOSUUID
)

// Journal lets Create leave a trail, by which another process can learn what became of the call.
type Journal interface {
	// Intend records that the call is about to be sent to a scope, for a VM on the named storage. The call is sent
	// only if this succeeds, and not after the time that it returns. Its answer is awaited beyond that time.
	// A creation that takes several calls asks again when that time is up.
	Intend(ctx context.Context, scope, storage string) (sendBy time.Time, err error)
	// Accepted notes the receipt of a call that the platform is working on.
	Accepted(ctx context.Context, receipt string)
}

// Attempt identifies a create call by what its Journal was told.
type Attempt struct {
	// Receipt names the very call. Without one, every call that is running in Scope is awaited.
	Receipt, Scope string
}
