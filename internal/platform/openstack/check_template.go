package openstack

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

func (d *driver) CheckTemplate(ctx context.Context, trade platform.Trade) error {
	if _, err := d.Check(ctx); err != nil {
		return err
	}
	cloud := &Inspection{driver: d}
	flavor, err := cloud.Flavor(ctx)
	if err != nil {
		return err
	}
	p, err := cloud.connect(ctx)
	if err != nil {
		return err
	}
	freed := func(limit Limit) int64 { return freedOf(limit, trade) }
	return errors.Join(
		flavor.Problem(),
		DiskProblem(&d.spec.Template),
		p.computeQuota(ctx, flavor).shortage(freed),
		p.volumeUsage(ctx).shortage(d.spec, trade, d.pool.Status.ISO.SizeBytes),
		p.networkQuota(ctx).shortage(freed),
	)
}

// shortage names each limit that has no room for a new server, even once the old one has given back its share.
func (q Quota) shortage(freed func(Limit) int64) error {
	var errs []error
	for _, limit := range q.Limits {
		if limit.Most-limit.Used+freed(limit) < limit.PerServer {
			errs = append(errs, problem.Config(q.Reason, "%s's quota of %s (%d of %d used) has no room for the %d of a new server, "+
				"even without the old one; have it raised", q.Service, limit.Name, limit.Used, limit.Most, limit.PerServer))
		}
	}
	return errors.Join(errs...)
}

// freedOf is what the server that goes gives back of a limit of Nova or Neutron. It is taken to have as many ports as a new one.
func freedOf(limit Limit, old platform.Trade) int64 {
	switch limit.Name {
	case "cores":
		return int64(old.Freed.CPUs)
	case "ram":
		return old.Freed.MemoryMiB
	}
	return limit.PerServer
}

// shortage says why Cinder has no room for a new server in any active zone. It is nil if one has room, or if none is active.
func (u volumeUsage) shortage(spec *v1alpha1.OpenStackAgentPoolSpec, old platform.Trade, isoBytes int64) error {
	freed := discoveryShare(&spec.Template, isoBytes)
	freed.add(old.Disks, old.Freed.DiskBytes>>30, diskTypeIn(spec, old.Domain))
	var first error
	for _, diskType := range activeDiskTypes(spec) {
		err := u.quota(volumeNeeds(spec, diskType, isoBytes)).shortage(func(limit Limit) int64 { return freed[limit.Name] })
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}

// diskTypeIn is the volume type of a zone in any state. That of a zone which has left the spec is not known.
func diskTypeIn(spec *v1alpha1.OpenStackAgentPoolSpec, domain string) string {
	for _, zone := range hub.Zones(spec) {
		if zone.Name == domain {
			return zone.VolumeType
		}
	}
	// A server from before the pool had zones has the template's.
	if domain == "" {
		return strings.TrimSpace(spec.Template.VolumeType)
	}
	return ""
}
