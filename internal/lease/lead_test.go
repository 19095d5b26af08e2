package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

const duration = 15 * time.Second

// candidate is a process that wants to lead.
type candidate struct {
	leads, cutOff atomic.Bool
	stop          context.CancelFunc
}

func stand(t *testing.T, server client.WithWatch, name string) *candidate {
	ctx, stop := context.WithCancel(t.Context())
	c := &candidate{stop: stop}
	connection := interceptor.NewClient(server, interceptor.Funcs{
		Get: func(ctx context.Context, server client.WithWatch, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
			if c.cutOff.Load() {
				return errors.New("connection refused")
			}
			return server.Get(ctx, key, into)
		},
	})
	lock := &Lock{Client: connection, Key: client.ObjectKey{Namespace: "system", Name: "watcher"}, Holder: name, Duration: duration}
	go lock.Lead(ctx, func(ctx context.Context) {
		c.leads.Store(true)
		<-ctx.Done()
		c.leads.Store(false)
	})
	synctest.Wait()
	return c
}

func TestALeaderStaysUntilItStopsAndThenMakesWayAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fake.NewClientBuilder().Build()
		first := stand(t, server, "first")
		second := stand(t, server, "second")

		time.Sleep(4 * duration)
		require.True(t, first.leads.Load())
		require.False(t, second.leads.Load())

		first.stop()
		time.Sleep(2 * retryInterval)
		assert.False(t, first.leads.Load())
		assert.True(t, second.leads.Load())
	})
}

func TestALeaderThatIsCutOffStopsAndStandsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fake.NewClientBuilder().Build()
		first := stand(t, server, "first")
		second := stand(t, server, "second")

		first.cutOff.Store(true)
		time.Sleep(duration + 2*retryInterval)
		require.False(t, first.leads.Load())
		require.True(t, second.leads.Load())

		first.cutOff.Store(false)
		second.stop()
		time.Sleep(duration)
		assert.True(t, first.leads.Load())
	})
}
