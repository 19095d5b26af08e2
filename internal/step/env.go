// Package step holds what the steps of every workflow share: their way to the hub and the platform, their ways to
// end early, and their heartbeat. It knows nothing of Temporal.
package step

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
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
	_, agentNamespace, err := observe.AgentNamespace(ctx, e.Hub.Cache, pool)
	if err != nil {
		return nil, err
	}
	if err := hub.RequireWatched(e.Hub.Namespaces, agentNamespace, observe.HoldsAgents); err != nil {
		return nil, err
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
	opened, _, err := e.OpenVersioned(ctx, pool)
	if err != nil {
		return nil, err
	}
	return opened, opened.Connect(ctx)
}

// OpenVersioned is Open without any call to the platform. It also returns the resourceVersion of the Secret if it could read one.
func (e Env) OpenVersioned(ctx context.Context, pool *hub.Pool) (opened platform.Platform, secretVersion string, err error) {
	secret, err := pool.Secret(ctx, e.Hub.Live, e.AnySecret)
	if problem.Is(err, hub.ReasonSecretNotFound) && pool.DeletionTimestamp != nil {
		opened, err = e.reopen(ctx, pool, err)
		return opened, "", err
	}
	if err != nil {
		return nil, "", err
	}
	opened, err = e.Drivers[pool.Kind].Open(pool, secret)
	return opened, secret.ResourceVersion, err
}

// reopen goes on with the login that the worker holds, if the Secret went with the pool's namespace. A Secret that
// was deleted by itself stays missing, because that is how a person takes the credentials away.
func (e Env) reopen(ctx context.Context, pool *hub.Pool, missing error) (platform.Platform, error) {
	namespace, err := hub.Get[corev1.Namespace](ctx, e.Hub.Live, client.ObjectKey{Name: pool.Namespace})
	if err != nil || namespace == nil || namespace.DeletionTimestamp == nil {
		return nil, errors.Join(missing, err)
	}
	held := e.Drivers[pool.Kind].Reopen(pool)
	if held == nil {
		return nil, problem.Config("LoginLost", "the Secret %s went with its namespace, and this worker holds no login, so the VMs stay; "+
			"create the Secret in another namespace with the annotation %s=%s, and name it in the pool's %s",
			pool.Spec.Secret, v1alpha1.AnnotationAllowedNamespaces, pool.Namespace, pool.Kind.SecretField)
	}
	return held, nil
}
