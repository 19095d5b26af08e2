// Package lease is a lock between workers that needs only the API server, and frees itself if its holder dies.
package lease

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
)

// ErrLost says that the Lease is no longer its holder's.
var ErrLost = errors.New("the Lease has passed to another holder")

// retryInterval is how often a Lease that is taken is looked at.
const retryInterval = time.Second

// Lock is one holder's claim to a Lease. The Lease exists only while it is held.
type Lock struct {
	Client client.Client
	Key    client.ObjectKey
	// Holder must differ between any two claims.
	Holder string
	// Duration is how long the Lease lasts without a renewal.
	Duration time.Duration
}

// Take waits until the Lease is free or has expired, and takes it.
func (l *Lock) Take(ctx context.Context) error {
	for {
		taken, err := l.tryTake(ctx)
		if taken || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryInterval):
		}
	}
}

func (l *Lock) tryTake(ctx context.Context) (bool, error) {
	lease, err := hub.Get[coordinationv1.Lease](ctx, l.Client, l.Key)
	switch {
	case err != nil:
		return false, err
	case lease == nil:
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: l.Key.Namespace, Name: l.Key.Name}, Spec: l.claim()}
		err = l.Client.Create(ctx, lease)
		return err == nil, client.IgnoreAlreadyExists(err)
	case !expired(lease):
		return false, nil
	}
	lease.Spec = l.claim()
	err = l.Client.Update(ctx, lease)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// Renew extends the Lease, or returns ErrLost.
func (l *Lock) Renew(ctx context.Context) error {
	lease, err := l.held(ctx)
	if err != nil {
		return err
	}
	lease.Spec = l.claim()
	return l.Client.Update(ctx, lease)
}

// Release deletes the Lease if it is this holder's.
func (l *Lock) Release(ctx context.Context) error {
	lease, err := l.held(ctx)
	if errors.Is(err, ErrLost) {
		return nil
	}
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(l.Client.Delete(ctx, lease, client.Preconditions{ResourceVersion: &lease.ResourceVersion}))
}

func (l *Lock) held(ctx context.Context) (*coordinationv1.Lease, error) {
	lease, err := hub.Get[coordinationv1.Lease](ctx, l.Client, l.Key)
	if err != nil {
		return nil, err
	}
	if lease == nil || ptr.Deref(lease.Spec.HolderIdentity, "") != l.Holder {
		return nil, ErrLost
	}
	return lease, nil
}

func (l *Lock) claim() coordinationv1.LeaseSpec {
	return coordinationv1.LeaseSpec{
		HolderIdentity:       new(l.Holder),
		RenewTime:            new(metav1.NowMicro()),
		LeaseDurationSeconds: new(int32(l.Duration.Seconds())),
	}
}

func expired(lease *coordinationv1.Lease) bool {
	renewed := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{})
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return time.Since(renewed.Time) > duration
}
