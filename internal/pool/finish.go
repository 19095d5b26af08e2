package pool

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/images"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/step"
)

// cleanUpPatience is how long an unreachable platform may hold up the deletion of a pool that has no VMs.
const cleanUpPatience = 10 * time.Minute

// Finish removes what a deleted pool has on its platform once its VMs are gone, and then its finalizer.
func (m Manager) Finish(ctx context.Context, key hub.PoolKey) (string, error) {
	deleted, err := hub.GetPool(ctx, m.Hub.Live, key)
	if err != nil {
		return "", err
	}
	if deleted == nil {
		return step.ErrPoolGone.Error(), nil
	}
	// The clean-up needs no InfraEnv, so a pool whose Agents' namespace is not granted can go too.
	world, err := observe.ReadOwnNamespace(ctx, m.Hub.Cache, deleted)
	if err != nil {
		return "", err
	}
	members, err := hub.ListMembers(ctx, m.Hub.Live, key, client.InNamespace(key.Namespace))
	if err != nil {
		return "", err
	}
	deletedAt := world.Pool.DeletionTimestamp
	if deletedAt == nil || len(members) > 0 {
		return "", step.Waiting("the pool still has " + key.Kind.Member + "s")
	}

	note := "the pool is cleaned up"
	notGranted := hub.RequireWatched(m.Hub.Namespaces, world.AgentNamespace, observe.HoldsAgents)
	var failure error
	if notGranted == nil {
		failure = m.removeSlots(ctx, world)
	}
	failure = errors.Join(failure, m.cleanUp(ctx, world))
	if failure != nil && !problem.Of(failure).NeedsPerson && time.Since(deletedAt.Time) < cleanUpPatience {
		return "", step.Waiting(problem.Of(failure).Message)
	}
	if skipped := errors.Join(failure, notGranted); skipped != nil {
		note = fmt.Sprintf("the pool's ISOs or anti-affinity rules may be left in %s, or its slots on the hub: %s",
			key.Kind.Platform, problem.Of(skipped).Message)
		m.Status.WarnOfLeftovers(ctx, world.Pool, "CleanUpSkipped", note)
	}
	_, err = world.Pool.PatchMetadata(ctx, m.Hub.Live, func(pool *hub.Pool) {
		controllerutil.RemoveFinalizer(pool.Object, pool.Kind.PoolFinalizer)
	})
	return note, client.IgnoreNotFound(err)
}

func (m Manager) cleanUp(ctx context.Context, world *observe.World) error {
	policy := m.Policy(world)
	stored := world.Pool.Status
	hasImages := len(images.Leftovers(world.Pool, policy)) > 0 || stored.ISO.Pending != nil
	if policy.ObserveOnly || (!hasImages && stored.AntiAffinity == nil) {
		return nil
	}
	opened, err := m.Open(ctx, world.Pool)
	if err != nil {
		return err
	}
	// A creation can make something for anti-affinity before the survey has recorded it.
	if stored.AntiAffinity != nil || world.Pool.Spec.AntiAffinity {
		_, err := opened.KeepApart(ctx, platform.Spread{Recorded: stored.AntiAffinity, Record: m.spreadRecorder(world)})
		if err != nil {
			return err
		}
	}
	return m.Images.RemoveAll(ctx, world, opened)
}
