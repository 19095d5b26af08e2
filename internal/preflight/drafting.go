package preflight

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/openstack"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
)

// Drafting gives whoever writes a new pool the rules and the logins that will check it. It never contacts Temporal.
type Drafting struct{ checker *checker }

// NewDrafting logs in to nothing yet.
func NewDrafting(reader client.Reader, options Options) *Drafting {
	return &Drafting{checker: withoutTemporal(reader, options)}
}

// Close logs out of the platform.
func (d *Drafting) Close() { d.checker.close() }

// Default fills an incomplete pool with the defaults of its CRD.
func (*Drafting) Default(kind *hub.Kind, pool client.Object) error {
	structure, err := poolSchema(kind)
	if err != nil {
		return err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pool)
	if err != nil {
		return err
	}
	pruneAndDefault(fields, structure)
	return runtime.DefaultUnstructuredConverter.FromUnstructured(fields, pool)
}

// Pools returns those that the user may see of the pools beside this one.
func (d *Drafting) Pools(ctx context.Context, pool *hub.Pool) ([]*hub.Pool, error) {
	return d.checker.poolsOfHub(ctx, pool)
}

// Needs returns the size of the pool's ISO, or zero if that is not known, and the number of VMs to come.
func (d *Drafting) Needs(ctx context.Context, pool *hub.Pool) (isoBytes, vms int64) {
	// What is wrong shows when the finished pool is checked.
	need := d.checker.checkHub(ctx, &Report{}, pool)
	return need.isoBytes, need.vmsToCome(pool, false)
}

// VCenter returns the session for a Secret.
func (d *Drafting) VCenter(secret *corev1.Secret) (*vsphere.Session, error) {
	return d.checker.platforms[hub.VSphere].(*vcenterChecks).sessions.ForSecret(secret)
}

// OpenStack returns the cloud that a pool and its Secret lead to.
func (d *Drafting) OpenStack(pool *hub.Pool, secret *corev1.Secret) (*openstack.Inspection, error) {
	return d.checker.platforms[hub.OpenStack].(*openStackChecks).sessions.Inspect(pool, secret)
}

// JudgeFlavor says why the installer would refuse a flavor, or nothing.
func (*Drafting) JudgeFlavor(flavor openstack.Flavor) string {
	if flavor.Problem() == nil {
		return ""
	}
	return fmt.Sprintf("the installer needs %d CPUs and %d MiB", platform.MinimumCPUs, platform.MinimumMemoryMiB)
}

// CheckSize judges only what the spec itself says of a VM's hardware.
func (d *Drafting) CheckSize(pool *hub.Pool) Report {
	r := newReport(pool.Key())
	d.checker.platforms[pool.Kind].checkTemplate(&r, pool)
	return r
}

// Check runs every check but Temporal's on the finished pool.
func (d *Drafting) Check(ctx context.Context, object *unstructured.Unstructured) Report {
	pool, r := d.checker.checkManifest(ctx, object)
	if pool != nil {
		d.checker.check(ctx, &r, pool)
	}
	return r
}
