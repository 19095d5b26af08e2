// Package starter is the thin controller: it adds each pool's finalizer, and tells its workflow to look
// again whenever something changes. It decides nothing and never calls vSphere.
package starter

import (
	"cmp"
	"context"
	"errors"
	"time"

	temporal "go.temporal.io/sdk/client"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/workflows"
)

const (
	// resync is the longest a pool goes without a signal, which also restarts a lost workflow.
	resync = 30 * time.Second
	// echo is when a change is signalled a second time: a worker's cache may have been behind ours.
	echo          = 2 * time.Second
	signalTimeout = 5 * time.Second
	signalRetry   = 3 * time.Second
)

// Starter connects pools to their workflows.
type Starter struct {
	Temporal  temporal.Client
	TaskQueue string
	Hub       *hub.Clients
	Events    record.EventRecorder
	// SharesCache says that a worker in this process reads the same cache, so that changes need no echo.
	SharesCache bool

	changes  changes
	progress progress
	backoff  backoff
}

// AddTo registers the controller and the pools' gauges. Both run on the leader only.
func (s *Starter) AddTo(mgr manager.Manager) error {
	b := builder.ControllerManagedBy(mgr).Named("pool").WithOptions(controller.Options{
		MaxConcurrentReconciles: 16,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, signalRetry),
	})
	return errors.Join(s.watch(b).Complete(reconcile.Func(s.reconcile)), mgr.Add(manager.RunnableFunc(s.monitor)))
}

func (s *Starter) reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	ref := activities.PoolRef{Namespace: req.Namespace, Name: req.Name}
	// A change must not cut a back-off short, or a burst would keep an overloaded Temporal busy.
	if pause := s.backoff.remaining(ref, time.Now()); pause > 0 {
		return reconcile.Result{RequeueAfter: pause}, nil
	}
	changed := s.changes.take(req.NamespacedName)
	pool, err := hub.GetPool(ctx, s.Hub.Cache, hub.PoolKey{Kind: hub.VSphere, NamespacedName: req.NamespacedName})
	if err != nil {
		return reconcile.Result{}, err
	}
	if pool == nil || (pool.DeletionTimestamp != nil && !controllerutil.ContainsFinalizer(pool.Object, pool.Kind.PoolFinalizer)) {
		return s.reconcileMissing(ctx, ref)
	}
	pool, err = pool.PatchMetadata(ctx, s.Hub.Live, func(pool *hub.Pool) {
		if pool.DeletionTimestamp == nil {
			controllerutil.AddFinalizer(pool.Object, pool.Kind.PoolFinalizer)
		}
	})
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	result, failure := reconcile.Result{RequeueAfter: resync}, s.signal(ctx, ref)
	pause, inGrace := s.backoff.record(ref, failure, time.Now())
	if inGrace {
		return reconcile.Result{RequeueAfter: pause}, nil
	}
	if failure != nil {
		log.FromContext(ctx).Info("Cannot signal the pool's workflow", "pool", ref.String(), "workflowID", workflows.PoolID(ref), "error", failure.Error())
		failure = explainSignal(failure)
		result.RequeueAfter = cmp.Or(pause, signalRetry)
	} else if failure = s.progress.problem(ref, s.TaskQueue); changed && !s.SharesCache {
		result.RequeueAfter = echo
	}
	return result, client.IgnoreNotFound(s.report(ctx, pool, failure))
}

// reconcileMissing is reconcile for a pool that is gone, and so has no status to report on.
func (s *Starter) reconcileMissing(ctx context.Context, ref activities.PoolRef) (reconcile.Result, error) {
	err := s.farewell(ctx, ref)
	pause, _ := s.backoff.record(ref, err, time.Now())
	if pause > 0 {
		return reconcile.Result{RequeueAfter: pause}, nil
	}
	return reconcile.Result{}, err
}

func (s *Starter) report(ctx context.Context, pool *hub.Pool, failure error) error {
	running := "the workflow is " + workflows.PoolID(activities.PoolRef{Namespace: pool.Namespace, Name: pool.Name})
	// The wording of a network error varies from try to try, which is not worth a write.
	said := status.OfPool(pool).Get(v1alpha1.ConditionWorkflowRunning)
	if (failure == nil && said.Message == running) || problem.Is(failure, said.Reason) {
		return nil
	}
	_, err := status.Writer{Client: s.Hub.Live, Events: s.Events}.Pool(ctx, pool, func(pool *hub.Pool) error {
		status.OfPool(pool).Result(v1alpha1.ConditionWorkflowRunning, failure, "Signalled", running)
		return nil
	})
	return err
}
