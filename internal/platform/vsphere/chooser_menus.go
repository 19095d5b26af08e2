package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/problem"
)

// NewChooser finds every placement that would work for a spec that names none yet, and changes nothing.
// isoBytes may be zero if the ISO's size is not known.
func (s *Session) NewChooser(ctx context.Context, spec *v1alpha1.VsphereAgentPoolSpec, isoBytes int64) (*Chooser, error) {
	inv, err := s.Inventory(ctx, time.Hour)
	if err != nil {
		return nil, err
	}
	c := &Chooser{session: s, anywhere: &Placement{spec: spec, inv: inv, compute: newNode(moRef{})}}
	if err := c.judgeAll(ctx, isoBytes); err != nil {
		return nil, err
	}
	poolsOf := map[moRef][]*node{}
	for _, pool := range c.fit(ResourcePoolField) {
		poolsOf[pool.owner] = append(poolsOf[pool.owner], pool)
	}
	for owner, pools := range poolsOf {
		if err := c.addCluster(ctx, cmp.Or(inv.nodes[owner], newNode(owner)), pools); err != nil {
			return nil, err
		}
	}
	if len(c.menus) == 0 {
		return nil, c.whyNoPlacement()
	}
	return c, nil
}

// all returns the objects that could be written into a field. A cluster is there as its root pool.
func (c *Chooser) all(field Field) []*node {
	objects := query{kind: fieldKinds[field]}.candidates(c.anywhere.inv.ofType)
	return filter(objects, func(n *node) bool { return n.datacenter() != nil && n.rootPool == moRef{} })
}

func (c *Chooser) fit(field Field) []*node {
	return filter(c.all(field), func(n *node) bool { return c.unfit[field][n] == "" })
}

// addCluster adds a menu for each host of a cluster that can run the VMs.
func (c *Chooser) addCluster(ctx context.Context, compute *node, pools []*node) error {
	hosts, err := c.usableHosts(ctx, compute)
	if err != nil && !problem.Of(err).NeedsPerson {
		return err
	}
	if err != nil {
		for _, pool := range pools {
			c.unfit[ResourcePoolField][pool] = err.Error()
		}
		return nil
	}
	var whole menu
	for field := range fieldCount {
		whole[field] = filter(c.fit(field), func(n *node) bool { return n.datacenter() == pools[0].datacenter() })
	}
	whole[ResourcePoolField] = pools
	// An account that may not see the hosts cannot tell what they reach.
	menus := []menu{whole}
	if len(hosts) > 0 {
		menus = nil
	}
	for _, host := range hosts {
		menus = append(menus, c.reachedBy(host, whole))
	}
	c.menus = append(c.menus, filter(menus, menu.complete)...)
	return nil
}

// usableHosts returns none, and no error, only if the account sees no host in all of vCenter.
func (c *Chooser) usableHosts(ctx context.Context, compute *node) ([]*node, error) {
	p := *c.anywhere
	p.compute = compute
	if len(compute.hosts()) == 0 && len(p.inv.ofType("HostSystem")) > 0 {
		return nil, problem.Config(reasonNoUsableHost, "its cluster has no host that the account can see")
	}
	if err := p.selectHosts(); err != nil {
		return nil, err
	}
	err := c.session.selectVersion(ctx, &p)
	return p.hosts, cmp.Or(err, p.outage)
}

// reachedBy returns the part of a menu that a host is connected to.
func (c *Chooser) reachedBy(host *node, m menu) menu {
	connected := map[moRef]bool{}
	for _, ref := range slices.Concat(host.datastores, host.networks) {
		connected[ref] = true
	}
	reached := func(n *node) bool { return connected[n.ref] }
	m[NetworkField] = filter(m[NetworkField], reached)
	m[ISODatastoreField] = filter(m[ISODatastoreField], reached)
	m[StorageField] = filter(m[StorageField], func(storage *node) bool { return slices.ContainsFunc(c.roomyMembers(storage), reached) })
	return m
}

// whyNoPlacement names each field for which nothing is fit, with the reasons.
func (c *Chooser) whyNoPlacement() error {
	var errs []error
	for field := range fieldCount {
		if len(c.fit(field)) > 0 {
			continue
		}
		var reasons []string
		for n, why := range c.unfit[field] {
			reasons = append(reasons, fmt.Sprintf("%v: %s", n, why))
		}
		slices.Sort(reasons)
		errs = append(errs, fmt.Errorf("no %s will do: %s", field.Noun(), cmp.Or(problem.List(reasons), "the account sees none; grant it read-only access")))
	}
	return cmp.Or(errors.Join(errs...), errors.New("no host that can run the VMs reaches a datastore for disks, one for ISOs and a network "+
		"that the account may use; connect them, or grant the account its privileges on others"))
}
