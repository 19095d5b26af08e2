package starter

import (
	"context"
	"maps"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/status"
)

type (
	queue    = workqueue.TypedRateLimitingInterface[reconcile.Request]
	poolKeys = []types.NamespacedName
)

// on signals the pools that an object concerns, unless an update leaves it the same in all that matters.
func on[T client.Object](s *Starter, same func(before, after T) bool, pools func(context.Context, T) (poolKeys, error)) handler.EventHandler {
	enqueue := func(ctx context.Context, object client.Object, q queue) {
		keys, err := pools(ctx, object.(T))
		if err != nil {
			log.FromContext(ctx).Error(err, "Cannot tell which pools a change concerns")
		}
		for _, key := range keys {
			var vms int32
			if pool, _ := hub.Get[v1alpha1.VsphereAgentPool](ctx, s.Hub.Cache, key); pool != nil {
				vms = pool.Status.VMs
			}
			req, delay := reconcile.Request{NamespacedName: key}, s.changes.add(key, vms, isUrgent(object))
			q.AddAfter(req, delay) // the earliest time asked for wins
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) {
			if e.IsInInitialList || !justPlanned(e.Object) {
				enqueue(ctx, e.Object, q)
			}
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { enqueue(ctx, e.Object, q) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			before, after := e.ObjectOld, e.ObjectNew
			if before.GetUID() != after.GetUID() || before.GetGeneration() != after.GetGeneration() ||
				!before.GetDeletionTimestamp().Equal(after.GetDeletionTimestamp()) || !same(before.(T), after.(T)) {
				enqueue(ctx, after, q)
			}
		},
	}
}

func (s *Starter) watch(b *builder.Builder) *builder.Builder {
	equal := equality.Semantic.DeepEqual
	return b.
		Watches(&v1alpha1.VsphereAgentPool{}, on(s, func(a, b *v1alpha1.VsphereAgentPool) bool {
			return maps.Equal(a.Annotations, b.Annotations) && equal(a.Finalizers, b.Finalizers)
		}, func(_ context.Context, pool *v1alpha1.VsphereAgentPool) (poolKeys, error) {
			return poolKeys{client.ObjectKeyFromObject(pool)}, nil
		})).
		Watches(&v1alpha1.VsphereAgent{}, on(s, sameMember, func(_ context.Context, va *v1alpha1.VsphereAgent) (poolKeys, error) {
			return poolKeys{poolOf(va)}, nil
		})).
		Watches(&hub.Agent{}, on(s, func(a, b *hub.Agent) bool {
			return maps.Equal(a.Labels, b.Labels) && equal(a.Status, b.Status)
		}, s.poolsOfAgent)).
		Watches(&hub.AgentMachine{}, on(s, func(a, b *hub.AgentMachine) bool {
			return a.Paused() == b.Paused() && a.Waiting() == b.Waiting() && a.Ready() == b.Ready() && a.AgentName() == b.AgentName()
		}, func(ctx context.Context, m *hub.AgentMachine) (poolKeys, error) {
			return s.poolsOfMachine(ctx, m, m.AgentName())
		})).
		Watches(&hub.Machine{}, on(s, func(a, b *hub.Machine) bool { return a.Running() == b.Running() && a.Drained() == b.Drained() },
			func(ctx context.Context, m *hub.Machine) (poolKeys, error) {
				return s.poolsOfMachine(ctx, m, m.AgentName())
			})).
		Watches(&hub.InfraEnv{}, on(s, func(a, b *hub.InfraEnv) bool { return equal(a.Status, b.Status) },
			func(ctx context.Context, env *hub.InfraEnv) (poolKeys, error) {
				return s.pools(ctx, func(pool *v1alpha1.VsphereAgentPool) bool { return pool.Spec.InfraEnvRef.Name == env.Name })
			})).
		Watches(&hypershift.NodePool{}, on(s, func(_, _ *hypershift.NodePool) bool { return true },
			func(ctx context.Context, np *hypershift.NodePool) (poolKeys, error) {
				return s.pools(ctx, nil, client.MatchingFields{hub.IndexNodePool: client.ObjectKeyFromObject(np).String()})
			})).
		Watches(&hypershift.HostedCluster{}, on(s, func(_, _ *hypershift.HostedCluster) bool { return true },
			func(ctx context.Context, hc *hypershift.HostedCluster) (poolKeys, error) {
				return s.pools(ctx, func(pool *v1alpha1.VsphereAgentPool) bool { return pool.Spec.HostedClusterRef.Name == hc.Name },
					client.InNamespace(hc.Namespace))
			}))
}

// justPlanned reports whether an object is a VsphereAgent that its pool's workflow has made, and so knows of.
func justPlanned(object client.Object) bool {
	owner := metav1.GetControllerOf(object)
	return owner != nil && object.GetAnnotations()[v1alpha1.AnnotationPoolUID] == string(owner.UID)
}

// sameMember ignores the status writes that need no new plan.
func sameMember(a, b *v1alpha1.VsphereAgent) bool {
	before, _ := status.VMFailure(hub.VSphere.ViewMember(a))
	after, _ := status.VMFailure(hub.VSphere.ViewMember(b))
	return before.Reason == after.Reason && before.Message == after.Message && len(a.Finalizers) == len(b.Finalizers) &&
		a.Status.Record.PoweredOnAt.Equal(b.Status.Record.PoweredOnAt)
}

func poolOf(va *v1alpha1.VsphereAgent) types.NamespacedName {
	return types.NamespacedName{Namespace: va.Namespace, Name: va.Spec.PoolRef.Name}
}

func (s *Starter) pools(ctx context.Context, keep func(*v1alpha1.VsphereAgentPool) bool, options ...client.ListOption) (keys poolKeys, err error) {
	var pools v1alpha1.VsphereAgentPoolList
	err = s.Hub.Cache.List(ctx, &pools, options...)
	for i := range pools.Items {
		if keep == nil || keep(&pools.Items[i]) {
			keys = append(keys, client.ObjectKeyFromObject(&pools.Items[i]))
		}
	}
	return keys, err
}

func (s *Starter) owners(ctx context.Context, uuids []string) (keys poolKeys, err error) {
	for _, uuid := range uuids {
		var members v1alpha1.VsphereAgentList
		if err := s.Hub.Cache.List(ctx, &members, client.MatchingFields{hub.IndexUUID: uuid}); err != nil {
			return nil, err
		}
		for i := range members.Items {
			keys = append(keys, poolOf(&members.Items[i]))
		}
	}
	return keys, nil
}

// poolsOfAgent is the pool that owns the Agent's VM. An Agent of no pool concerns all that could use it.
func (s *Starter) poolsOfAgent(ctx context.Context, agent *hub.Agent) (poolKeys, error) {
	if keys, err := s.owners(ctx, agent.UUIDs()); err != nil || len(keys) > 0 || agent.Labels[v1alpha1.LabelAgentPool] != "" {
		return keys, err
	}
	return s.pools(ctx, func(pool *v1alpha1.VsphereAgentPool) bool {
		_, namespace, err := observe.AgentNamespace(ctx, s.Hub.Cache, hub.VSphere.ViewPool(pool))
		return err == nil && namespace == agent.Namespace
	})
}

// poolsOfMachine are those that follow its NodePool, and the one whose VM it has taken.
func (s *Starter) poolsOfMachine(ctx context.Context, machine client.Object, agent string) (poolKeys, error) {
	owners, err := s.owners(ctx, hub.AgentNames(agent))
	if err != nil {
		return nil, err
	}
	followers, err := s.pools(ctx, nil, client.MatchingFields{hub.IndexNodePool: machine.GetAnnotations()[hub.AnnotationNodePool]})
	return append(owners, followers...), err
}
