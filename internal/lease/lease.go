// Package lease holds Leases: locks between workers that need only the API server, and free themselves if their
// holder dies.
package lease

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
)

// Claim is the spec of a Lease that is held from now on for a while.
func Claim(holder string, duration time.Duration) coordinationv1.LeaseSpec {
	return coordinationv1.LeaseSpec{
		HolderIdentity:       new(holder),
		RenewTime:            new(metav1.NowMicro()),
		LeaseDurationSeconds: new(int32(duration.Seconds())),
	}
}

// Holder returns who holds a Lease, or last did.
func Holder(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

// Expiry returns when a Lease ends unless it is renewed. One that lacks a part of a Claim has ended long ago.
func Expiry(lease *coordinationv1.Lease) time.Time {
	spec := &lease.Spec
	if spec.HolderIdentity == nil || spec.RenewTime == nil || spec.LeaseDurationSeconds == nil {
		return time.Time{}
	}
	return spec.RenewTime.Add(time.Duration(*spec.LeaseDurationSeconds) * time.Second)
}

// TryTake makes one attempt to store wanted in the place of a Lease that is missing or has expired. It returns the
// Lease as it is then, whoever holds it, or nil if another writer got in between.
func TryTake(ctx context.Context, c client.Client, wanted *coordinationv1.Lease) (current *coordinationv1.Lease, taken bool, err error) {
	current, err = hub.Get[coordinationv1.Lease](ctx, c, client.ObjectKeyFromObject(wanted))
	if err != nil {
		return nil, false, err
	}
	if current == nil {
		if err := c.Create(ctx, wanted); err != nil {
			return nil, false, client.IgnoreAlreadyExists(err)
		}
		return wanted, true, nil
	}
	if !time.Now().After(Expiry(current)) {
		return current, false, nil
	}
	current.Spec = wanted.Spec
	err = c.Update(ctx, current)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	return current, true, nil
}

// Delete removes a Lease, unless somebody has written it since it was read. One that is gone is no error.
func Delete(ctx context.Context, c client.Client, seen *coordinationv1.Lease) error {
	return client.IgnoreNotFound(c.Delete(ctx, seen, client.Preconditions{ResourceVersion: &seen.ResourceVersion}))
}
