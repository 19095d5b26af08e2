// Package starter is the thin controller: it adds each pool's finalizer, and tells its workflow to look
// again whenever something changes. It decides nothing and never calls a platform.
package starter

import (
	"time"

	temporal "go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/internal/hub"
)

const (
	// resync is the longest a pool goes without a signal, which also restarts a lost workflow.
	resync = 30 * time.Second
	// secondSignal is when a change is signalled again, because a worker's cache may have been behind ours.
	secondSignal  = 2 * time.Second
	signalTimeout = 5 * time.Second
	signalRetry   = 3 * time.Second
	// poolsAtOnce bounds the pools that are being signalled, and those that are being queried.
	poolsAtOnce = 16
)

// Starter connects pools to their workflows.
type Starter struct {
	Temporal  temporal.Client
	TaskQueue string
	Hub       *hub.Clients
	Events    record.EventRecorder
	// SharesCache says that a worker in this process reads the same cache, so that one signal for a change is enough.
	SharesCache bool

	changes  changes
	progress progress
	backoff  backoff
}

// AddTo registers the controller, the pools' gauges and the check of their workflow IDs. All run on the leader only.
func (s *Starter) AddTo(mgr manager.Manager) error {
	options := controller.Options{
		MaxConcurrentReconciles: poolsAtOnce,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, signalRetry),
	}
	pools := builder.ControllerManagedBy(mgr).Named("pool").WithOptions(options)
	s.addWatches(pools)
	if err := pools.Complete(reconcile.Func(s.reconcile)); err != nil {
		return err
	}
	if err := mgr.Add(manager.RunnableFunc(s.reclaimIDs)); err != nil {
		return err
	}
	return mgr.Add(manager.RunnableFunc(s.monitor))
}

// poolKey names the pool of a request. A request has no room for a kind, so one controller serves one kind.
func poolKey(name types.NamespacedName) hub.PoolKey {
	return hub.PoolKey{Kind: hub.VSphere, NamespacedName: name}
}

// poolRef names a pool as its workflow does.
func poolRef(key hub.PoolKey) activities.PoolRef {
	return activities.PoolRef{Kind: key.Kind.Name, Namespace: key.Namespace, Name: key.Name}
}
