// Package images keeps a pool's discovery ISO on its platform: it checks, downloads, publishes and prunes.
package images

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/step"
)

// Cache runs the steps that keep a pool's discovery ISO on its platform.
type Cache struct {
	step.Env
	Downloads *iso.Cache
}

// refresh is one step's work on a pool's ISOs.
type refresh struct {
	Cache
	*observe.World
	// asked is the request as it was when the step began. The step answers that, whatever is asked meanwhile.
	asked    plan.ISO
	platform platform.Images
	// stores and directory are where a new ISO goes. store is the pool's own, which failure domains can do without.
	stores           []platform.Store
	store, directory string
	// contents are those of the ISO that a transfer publishes.
	contents v1alpha1.ISOContents
	// routine says that this is the watcher's check, beside which a refresh may begin.
	routine bool
}

// run does a step's work, and shows its failure on the pool.
func (c Cache) run(ctx context.Context, key hub.PoolKey, work func(*refresh) (string, error)) (string, error) {
	world, err := c.ReadWorld(ctx, c.Hub.Live, key)
	if err != nil {
		return "", err
	}
	return (&refresh{Cache: c, World: world, asked: world.ISO()}).run(ctx, work)
}

func (r *refresh) run(ctx context.Context, work func(*refresh) (string, error)) (note string, err error) {
	err = r.open(ctx)
	if err == nil {
		note, err = work(r)
	}
	if step.Failed(err) && ctx.Err() == nil {
		return "", r.recordFailure(ctx, err)
	}
	return note, err
}

// Fail shows on the pool a failure that kept a step from running at all, and returns the error that ends the step.
func (c Cache) Fail(ctx context.Context, key hub.PoolKey, failure error) error {
	_, err := c.run(ctx, key, func(*refresh) (string, error) { return "", failure })
	return err
}

// open finds where the pool's ISOs go. A fault of the platform only aborts the step, because the survey reports it.
func (r *refresh) open(ctx context.Context) (err error) {
	switch {
	case r.Policy(r.World).Frozen():
		return step.ErrFrozen
	case r.Pool.DeletionTimestamp != nil:
		return step.ErrPoolGone
	case r.InfraEnvProblem() != nil:
		return step.Stopped("the InfraEnv offers no ISO")
	case r.Pool.AllDomainsClosed():
		return step.Stopped("every failure domain is cordoned or draining")
	}
	r.directory, err = iso.Directory(r.Pool.Spec.ISO.PathPrefix, r.Pool.Namespace, r.Pool.Name)
	if err != nil {
		return err
	}
	opened, err := r.Open(ctx, r.Pool)
	if err != nil {
		return step.Aborted{Cause: err}
	}
	site, err := opened.Check(ctx)
	if err != nil {
		return step.Aborted{Cause: err}
	}
	r.platform = opened
	r.store = site.ImageStore
	r.stores = site.StoresInUse()
	return nil
}

// recordFailure shows a failure on the pool, and returns the error that ends the step. A download can be large, so
// one that needs a person is not retried by the workflow but spaced out by the pool's status, which outlasts it.
func (r *refresh) recordFailure(ctx context.Context, failure error) error {
	needsPerson := problem.Of(failure).NeedsPerson
	err := r.write(ctx, func(pool *hub.Pool) error {
		pool.Status.ISO.Progress = nil
		pool.Status.ISO.CheckedGeneration = r.asked.Generation
		if needsPerson {
			pool.Status.ISO.Failure = r.asked.Failed(time.Now(), r.directory == "")
		}
		r.conditions(pool).Fail(v1alpha1.ConditionISOReady, failure)
		return nil
	})
	if err != nil {
		log.FromContext(ctx).V(1).Info("Could not show the failure on the pool", "error", err.Error())
		return failure
	}
	if needsPerson {
		return step.Final(failure)
	}
	return failure
}

// markCurrent records that the cache is up to date. A bad interval is reported, but holds nothing up.
func (r *refresh) markCurrent(pool *hub.Pool) {
	cache := &pool.Status.ISO
	cache.CheckedAt = status.Now()
	cache.CheckedGeneration = r.asked.Generation
	cache.Failure = nil
	cache.Progress = nil
	cache.Datastore = cmp.Or(cache.Datastore, r.store)
	cache.InfraEnvUID = r.asked.InfraEnvUID
	_, err := pool.Spec.ISO.CheckInterval.Parse(0)
	if err != nil {
		err = problem.Config("InvalidCheckInterval", "spec.iso.checkInterval: %w", err)
	}
	r.conditions(pool).Result(v1alpha1.ConditionISOReady, err, "ISOReady", "the discovery ISO is on the "+pool.Kind.ImageStore+" as "+cache.Path)
}

func (r *refresh) conditions(pool *hub.Pool) status.Conditions {
	return status.OfPool(pool).At(r.asked.Generation)
}

func (r *refresh) write(ctx context.Context, change func(*hub.Pool) error) (err error) {
	r.Pool, err = r.Status.Pool(ctx, r.Pool, func(pool *hub.Pool) error {
		if r.routine && r.overtaken(pool) {
			return step.Stopped("a refresh has begun")
		}
		err := change(pool)
		r.showFailingStores(pool)
		return err
	})
	if apierrors.IsNotFound(err) {
		return step.ErrPoolGone
	}
	return err
}

// image locates an entry of the history. agent-forge-operator's entries name no store.
func (r *refresh) image(version v1alpha1.ISOVersion) platform.Image {
	return platform.Image{Store: cmp.Or(version.Datastore, r.store), Path: version.Path, Size: version.SizeBytes}
}

// isWhole asks the platform whether it has all of a version now.
func (r *refresh) isWhole(ctx context.Context, version v1alpha1.ISOVersion) (bool, error) {
	if version.Path == "" {
		return false, nil
	}
	return r.platform.HasImage(ctx, r.image(version), 0)
}

func activeVersion(cache *v1alpha1.ISOStatus) v1alpha1.ISOVersion {
	return v1alpha1.ISOVersion{Datastore: cache.Datastore, Path: cache.Path, SHA256: cache.SHA256, SizeBytes: cache.SizeBytes, UploadedAt: cache.UploadedAt}
}

// sameFileAs returns a test for the entries that name the same file. One with no store may be in any.
func sameFileAs(a v1alpha1.ISOVersion) func(v1alpha1.ISOVersion) bool {
	return func(b v1alpha1.ISOVersion) bool {
		return a.Path == b.Path && (a.Datastore == b.Datastore || a.Datastore == "" || b.Datastore == "")
	}
}
