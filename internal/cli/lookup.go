package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/preflight"
)

const (
	poolKind = preflight.PoolKind
	vmKind   = "VsphereAgent"
)

// withoutKind accepts a name as `kubectl get -o name` prints it.
func withoutKind(name string) string { return name[strings.LastIndex(name, "/")+1:] }

// pools returns the pools in scope: all, or those with the name that args holds.
func (h *hubAccess) pools(ctx context.Context, args []string) (*v1alpha1.VsphereAgentPoolList, error) {
	var list v1alpha1.VsphereAgentPoolList
	options := []client.ListOption{h.scope()}
	if len(args) > 0 {
		options = append(options, client.MatchingFields{"metadata.name": withoutKind(args[0])})
	}
	err := h.client.List(ctx, &list, options...)
	return &list, hubError(err)
}

// noPool says where no pool was found.
func (h *hubAccess) noPool(args []string) error {
	what := "pool"
	if len(args) > 0 {
		what += " " + withoutKind(args[0])
	}
	where := "the namespace " + h.namespace
	if h.allNamespaces {
		where = "any namespace"
	}
	return exitf(exitNotFound, "there is no %s in %s", what, where)
}

// world reads a pool of the namespace and what it names.
func (h *hubAccess) world(ctx context.Context, name string) (*observe.World, error) {
	key := hub.PoolKey{Kind: hub.VSphere, NamespacedName: client.ObjectKey{Namespace: h.namespace, Name: name}}
	pool, err := hub.GetPool(ctx, h.client, key)
	if err != nil {
		return nil, hubError(err)
	}
	if pool == nil {
		return nil, h.noPool([]string{name})
	}
	world, err := observe.Read(ctx, h.client, pool)
	return world, hubError(err)
}

// checkMayAct says why the pool would not act on a request.
func checkMayAct(world *observe.World) error {
	pausedBy := world.Pause(time.Now())
	if pausedBy != "" {
		return fmt.Errorf("the pool is paused by %s; resume it first", pausedBy)
	}
	if world.Pool.Spec.ManagementPolicy == v1alpha1.ObserveOnly {
		return errors.New("the pool only observes; set spec.managementPolicy to FullControl first")
	}
	return nil
}

func metadataList(kind string) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
	return list
}

// describeCondition puts a condition into one line.
func describeCondition(conditions []metav1.Condition, kind string) string {
	condition := meta.FindStatusCondition(conditions, kind)
	if condition == nil {
		return "no status yet; check that Poolforge is running"
	}
	return condition.Reason + ": " + condition.Message
}
