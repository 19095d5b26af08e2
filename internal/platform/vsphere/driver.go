package vsphere

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
)

// The files named driver*.go put a Session behind the interfaces of the package platform.

const (
	// oldInventory is the age up to which an inventory is good enough to succeed with. Surveys keep it much fresher,
	// at least on the worker that runs them.
	oldInventory = 5 * time.Minute
	// freshInventory is the age up to which an inventory is good enough to fail with.
	freshInventory = 2 * time.Second
)

// poolDriver is one vCenter as one pool sees it.
type poolDriver struct {
	session *Session
	pool    *hub.Pool
	spec    *v1alpha1.VsphereAgentPoolSpec
}

// Open implements platform.Driver.
func (m *Sessions) Open(pool *hub.Pool, credentials *corev1.Secret) (platform.Platform, error) {
	session, err := m.ForSecret(credentials)
	if err != nil {
		return nil, err
	}
	return newPoolDriver(session, pool), nil
}

// Reopen implements platform.Driver.
func (m *Sessions) Reopen(pool *hub.Pool) platform.Platform {
	session := m.held(pool.Spec.Secret.String())
	if session == nil {
		return nil
	}
	return newPoolDriver(session, pool)
}

func newPoolDriver(session *Session, pool *hub.Pool) *poolDriver {
	resource := pool.Object.(*v1alpha1.VsphereAgentPool)
	return &poolDriver{session: session, pool: pool, spec: &resource.Spec}
}

// Connect has nothing to learn, because the address says it all.
func (*poolDriver) Connect(context.Context) error { return nil }

func (d *poolDriver) Server() string { return d.session.Server() }

func (d *poolDriver) Login() string { return d.session.name }

func (d *poolDriver) Check(ctx context.Context) (platform.Site, error) {
	site, err := d.site(ctx)
	if err != nil {
		return platform.Site{}, err
	}
	found := site.imageStores(d.spec)
	found.Networks = orRecorded(site.Networks(), d.pool.Status.Networks)
	return found, nil
}

// site finds what the pool names. A failure counts only if a fresh inventory confirms it.
func (d *poolDriver) site(ctx context.Context) (*Site, error) {
	inv, err := d.session.Inventory(ctx, oldInventory)
	if err != nil {
		return nil, err
	}
	site, err := d.resolve(ctx, inv)
	if err == nil {
		return site, nil
	}
	inv, err = d.session.Inventory(ctx, freshInventory)
	if err != nil {
		return nil, err
	}
	return d.resolve(ctx, inv)
}

// resolve refuses a new pool for a tag that does not exist. Once the pool has made a VM, somebody may have deleted
// the tag, and that must hold up no Machine.
func (d *poolDriver) resolve(ctx context.Context, inv *Inventory) (*Site, error) {
	if d.pool.Status.NextSerial > 0 {
		return d.session.resolve(ctx, inv, d.spec, isTagConflict)
	}
	return d.session.Resolve(ctx, inv, d.spec)
}
