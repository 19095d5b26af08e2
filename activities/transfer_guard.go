package activities

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/internal/digest"
	"github.com/poolforge/poolforge/internal/lease"
	"github.com/poolforge/poolforge/internal/problem"
)

const (
	// transferLeaseDuration equals the heartbeat timeout, so a dead worker's Lease is free when its step is retried.
	transferLeaseDuration = 3 * HeartbeatInterval
	// cutOffAfter stops a transfer that reaches neither Temporal nor the API server, before another can begin.
	cutOffAfter = transferLeaseDuration - 2*time.Second
)

const reasonLeaseUnavailable = "LeaseUnavailable"

var errCutOff = errors.New("neither Temporal nor the API server confirms that no other attempt has begun")

// transferGuard lets an ISO transfer outlast an outage of Temporal.
//
// Temporal times the attempt out meanwhile and starts another, perhaps on another worker. So each attempt first takes
// the pool's Lease: the later one waits for the earlier, and then finds the work done.
type transferGuard struct {
	lock *lease.Lock
	// report is reportAttempt.
	report func(context.Context) error
}

func newTransferGuard(leases client.Client, namespace string, pool PoolRef) *transferGuard {
	key := client.ObjectKey{Namespace: namespace, Name: "poolforge-iso-" + digest.Short(pool.String())}
	return &transferGuard{
		lock:   &lease.Lock{Client: leases, Key: key, Holder: uuid.NewString(), Duration: transferLeaseDuration},
		report: reportAttempt,
	}
}

// run calls transfer while it holds the Lease. It cancels the transfer when that is no longer wanted, or no longer alone.
func (g *transferGuard) run(ctx context.Context, transfer func(context.Context) error) error {
	// The Lease must also cover the clean-up of a cancelled transfer, so its upkeep ends only with this function.
	upkeep, endUpkeep := context.WithCancel(context.WithoutCancel(ctx))
	var upkeepers sync.WaitGroup
	defer func() {
		endUpkeep()
		upkeepers.Wait()
		g.release(ctx)
	}()

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	cutOff := time.AfterFunc(cutOffAfter, func() { stop(errCutOff) })
	defer cutOff.Stop()

	upkeepers.Go(func() { stop(keepConfirming(upkeep, g.report, errNotWanted, cutOff)) })
	err := g.lock.Take(ctx)
	if err == nil {
		upkeepers.Go(func() { stop(keepConfirming(upkeep, g.lock.Renew, lease.ErrLost, cutOff)) })
		err = transfer(ctx)
	} else {
		err = problem.Transient(reasonLeaseUnavailable, "cannot take the transfer's Lease %s: %w; check the worker's Role", g.lock.Key, err)
	}
	if err != nil && ctx.Err() != nil {
		return problem.Transient("Error", "the transfer was stopped: %w", context.Cause(ctx))
	}
	return err
}

// keepConfirming calls confirm at every heartbeat interval, until ctx ends or it returns fatal. Each success puts cutOff off.
func keepConfirming(ctx context.Context, confirm func(context.Context) error, fatal error, cutOff *time.Timer) error {
	ticker := time.NewTicker(HeartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		asked := time.Now()
		call, cancel := context.WithTimeout(ctx, HeartbeatInterval)
		err := confirm(call)
		cancel()
		switch {
		case err == nil:
			cutOff.Reset(cutOffAfter - time.Since(asked))
		case errors.Is(err, fatal):
			return err
		case ctx.Err() == nil:
			log.FromContext(ctx).Info("The transfer goes on unconfirmed", "error", err.Error())
		}
	}
}

func (g *transferGuard) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), HeartbeatInterval)
	defer cancel()
	if err := g.lock.Release(ctx); err != nil {
		log.FromContext(ctx).Info("Leaving the transfer's Lease to expire", "error", err.Error())
	}
}
