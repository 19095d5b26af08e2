package activities

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

// refresh is one step's work on a pool's ISO cache.
type refresh struct {
	*Activities
	*observe.World
	// asked is the pool when the step began: the step answers that, whatever is requested meanwhile.
	asked   plan.ISO
	vcenter *vsphere.Session
	inv     *vsphere.Inventory
	store   vsphere.Datastore
	dir     string
}

// refreshStep runs work for a pool's cache and shows its failure on ISOReady.
func (a *Activities) refreshStep(ctx context.Context, ref PoolRef, work func(*refresh) (Outcome, error)) (out Outcome, err error) {
	r := &refresh{Activities: a}
	if err = r.open(ctx, ref); err == nil {
		out, err = work(r)
	}
	if stop, stopped := errors.AsType[halt](err); stopped {
		return Outcome{Stopped, string(stop)}, nil
	}
	if err == nil || r.World == nil || ctx.Err() != nil {
		return out, err
	}
	// A download can be large, so its retries are spaced out by the pool's status, which outlasts this workflow.
	giveUp := problem.Of(err).NeedsPerson
	if writeErr := r.write(ctx, func(pool *poolResource) error {
		if pool.Status.ISO.Progress = nil; giveUp {
			pool.Status.ISO.Failure = r.asked.Failed(time.Now())
		}
		r.conditions(pool).Fail(v1alpha1.ConditionISOReady, err)
		return nil
	}); writeErr != nil {
		log.FromContext(ctx).V(1).Info("Could not show the failure on the pool", "error", writeErr.Error())
	} else if giveUp {
		err = final{err}
	}
	return Outcome{}, err
}

func (r *refresh) open(ctx context.Context, ref PoolRef) (err error) {
	if r.World, err = r.world(ctx, r.Hub.Live, ref); err != nil {
		return err
	}
	r.asked = r.ISO(r.Pool)
	switch {
	case r.limits(r.World).Frozen():
		return frozen
	case r.Pool.DeletionTimestamp != nil:
		return poolGone
	case r.InfraEnvProblem() != nil:
		return halt("the InfraEnv offers no ISO")
	}
	if r.dir, err = iso.Directory(r.Pool.Spec.ISO.PathPrefix, ref.Namespace, ref.Name); err != nil {
		return err
	}
	if r.vcenter, err = r.session(ctx, r.Pool); err != nil {
		return halt(err.Error()) // VsphereReady says so
	}
	found, inv, err := site(ctx, r.vcenter, r.Pool)
	if err != nil {
		return halt(problem.Of(err).Message)
	}
	r.inv, r.store = inv, found.ISOStore
	return nil
}

func (r *refresh) conditions(pool *poolResource) status.Conditions {
	return status.OfPool(pool).At(r.asked.Pool.Generation)
}

func (r *refresh) write(ctx context.Context, change func(*poolResource) error) (err error) {
	if r.Pool, err = r.Status.Pool(ctx, r.Pool, change); client.IgnoreNotFound(err) == nil && err != nil {
		return poolGone
	}
	return err
}

// file locates an entry of the history. agent-forge-operator's entries name no datastore.
func (r *refresh) file(version v1alpha1.ISOVersion) (vsphere.File, bool) {
	store, ok := r.inv.Datastore(cmp.Or(version.Datastore, r.store.ID))
	return vsphere.File{Datastore: store, Path: version.Path}, ok
}

func (r *refresh) whole(ctx context.Context, version v1alpha1.ISOVersion) (bool, error) {
	file, ok := r.file(version)
	if !ok || version.Path == "" {
		return false, nil
	}
	size, err := r.vcenter.Size(ctx, file, 0)
	return size == version.SizeBytes, err
}

func activeVersion(s *v1alpha1.ISOStatus) v1alpha1.ISOVersion {
	return v1alpha1.ISOVersion{Datastore: s.Datastore, Path: s.Path, SHA256: s.SHA256, SizeBytes: s.SizeBytes, UploadedAt: s.UploadedAt}
}

// succeed records that the cache is up to date. A bad interval is reported, but holds nothing up.
func (r *refresh) succeed(pool *poolResource) {
	s := &pool.Status.ISO
	s.CheckedAt, s.Failure, s.Progress = status.Now(), nil, nil
	s.Datastore, s.InfraEnvUID = r.store.ID, r.asked.InfraEnvUID
	_, err := pool.Spec.ISO.CheckInterval.Parse(0)
	if err != nil {
		err = problem.Config("InvalidCheckInterval", "spec.iso.checkInterval: %w", err)
	}
	r.conditions(pool).Result(v1alpha1.ConditionISOReady, err, "ISOReady", "the discovery ISO is on the datastore as "+s.Path)
}

// CheckISO decides whether the discovery ISO must be downloaded. It transfers no content.
func (a *Activities) CheckISO(ctx context.Context, ref PoolRef) (check ISOCheck, err error) {
	check.Pool = ref
	check.Outcome, err = a.refreshStep(ctx, ref, func(r *refresh) (Outcome, error) {
		active := r.Pool.Status.ISO
		present, err := r.whole(ctx, activeVersion(&active))
		if err != nil {
			return Outcome{}, err
		}
		present = present && cmp.Or(active.Datastore, r.store.ID) == r.store.ID
		if !present && active.Path != "" {
			if err := r.write(ctx, func(pool *poolResource) error { pool.Status.ISO.Path = ""; return nil }); err != nil {
				return Outcome{}, err
			}
		}
		why, since := "", active.LastModified
		switch {
		case !present:
			why = "the datastore has no ISO of this pool"
		case active.URLHash != r.asked.URLHash || cmp.Or(active.InfraEnvUID, r.asked.InfraEnvUID) != r.asked.InfraEnvUID:
			why = "the InfraEnv has a new URL"
		case r.asked.Forced():
			why = "a refresh was requested"
		case active.Pending != nil:
			why = "an upload was interrupted"
		case path.Dir(active.Path) != r.dir:
			why = "spec.iso.pathPrefix has changed"
		case active.InfraEnvUID == "" && active.UploadedAt != nil: // agent-forge-operator kept no date
			since = active.UploadedAt.UTC().Format(http.TimeFormat)
		}
		if why != "" {
			since = ""
		}
		offer, err := a.Images.Check(ctx, r.InfraEnv.Status.ISODownloadURL, since)
		if err != nil {
			return Outcome{}, err
		}
		if why == "" && !offer.Unchanged {
			why = r.asked.Superseded(offer.Size, time.Now())
		}
		if why != "" {
			check.Download, check.Active, check.LastModified = true, active.SHA256, offer.LastModified
			return done("downloading because %s", why)
		}
		return Outcome{Done, "the ISO is up to date"}, r.write(ctx, func(pool *poolResource) error {
			// The date stays that of our copy, so that a later one still counts when the copy has aged.
			pool.Status.ISO.LastModified = since
			r.succeed(pool)
			return nil
		})
	})
	return check, err
}
