package pool

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
)

// nameHub annotates the pool with the hub's ID, which its markers and anti-affinity rules then carry.
func (m Manager) nameHub(ctx context.Context, world *observe.World) error {
	id, err := m.hubID(ctx, world.Pool)
	if err != nil || id == hub.IDOf(world.Pool) {
		return err
	}
	world.Pool, err = world.Pool.PatchMetadata(ctx, m.Hub.Live, func(pool *hub.Pool) {
		metav1.SetMetaDataAnnotation(pool.ObjectMeta, v1alpha1.AnnotationHubID, id)
	})
	return err
}

// hubID prefers what a backup has carried over to a generated name. A pool that is applied anew from its manifest
// has lost the annotation, but its restored members have not.
func (m Manager) hubID(ctx context.Context, pool *hub.Pool) (string, error) {
	id := cmp.Or(m.HubID, hub.IDOf(pool))
	if id != "" {
		return id, nil
	}
	members, err := hub.ListMembers(ctx, m.Hub.Live, pool.Key(), client.InNamespace(pool.Namespace))
	if err != nil {
		return "", err
	}
	for _, member := range members {
		id = cmp.Or(id, hub.IDOf(member))
	}
	if id != "" {
		return id, nil
	}
	return m.Hub.GenerateID(ctx)
}
