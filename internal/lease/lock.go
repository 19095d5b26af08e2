package lease

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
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
	return wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
		_, taken, err := TryTake(ctx, l.Client, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: l.Key.Namespace, Name: l.Key.Name},
			Spec:       Claim(l.Holder, l.Duration),
		})
		return taken, err
	})
}

// Renew extends the Lease, or returns ErrLost.
func (l *Lock) Renew(ctx context.Context) error {
	lease, err := l.held(ctx)
	if err != nil {
		return err
	}
	lease.Spec = Claim(l.Holder, l.Duration)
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
	return Delete(ctx, l.Client, lease)
}

func (l *Lock) held(ctx context.Context) (*coordinationv1.Lease, error) {
	lease, err := hub.Get[coordinationv1.Lease](ctx, l.Client, l.Key)
	if err != nil {
		return nil, err
	}
	if lease == nil || Holder(lease) != l.Holder {
		return nil, ErrLost
	}
	return lease, nil
}
