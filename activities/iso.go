package activities

import (
	"context"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/images"
	"github.com/poolforge/poolforge/internal/problem"
)

// CheckISO decides whether the discovery ISO must be downloaded. It transfers no content.
func (a *Activities) CheckISO(ctx context.Context, ref PoolRef) (check ISOCheck, err error) {
	check.Pool = ref
	check.Outcome, err = onPool(ctx, ref, func(ctx context.Context, key hub.PoolKey) (string, error) {
		download, note, err := a.images().Check(ctx, key)
		if download != nil {
			check.Download = true
			check.Active = download.Replaces
			check.LastModified = download.LastModified
			check.CopyOnly = download.CopyOnly
		}
		return note, err
	})
	return check, err
}

// TransferISO downloads and verifies the ISO, puts it on the platform, and makes it the active one.
func (a *Activities) TransferISO(ctx context.Context, check ISOCheck) (Outcome, error) {
	return onPool(ctx, check.Pool, func(ctx context.Context, key hub.PoolKey) (string, error) {
		download := images.Download{Replaces: check.Active, LastModified: check.LastModified, CopyOnly: check.CopyOnly}
		var note string
		err := newTransferGuard(a.Hub.Live, a.LeaseNamespace, check.Pool).run(ctx, func(ctx context.Context) (err error) {
			note, err = a.images().Transfer(ctx, key, download)
			return err
		})
		if problem.Is(err, reasonLeaseUnavailable) {
			err = a.images().Fail(ctx, key, err)
		}
		return note, err
	})
}

// PruneISOs deletes the pool's ISOs beyond spec.iso.retainVersions.
func (a *Activities) PruneISOs(ctx context.Context, ref PoolRef) (Outcome, error) {
	return onPool(ctx, ref, a.images().Prune)
}
