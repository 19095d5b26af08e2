package activities

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/poolforge/poolforge/internal/lease"
)

var errAway = errors.New("connection refused")

// guardedTransfer is an attempt at a transfer that takes ten minutes, and 8 s to clean up if it is stopped. The clock is fake.
type guardedTransfer struct {
	client.Client
	guard   *transferGuard
	apiAway atomic.Bool
	// temporal is the answer to heartbeats.
	temporal atomic.Pointer[error]

	done       chan struct{}
	began, end time.Time
	stopped    time.Time
	err        error
}

func (a *guardedTransfer) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if a.apiAway.Load() {
		return errAway
	}
	return a.Client.Get(ctx, key, object, options...)
}

func (a *guardedTransfer) temporalAnswers(err error) { a.temporal.Store(&err) }

func startGuardedTransfer(ctx context.Context, api client.Client, pool string) *guardedTransfer {
	a := &guardedTransfer{Client: api, done: make(chan struct{})}
	a.temporalAnswers(nil)
	a.guard = newTransferGuard(a, "system", PoolRef{Namespace: "clusters", Name: pool})
	a.guard.report = func(context.Context) error { return *a.temporal.Load() }
	go func() {
		defer close(a.done)
		a.err = a.guard.run(ctx, a.transfer)
	}()
	synctest.Wait()
	return a
}

func (a *guardedTransfer) transfer(ctx context.Context) error {
	a.began = time.Now()
	select {
	case <-time.After(10 * time.Minute):
	case <-ctx.Done():
		a.stopped = time.Now()
		time.Sleep(8 * time.Second)
	}
	a.end = time.Now()
	return ctx.Err()
}

func (a *guardedTransfer) result() error {
	<-a.done
	return a.err
}

func withLeases(t *testing.T, test func(t *testing.T, api client.Client)) {
	scheme := runtime.NewScheme()
	require.NoError(t, coordinationv1.AddToScheme(scheme))
	synctest.Test(t, func(t *testing.T) {
		api := fake.NewClientBuilder().WithScheme(scheme).Build()
		test(t, api)
		var left coordinationv1.LeaseList
		require.NoError(t, api.List(t.Context(), &left))
		assert.Empty(t, left.Items)
	})
}

func TestRetryWaitsForATransferThatOutlastedAnOutage(t *testing.T) {
	withLeases(t, func(t *testing.T, api client.Client) {
		first := startGuardedTransfer(t.Context(), api, "workers")
		first.temporalAnswers(errAway)
		time.Sleep(3 * time.Minute)
		first.temporalAnswers(errSuperseded)
		retry := startGuardedTransfer(t.Context(), api, "workers")
		otherPool := startGuardedTransfer(t.Context(), api, "other")
		require.NoError(t, errors.Join(first.result(), retry.result(), otherPool.result()))
		assert.False(t, retry.began.Before(first.end))
		assert.True(t, otherPool.began.Before(first.end))
	})
}

func TestTransferOutlastsAnOutageOfTheAPIServer(t *testing.T) {
	withLeases(t, func(t *testing.T, api client.Client) {
		only := startGuardedTransfer(t.Context(), api, "workers")
		only.apiAway.Store(true)
		time.Sleep(3 * time.Minute)
		only.apiAway.Store(false)
		require.NoError(t, only.result())
	})
}

func TestUnwantedTransferCleansUpBeforeTheNextBegins(t *testing.T) {
	withLeases(t, func(t *testing.T, api client.Client) {
		first := startGuardedTransfer(t.Context(), api, "workers")
		first.temporalAnswers(errNotWanted)
		next := startGuardedTransfer(t.Context(), api, "workers")
		require.ErrorIs(t, first.result(), errNotWanted)
		require.NoError(t, next.result())
		assert.False(t, next.began.Before(first.end))
	})
}

func TestWorkerStopEndsATransferDuringAnOutage(t *testing.T) {
	withLeases(t, func(t *testing.T, api client.Client) {
		ctx, stopWorker := context.WithCancel(t.Context())
		only := startGuardedTransfer(ctx, api, "workers")
		only.temporalAnswers(errAway)
		time.Sleep(time.Minute)
		stopWorker()
		require.ErrorIs(t, only.result(), context.Canceled)
	})
}

func TestCutOffTransferStopsBeforeAnotherTakesItUp(t *testing.T) {
	withLeases(t, func(t *testing.T, api client.Client) {
		first := startGuardedTransfer(t.Context(), api, "workers")
		time.Sleep(time.Minute + time.Second) // between two heartbeats
		first.temporalAnswers(errAway)
		first.apiAway.Store(true)
		retry := startGuardedTransfer(t.Context(), api, "workers")
		require.ErrorIs(t, first.result(), errCutOff)
		require.NoError(t, retry.result())
		assert.True(t, retry.began.After(first.stopped))
	})
}

func TestTransferThatLostItsLeaseStopsAndLeavesItAlone(t *testing.T) {
	withLeases(t, func(t *testing.T, api client.Client) {
		first := startGuardedTransfer(t.Context(), api, "workers")
		require.NoError(t, api.DeleteAllOf(t.Context(), &coordinationv1.Lease{}, client.InNamespace("system")))
		next := startGuardedTransfer(t.Context(), api, "workers")
		require.ErrorIs(t, first.result(), lease.ErrLost)
		require.NoError(t, next.result())
	})
}
