package openstack

import (
	"context"
	"errors"

	"github.com/poolforge/poolforge/api/v1alpha1"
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
	freed, err := p.freedBy(ctx, trade)
	if err != nil {
		return err
	}
	return errors.Join(
		flavor.Problem(),
		DiskProblem(&d.spec.Template),
		p.computeQuota(ctx, flavor).shortage(freed),
		p.volumeUsage(ctx).shortage(d.spec, freed, d.pool.Status.ISO.SizeBytes),
		p.networkQuota(ctx).shortage(freed),
	)
}

// freedBy asks the cloud what the server that goes has, because the spec that it was made from may have changed.
func (p *project) freedBy(ctx context.Context, trade platform.Trade) (share, error) {
	old, err := p.getServer(ctx, trade.InstanceUUID)
	if err != nil || old == nil {
		return nil, err
	}
	owned, err := p.partsOf(ctx, old.owner())
	if err != nil {
		return nil, err
	}
	return owned.of(old).freedBy(trade), nil
}

// freedBy is what the server that has these parts gives back when it goes.
func (o *parts) freedBy(trade platform.Trade) share {
	freed := share{"instances": 1, "cores": int64(trade.Size.CPUs), "ram": trade.Size.MemoryMiB}
	for _, port := range o.ports {
		if trade.Remains.Covers(port.ID) {
			freed["port"]++
		}
	}
	for _, volume := range o.volumes {
		if trade.Remains.Covers(volume.ID) && !o.isKeptRoot(&volume, trade.Remains) {
			freed.addVolume(int64(volume.Size), volume.VolumeType)
		}
	}
	return freed
}

// shortage names each limit that has no room for a new server, even once the old one has given back its share.
func (q Quota) shortage(freed share) error {
	var errs []error
	for _, limit := range q.Limits {
		if limit.Most-limit.Used+freed[limit.Name] < limit.PerServer {
			errs = append(errs, problem.Config(q.Reason, "%s's quota of %s (%d of %d used) has no room for the %d of a new server, "+
				"even without the old one; have it raised", q.Service, limit.Name, limit.Used, limit.Most, limit.PerServer))
		}
	}
	return errors.Join(errs...)
}

// shortage says why Cinder has no room for a new server in some active zone. Each must have room, because a server
// that meets a quota waits in its zone.
func (u volumeUsage) shortage(spec *v1alpha1.OpenStackAgentPoolSpec, freed share, isoBytes int64) error {
	for _, diskType := range activeDiskTypes(spec) {
		if err := u.quota(volumeNeeds(spec, diskType, isoBytes)).shortage(freed); err != nil {
			return err
		}
	}
	return nil
}
