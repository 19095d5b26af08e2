package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// creation is one attempt to make a server. It takes several calls, none of which Nova, Cinder or Neutron would refuse to
// repeat. So it goes on from whatever carries its owner, and the root volume, which only one server can reserve, is the fence.
type creation struct {
	*project
	wanted  platform.NewVM
	owner   string
	zone    hub.Zone
	site    *site
	journal platform.Journal
	// sendBy is until when the journal's intent lets calls be sent.
	sendBy time.Time
	// outsideGroup says why the server could not join the pool's server group.
	outsideGroup string
}

// failedForGood marks a failure after which nothing that was made is of any use.
type failedForGood struct{ error }

func (f failedForGood) Unwrap() error { return f.error }

// Create gives the journal the owner as the scope, and the server's ID as the receipt. Nova starts what it makes.
func (d *driver) Create(ctx context.Context, wanted platform.NewVM, journal platform.Journal) (*platform.VM, error) {
	p, err := d.connect(ctx)
	if err != nil {
		return nil, err
	}
	zones := hub.Zones(p.spec)
	zone := max(0, slices.IndexFunc(zones, func(zone hub.Zone) bool { return zone.Name == wanted.Domain }))
	c := &creation{project: p, wanted: wanted, owner: wanted.InstanceUUID, zone: zones[zone], journal: journal}
	c.site, err = p.siteFor(ctx, c.zone.Name)
	if err != nil {
		return nil, err
	}

	var vm *platform.VM
	err = p.scarcity().run(ctx, func() (err error) {
		vm, err = c.run(ctx)
		if _, hopeless := errors.AsType[failedForGood](err); hopeless {
			return c.rollBack(ctx, err)
		}
		return err
	})
	return vm, metrics.OpenStackVMOperations.Count("create", err)
}

func (c *creation) run(ctx context.Context) (*platform.VM, error) {
	id, err := c.findOrRequestServer(ctx)
	if err != nil {
		return nil, err
	}
	c.journal.Accepted(ctx, id)

	built, err := c.awaitBuild(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case built == nil:
		return nil, problem.Transient("OpenStackError", "somebody deleted the server %s while it was being built", id)
	case built.unfinished():
		return nil, c.discardFailed(ctx, built)
	}
	return c.finish(ctx, built)
}

func (c *creation) findOrRequestServer(ctx context.Context) (id string, err error) {
	earlier, err := c.partsOf(ctx, c.owner)
	if err != nil {
		return "", err
	}
	found, err := c.earlierServer(ctx, earlier)
	if err != nil {
		return "", err
	}
	if found != nil {
		return found.ID, nil
	}
	made, err := c.makeParts(ctx, earlier)
	if err != nil {
		return "", err
	}
	return c.requestServer(ctx, made)
}

// finish removes the twins that a call made whose answer was lost, and returns the server.
func (c *creation) finish(ctx context.Context, built *server) (*platform.VM, error) {
	owned, err := c.partsOf(ctx, c.owner)
	if err != nil {
		return nil, err
	}
	if err := c.discardUnused(ctx, owned, owned.of(built)); err != nil {
		return nil, err
	}
	vm, err := c.presentWith(ctx, built, owned)
	if err != nil {
		return nil, err
	}
	vm.Place = fmt.Sprintf("the server %s in the zone %s", built.ID, built.Zone) + c.outsideGroup
	return vm, nil
}

// discardFailed deletes a server that has never run, because it keeps its volumes reserved. It returns why it failed.
func (c *creation) discardFailed(ctx context.Context, failed *server) error {
	cause := strings.TrimSpace(cmp.Or(failed.Fault.Message, "Nova gives no cause"))
	failure := problem.Config("BuildFailed", "Nova could not build the server in %s: %s; ask the cloud's operators about the server %s",
		c.zoneInWords(), cause, failed.ID)
	if strings.HasPrefix(cause, "No valid host") {
		failure = problem.Transient(platform.ReasonNoCapacity, "no host in %s has room for the flavor %s: %s; wait, or choose another "+
			"flavor or zone", c.zoneInWords(), c.site.flavor.Name, cause)
	}
	// Nova counts again after it has accepted a burst.
	if isComputeQuota(cause) {
		failure = quotaExceeded("Compute", "building the server", cause)
	}
	if err := c.deleteServer(ctx, failed.ID); err != nil {
		return errors.Join(failure, err)
	}
	return failedForGood{failure}
}

func (c *creation) zoneInWords() string {
	if c.zone.Compute == "" {
		return "Nova's default zone"
	}
	return "the zone " + c.zone.Compute
}

// rollBack removes all that was made, so that a VM which cannot be had holds no quota. Only then is the failure a refusal.
func (c *creation) rollBack(ctx context.Context, failure error) error {
	// The cause may be that something has gone which the spec names.
	c.sites.Drop(c.siteKey())
	c.groups.Forget()
	if _, err := c.sweep(ctx, platform.Remains{Owner: c.owner}); err != nil {
		return errors.Join(failure, err)
	}
	return platform.Classify(failure, platform.ErrRefused)
}

// sendMargin is how much of the time to send must be left for a call to count on it.
const sendMargin = 2 * time.Second

// send makes a call that creates something, under an intent that is fresh. If a rate limit or a new login has used that
// time up, nothing was made, and it begins again.
func (c *creation) send(ctx context.Context, doing string, call func(context.Context) error) (err error) {
	for range rateLimitRetries {
		if time.Until(c.sendBy) < sendMargin {
			c.sendBy, err = c.journal.Intend(ctx, c.owner, "volumes in "+c.zoneInWords())
			if err != nil {
				return err
			}
			if time.Now().After(c.sendBy) {
				return explain(doing, errLate)
			}
		}
		err = call(withSendBy(ctx, c.sendBy))
		if !errors.Is(err, errLate) {
			break
		}
	}
	failure := explain(doing, err)
	if isRefusal(err) {
		return failedForGood{failure}
	}
	return failure
}
