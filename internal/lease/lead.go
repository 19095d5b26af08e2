package lease

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Lead runs work whenever this holder has the Lease, until ctx ends. The work's context ends when the Lease is lost.
//
// client-go's leader election would do, but its metric tells the alerts that a starter leads.
func (l *Lock) Lead(ctx context.Context, work func(context.Context)) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := l.leadOnce(ctx, work); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Info("Not holding the Lease", "lease", l.Key.String(), "error", err.Error())
		}
	}, l.Duration/renewalsPerDuration)
}

const renewalsPerDuration = 3

func (l *Lock) leadOnce(ctx context.Context, work func(context.Context)) error {
	if err := l.Take(ctx); err != nil {
		return err
	}
	leading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	expired := time.AfterFunc(l.Duration, func() { stop(errors.New("the Lease could not be renewed in time")) })
	defer expired.Stop()
	go wait.UntilWithContext(leading, func(ctx context.Context) {
		err := l.Renew(ctx)
		if err == nil {
			expired.Reset(l.Duration)
		} else if errors.Is(err, ErrLost) {
			stop(err)
		}
	}, l.Duration/renewalsPerDuration)
	work(leading)

	// Giving the Lease up lets the next holder begin at once.
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), retryInterval)
	defer cancel()
	return errors.Join(context.Cause(leading), l.Release(releasing))
}
