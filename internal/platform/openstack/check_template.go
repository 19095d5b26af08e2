package openstack

import (
	"context"
	"errors"
	"strings"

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
	quotas, err := cloud.Quotas(ctx, flavor, d.pool.Status.ISO.SizeBytes)
	errs := []error{flavor.Problem(), DiskProblem(&d.spec.Template), err}
	for _, quota := range quotas {
		for _, limit := range quota.Limits {
			if limit.Most-limit.Used+freed(limit, trade, &d.pool.Spec) < limit.PerServer {
				errs = append(errs, problem.Config(quota.Reason, "%s's quota of %s (%d of %d used) has no room for the %d of a new server, "+
					"even without the old one; have it raised", quota.Service, limit.Name, limit.Used, limit.Most, limit.PerServer))
			}
		}
	}
	return errors.Join(errs...)
}

// freed is what the server that goes gives back of a limit. It is taken to have as many ports as a new one.
func freed(limit Limit, old platform.Trade, wanted *hub.PoolSpec) int64 {
	switch {
	case limit.Name == "cores":
		return int64(old.Freed.CPUs)
	case limit.Name == "ram":
		return old.Freed.MemoryMiB
	case strings.HasPrefix(limit.Name, "gigabytes"):
		return max(0, limit.PerServer-(wanted.Size.DiskBytes-old.Freed.DiskBytes)>>30)
	case strings.HasPrefix(limit.Name, "volumes"):
		return max(0, limit.PerServer-int64(wanted.Disks-old.Disks))
	}
	return limit.PerServer
}
