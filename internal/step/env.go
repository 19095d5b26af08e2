// Package step holds what the steps of every workflow share: their way to the hub and the platform, their ways to
// end early, and their heartbeat. It knows nothing of Temporal.
package step

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/status"
)

// Env is what a step works with.
type Env struct {
	Hub     *hub.Clients
	Status  status.Writer
	Drivers platform.Drivers
	// NoDeletions stops all destruction.
	NoDeletions bool
	// AnySecret waives the consent of Secrets in other namespaces.
	AnySecret bool
}

// ReadWorld reads a pool from the reader, and what it names from the cache. A missing pool is ErrPoolGone.
func (e Env) ReadWorld(ctx context.Context, reader client.Reader, key hub.PoolKey) (*observe.World, error) {
	pool, err := hub.GetPool(ctx, reader, key)
	if err != nil {
		return nil, err
	}
	if pool == nil {
		return nil, ErrPoolGone
	}
	return observe.Read(ctx, e.Hub.Cache, pool)
}

// Policy is what the pool's owner and the installation allow now.
func (e Env) Policy(world *observe.World) plan.Policy {
	policy := world.Limits(time.Now())
	policy.NoDeletions = e.NoDeletions
	return policy
}

// Open returns the pool's platform. It reads the Secret each time, which is how a changed one takes effect.
func (e Env) Open(ctx context.Context, pool *hub.Pool) (platform.Platform, error) {
	secret, err := pool.Secret(ctx, e.Hub.Live, e.AnySecret)
	if err != nil {
		return nil, err
	}
	return e.Drivers[pool.Kind].Open(pool, secret)
}
