package hub

import (
	"cmp"
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// MemberStatus is the status that the records of every kind have.
type MemberStatus = v1alpha1.AgentStatus

// Member is a view of the record of one of a pool's VMs. It may share memory with the cache, so only a write's
// callback changes it, or the owner of a Copy.
type Member struct {
	*metav1.ObjectMeta
	Kind   *Kind
	Status *MemberStatus
	// Object is the resource itself.
	Object client.Object

	// Address is the IP address that a person has chosen for the VM, if any.
	Address string
	// Retained says that agent-forge-operator would never have destroyed this VM, whatever the pool says.
	// KeepSystemDisk says the same of that disk alone.
	Retained, KeepSystemDisk bool
	// InheritedImage is the ID of an image that agent-forge-operator stored for this VM and perhaps for others.
	InheritedImage string

	pool string
	// serverHash is all that agent-forge-operator kept of where the VM is.
	serverHash string
	// stored differs from Object while the API server holds the status in an earlier format.
	stored client.Object
}

// NewMember returns a record for the pool that has yet to be created.
func (p *Pool) NewMember(name string) *Member {
	member := p.Kind.memberAsStored(p.Kind.resources.newMember(p.Name))
	member.Namespace = p.Namespace
	member.Name = name
	return member
}

// KeepsSystemDiskOf reports whether the pool asks for that now, or did when the VM was made.
func (p *Pool) KeepsSystemDiskOf(member *Member) bool {
	return member.Status.Record.KeepSystemDisk || member.KeepSystemDisk || p.Spec.KeepSystemDisk
}

// ViewMember returns the view of a record, with its status in the current format. It leaves the object as it is.
func (k *Kind) ViewMember(stored client.Object) *Member {
	member := k.memberAsStored(stored)
	if member.Status.Format < statusFormat {
		member = member.Copy()
		member.stored = stored
		migrateMember(member)
	}
	return member
}

func (k *Kind) memberAsStored(object client.Object) *Member {
	member := k.resources.memberView(object)
	member.Kind = k
	member.Object = object
	member.stored = object
	return &member
}

// Copy returns a view that shares no memory with this one.
func (m *Member) Copy() *Member {
	return m.Kind.memberAsStored(m.Object.DeepCopyObject().(client.Object))
}

// Migrated reports whether the API server has yet to get the status in the current format.
func (m *Member) Migrated() bool { return m.stored != m.Object }

// PoolKey names the member's pool.
func (m *Member) PoolKey() PoolKey {
	return PoolKey{Kind: m.Kind, NamespacedName: types.NamespacedName{Namespace: m.Namespace, Name: m.pool}}
}

// VMName is the name that the member's VM has, or will have.
func (m *Member) VMName() string {
	return cmp.Or(m.Status.VM.Name, strings.TrimSpace(m.Annotations[v1alpha1.AnnotationVMName]), m.Name)
}

// MayBeOn reports false if the member's VM is known to have been made on another server.
func (m *Member) MayBeOn(server string) bool {
	if m.Status.Record.Server != "" {
		return m.Status.Record.Server == server
	}
	return m.serverHash == "" || m.serverHash == serverHash(server)
}

// PatchMetadata changes the member's metadata, and returns the member as written.
func (m *Member) PatchMetadata(ctx context.Context, c client.Client, change func(*Member)) (*Member, error) {
	written, err := Patch(ctx, c, m.stored, func(object client.Object) error {
		change(m.Kind.memberAsStored(object))
		return nil
	})
	return m.Kind.ViewMember(written), err
}

// UpdateStatus changes the member's status, and writes nothing if that stays the same. It returns the version that
// the change was applied to, and the result.
func (m *Member) UpdateStatus(ctx context.Context, c client.Client, change func(*Member) error) (before, after *Member, err error) {
	written, err := retryOnConflict(ctx, c, m.stored, func(stored, edited client.Object) error {
		before = m.Kind.memberAsStored(stored)
		member := m.Kind.memberAsStored(edited)
		migrateMember(member)
		if err := change(member); err != nil {
			return err
		}
		if Equal(before.Status, member.Status) {
			return nil
		}
		m.Kind.resources.mirror(edited)
		// The API server keeps its own managed fields when an update has none.
		member.ManagedFields = nil
		return c.Status().Update(ctx, edited)
	})
	return before, m.Kind.ViewMember(written), err
}
