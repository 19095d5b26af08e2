package starter

import (
	"context"
	"maps"
	"slices"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

// addWatches lists what is watched: for each kind, which updates matter and which pools an object concerns.
func (s *Starter) addWatches(b *builder.Builder) {
	b.Watches(&v1alpha1.VsphereAgentPool{}, signalPools(s, poolDiffers, poolItself))
	b.Watches(&v1alpha1.VsphereAgent{}, signalPools(s, memberDiffers, poolOfMember))
	b.Watches(&hub.Agent{}, signalPools(s, agentDiffers, s.poolsOfAgent))
	b.Watches(&hub.AgentMachine{}, signalPools(s, agentMachineDiffers, s.poolsOfAgentMachine))
	b.Watches(&hub.Machine{}, signalPools(s, machineDiffers, s.poolsOfMachine))
	b.Watches(&hub.InfraEnv{}, signalPools(s, infraEnvDiffers, s.poolsOfInfraEnv))
	b.Watches(&hypershift.NodePool{}, signalPools(s, onlySpecMatters, s.poolsOfNodePool))
	b.Watches(&hypershift.HostedCluster{}, signalPools(s, onlySpecMatters, s.poolsOfHostedCluster))
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// signalPools returns a handler that queues a signal for each pool that an object concerns. An update counts if it
// changes the spec, begins a deletion, or makes a difference to differs.
func signalPools[T client.Object](s *Starter, differs func(before, after T) bool, poolsOf func(context.Context, T) ([]hub.PoolKey, error)) handler.EventHandler {
	enqueue := func(ctx context.Context, object client.Object, q queue) {
		keys, err := poolsOf(ctx, object.(T))
		if err != nil {
			log.FromContext(ctx).Error(err, "Cannot tell which pools a change concerns")
		}
		for _, key := range keys {
			delay := s.changes.add(key, s.sizeOf(ctx, key), isUrgent(object))
			// The queue keeps the earliest time that was asked for.
			q.AddAfter(reconcile.Request{NamespacedName: key.NamespacedName}, delay)
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) {
			if e.IsInInitialList || !justPlanned(e.Object) {
				enqueue(ctx, e.Object, q)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			if metadataDiffers(e.ObjectOld, e.ObjectNew) || differs(e.ObjectOld.(T), e.ObjectNew.(T)) {
				enqueue(ctx, e.ObjectNew, q)
			}
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { enqueue(ctx, e.Object, q) },
	}
}

// sizeOf is the number of a pool's VMs, or zero if the pool cannot be read.
func (s *Starter) sizeOf(ctx context.Context, key hub.PoolKey) int32 {
	pool, err := hub.GetPool(ctx, s.Hub.Cache, key)
	if err != nil || pool == nil {
		return 0
	}
	return pool.Status.VMs
}

// justPlanned reports whether an object is a member that its pool's workflow has made, and so knows of.
func justPlanned(object client.Object) bool {
	owner := metav1.GetControllerOf(object)
	return owner != nil && object.GetAnnotations()[v1alpha1.AnnotationPoolUID] == string(owner.UID)
}

// metadataDiffers reports whether an object has been replaced, has a new spec, or has begun to be deleted.
func metadataDiffers(before, after client.Object) bool {
	return before.GetUID() != after.GetUID() ||
		before.GetGeneration() != after.GetGeneration() ||
		!before.GetDeletionTimestamp().Equal(after.GetDeletionTimestamp())
}

// onlySpecMatters is for the kinds of which metadataDiffers sees every change that matters.
func onlySpecMatters[T client.Object](_, _ T) bool { return false }

func poolDiffers(before, after client.Object) bool {
	return !maps.Equal(before.GetAnnotations(), after.GetAnnotations()) || !slices.Equal(before.GetFinalizers(), after.GetFinalizers())
}

// memberDiffers ignores the status writes that need no new plan.
func memberDiffers(oldRecord, newRecord client.Object) bool {
	before := hub.VSphere.ViewMember(oldRecord)
	after := hub.VSphere.ViewMember(newRecord)
	return failuresOf(before) != failuresOf(after) ||
		len(before.Finalizers) != len(after.Finalizers) ||
		!before.Status.Record.PoweredOnAt.Equal(after.Status.Record.PoweredOnAt)
}

// failures is what has gone wrong with a VM. The next pass plans for it, and shows it on the pool.
type failures struct {
	provision, trouble, approval, release v1alpha1.Finding

	ejections int32
	orphaned  bool
}

func failuresOf(member *hub.Member) failures {
	progress := &member.Status.Progress
	return failures{
		provision: progress.ProvisionFailure,
		trouble:   progress.Trouble,
		release:   progress.Release.Failure,
		approval:  progress.ApprovalFailure,
		ejections: member.Status.Record.EjectFailures,
		orphaned:  member.Status.VM.Phase == v1alpha1.PhaseOrphaned,
	}
}

func agentDiffers(before, after *hub.Agent) bool {
	return !maps.Equal(before.Labels, after.Labels) || !equality.Semantic.DeepEqual(before.Status, after.Status)
}

func agentMachineDiffers(before, after *hub.AgentMachine) bool {
	return before.Paused() != after.Paused() ||
		before.Waiting() != after.Waiting() ||
		before.Ready() != after.Ready() ||
		before.AgentName() != after.AgentName()
}

func machineDiffers(before, after *hub.Machine) bool {
	return before.Running() != after.Running() || before.Drained() != after.Drained()
}

func infraEnvDiffers(before, after *hub.InfraEnv) bool {
	return !equality.Semantic.DeepEqual(before.Status, after.Status)
}
