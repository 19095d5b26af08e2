package hub

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// PoolStatus is the status that pools of every kind have.
type PoolStatus = v1alpha1.PoolStatus

// Pool is a view of a pool of any kind. It may share memory with the cache, so only a write's callback changes it.
type Pool struct {
	*metav1.ObjectMeta
	Kind   *Kind
	Spec   PoolSpec
	Status *PoolStatus
	// Object is the resource itself, for Events and for the platform, which knows its type.
	Object client.Object

	// stored differs from Object while the API server holds the status in an earlier format.
	stored client.Object
}

// PoolSpec is the part of a pool's spec that does not depend on its platform.
type PoolSpec struct {
	HostedCluster, NodePool, InfraEnv string
	ControlPlaneNamespace             string
	Secret                            types.NamespacedName

	NamePrefix string
	// Disks is how many disks a new VM has.
	Disks int
	// NeedsDevices says that it takes PCI devices.
	NeedsDevices bool
	// Adapters is how many network adapters it has, if the pool can have StaticAddresses.
	Adapters        int
	StaticAddresses []v1alpha1.StaticAddresses
	// Size is a new VM's, as far as the spec itself gives it.
	Size v1alpha1.VMSize
	// InstallationDisk, if set, is the path at which the host must show the system disk.
	InstallationDisk string
	// KeepSystemDisk says that the system disk outlasts its VM.
	KeepSystemDisk bool
	// Domains are the names of the failure domains. A pool that lists none has one, whose name is empty.
	Domains []string
	// Cordoned and Draining are those of them that get no new VMs.
	Cordoned, Draining []string
	AntiAffinity       bool

	// A VM without a usable Agent is replaced after DiscoveryTimeout, and reported after DiscoveryWarning. Zero means never.
	DiscoveryTimeout, DiscoveryWarning time.Duration

	Agent            v1alpha1.AgentSpec
	ISO              v1alpha1.ISOSpec
	Scaling          v1alpha1.ScalingSpec
	Rollout          v1alpha1.RolloutSpec
	CleanupPolicy    v1alpha1.CleanupPolicy
	ManagementPolicy v1alpha1.ManagementPolicy
}

func diskBytes(systemGiB int32, more []v1alpha1.AdditionalDisk) int64 {
	total := int64(systemGiB)
	for _, disk := range more {
		total += int64(disk.SizeGiB)
	}
	return total << 30
}

// ViewPool returns the view of a pool resource, with its status in the current format. It leaves the object as it is.
func (k *Kind) ViewPool(stored client.Object) *Pool {
	pool := k.poolAsStored(stored)
	if pool.Status.Format < statusFormat {
		pool = k.poolAsStored(stored.DeepCopyObject().(client.Object))
		pool.stored = stored
		migratePool(pool)
	}
	return pool
}

func (k *Kind) poolAsStored(object client.Object) *Pool {
	pool := k.resources.poolView(object)
	pool.Kind = k
	pool.Object = object
	pool.stored = object
	return &pool
}

// Key names the pool.
func (p *Pool) Key() PoolKey {
	return PoolKey{Kind: p.Kind, NamespacedName: client.ObjectKeyFromObject(p.Object)}
}

// DomainOfFound returns the failure domain of a VM that exists already. If the pool has no such domain it returns its
// first, whatever its state, because closing a domain moves no VM.
func (p *Pool) DomainOfFound(name string) string {
	if slices.Contains(p.Spec.Domains, name) {
		return name
	}
	return p.Spec.Domains[0]
}

// Domain returns the failure domain of a new VM. If the pool has no such domain it returns its first, by preference an active one.
func (p *Pool) Domain(name string) string {
	if slices.Contains(p.Spec.Domains, name) {
		return name
	}
	return append(p.ActiveDomains(), p.Spec.Domains...)[0]
}

// TemplateHash identifies the hardware and the placement of a new VM in one of the pool's failure domains.
func (p *Pool) TemplateHash(domain string) string {
	return p.Kind.resources.templateHash(p.Object, domain)
}

// PlatformReady reports whether the last survey found nothing wrong with the present spec.
func (p *Pool) PlatformReady() bool { return p.Status.Survey.ReadyGeneration == p.Generation }

// VMSize is that of a new VM. It reports false while that depends on a flavor that no survey has found.
func (p *Pool) VMSize() (v1alpha1.VMSize, bool) {
	size := p.Spec.Size
	if size.CPUs > 0 {
		return size, true
	}
	size.CPUs = p.Status.Survey.Flavor.CPUs
	size.MemoryMiB = p.Status.Survey.Flavor.MemoryMiB
	return size, size.CPUs > 0 && p.PlatformReady()
}

// PatchMetadata changes the pool's metadata, and returns the pool as written.
func (p *Pool) PatchMetadata(ctx context.Context, c client.Client, change func(*Pool)) (*Pool, error) {
	written, err := Patch(ctx, c, p.stored, func(object client.Object) error {
		change(p.Kind.poolAsStored(object))
		return nil
	})
	return p.Kind.ViewPool(written), err
}

// PatchStatus changes the pool's status, and writes nothing if that stays the same. It returns the version that
// the change was applied to, and the result.
func (p *Pool) PatchStatus(ctx context.Context, c client.Client, change func(*Pool) error) (before, after *Pool, err error) {
	written, err := retryOnConflict(ctx, c, p.stored, func(stored, edited client.Object) error {
		before = p.Kind.poolAsStored(stored)
		pool := p.Kind.poolAsStored(edited)
		migratePool(pool)
		if err := change(pool); err != nil {
			return err
		}
		if Equal(before.Status, pool.Status) {
			return nil
		}
		return c.Status().Patch(ctx, edited, guardedPatch(stored))
	})
	return before, p.Kind.ViewPool(written), err
}
