package activities

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

// cleanUpPatience is how long an unreachable vCenter may hold up the deletion of a pool that has no VMs.
const cleanUpPatience = 10 * time.Minute

// FinishPool removes a deleted pool's ISOs and DRS rules once its VMs are gone, and then its finalizer.
func (a *Activities) FinishPool(ctx context.Context, ref PoolRef) (Outcome, error) {
	world, err := a.world(ctx, a.Hub.Live, ref)
	if errors.Is(err, poolGone) {
		return done("the pool is gone")
	} else if err != nil {
		return Outcome{}, err
	}
	var list v1alpha1.VsphereAgentList
	if err := a.Hub.Live.List(ctx, &list, client.InNamespace(ref.Namespace)); err != nil {
		return Outcome{}, err
	}
	pool := world.Pool
	if pool.DeletionTimestamp == nil || len(membersOf(&list, ref)) > 0 {
		return Outcome{Waiting, "the pool still has VsphereAgents"}, nil
	}
	note := "the pool is cleaned up"
	if err := a.cleanUp(ctx, world); err != nil {
		if p := problem.Of(err); !p.NeedsPerson && time.Since(pool.DeletionTimestamp.Time) < cleanUpPatience {
			return Outcome{Waiting, p.Message}, nil
		}
		note = "the pool's ISOs or DRS rules are left in vCenter: " + problem.Of(err).Message
		a.Status.Events.Event(pool, corev1.EventTypeWarning, "CleanUpSkipped", note)
	}
	_, err = status.Patch(ctx, a.Hub.Live, pool, func(pool *poolResource) error {
		controllerutil.RemoveFinalizer(pool, v1alpha1.FinalizerPool)
		return nil
	})
	return Outcome{Done, note}, client.IgnoreNotFound(err)
}

func (a *Activities) cleanUp(ctx context.Context, world *observe.World) (err error) {
	pool, policy := world.Pool, a.limits(world)
	files, pending := slices.Clone(pool.Status.ISO.History), pool.Status.ISO.Pending
	if policy.Retain || policy.NoDeletions {
		files = nil
	}
	if policy.ObserveOnly || (len(files) == 0 && pending == nil && pool.Status.AntiAffinity == nil) {
		return nil
	}
	r := &refresh{Activities: a, World: world}
	if r.vcenter, err = a.session(ctx, pool); err != nil {
		return err
	}
	if rules := pool.Status.AntiAffinity; rules != nil {
		a.rulesChecked.Delete(pool.UID)
		if err := setRules(ctx, r.vcenter, pool, rules.Clusters, nil); err != nil {
			return err
		}
	}
	// Files are found by the IDs in status, so a spec that names nothing real any more does no harm.
	if r.inv, err = r.vcenter.Inventory(ctx, oldInventory); err != nil {
		return err
	}
	r.store, _ = r.inv.Datastore(pool.Status.ISO.Datastore)
	if pending != nil {
		if file, ok := r.file(pending.ISOVersion); ok {
			if err := r.vcenter.Remove(ctx, partial(pool, file)); err != nil {
				return err
			}
		}
		if !policy.NoDeletions && !slices.ContainsFunc(pool.Status.ISO.History, sameFile(pending.ISOVersion)) {
			files = append(files, pending.ISOVersion)
		}
	}
	if len(files) > 0 {
		_, err = r.prune(ctx, files)
	}
	return err
}
