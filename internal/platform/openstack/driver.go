package openstack

import (
	"context"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
)

// driver is one cloud as one pool sees it. Each of its methods logs in first, if that has yet to be done.
type driver struct {
	session *session
	pool    *hub.Pool
	spec    *v1alpha1.OpenStackAgentPoolSpec
}

func newDriver(s *session, pool *hub.Pool) *driver {
	return &driver{session: s, pool: pool, spec: specOf(pool)}
}

// project is a driver that has logged in.
type project struct {
	*cloud
	pool *hub.Pool
	spec *v1alpha1.OpenStackAgentPoolSpec
}

func (d *driver) connect(ctx context.Context) (*project, error) {
	connected, err := d.session.connect(ctx)
	return &project{cloud: connected, pool: d.pool, spec: d.spec}, err
}

func (d *driver) Connect(ctx context.Context) error {
	_, err := d.connect(ctx)
	return err
}

// Server has the form that agent-forge-operator hashes. The project is part of it, because to any other a server
// looks as if it were gone.
func (d *driver) Server() string {
	connected := d.session.cloud.Load()
	if connected == nil {
		return d.session.authURL
	}
	return d.session.authURL + "/" + connected.scope()
}

func (c *cloud) scope() string { return c.project + "/" + c.region }

func (d *driver) Login() string { return d.session.name }

func (d *driver) Check(ctx context.Context) (platform.Site, error) {
	p, err := d.connect(ctx)
	if err != nil {
		return platform.Site{}, err
	}
	found, err := p.site(ctx)
	if err != nil {
		return platform.Site{}, err
	}
	flavor := v1alpha1.VMSize{CPUs: int32(found.flavor.VCPUs), MemoryMiB: int64(found.flavor.RAM)}
	return platform.Site{ImageStore: p.scope(), Flavor: flavor}, nil
}

func (d *driver) List(ctx context.Context, maxAge time.Duration) (*platform.Listing, error) {
	p, err := d.connect(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := p.list(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	return listed.Listing, nil
}

func (d *driver) Get(ctx context.Context, id string) (*platform.VM, error) {
	p, err := d.connect(ctx)
	if err != nil {
		return nil, err
	}
	found, err := p.getServer(ctx, id)
	if err != nil || found == nil {
		return nil, err
	}
	return p.present(ctx, found)
}

// Find has one way for both kinds of UUID, because a server's ID is also what its guest sees.
func (d *driver) Find(ctx context.Context, _ platform.UUIDKind, uuid string) ([]*platform.VM, error) {
	found, err := d.Get(ctx, uuid)
	if found == nil {
		return nil, err
	}
	return []*platform.VM{found}, nil
}

// FindMade goes by the instance UUID, which is the owner in the server's name.
func (d *driver) FindMade(ctx context.Context, _, owner string) ([]*platform.VM, error) {
	p, err := d.connect(ctx)
	if err != nil {
		return nil, err
	}
	found, err := p.serversOf(ctx, owner)
	if err != nil {
		return nil, err
	}
	var vms []*platform.VM
	for i := range found {
		vm, err := p.present(ctx, &found[i])
		if err != nil {
			return nil, err
		}
		vms = append(vms, vm)
	}
	return vms, nil
}

// Await takes the receipt for a server's ID, and the scope for its owner.
func (d *driver) Await(ctx context.Context, attempt platform.Attempt) error {
	p, err := d.connect(ctx)
	if err != nil {
		return err
	}
	if attempt.Receipt != "" {
		_, err := p.awaitBuild(ctx, attempt.Receipt)
		return err
	}
	found, err := p.serversOf(ctx, attempt.Scope)
	for i := 0; err == nil && i < len(found); i++ {
		_, err = p.awaitBuild(ctx, found[i].ID)
	}
	return err
}
