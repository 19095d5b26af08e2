package hub

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// WithLiveMachines returns clients whose cache gives the Machines of one namespace as the API server has them now.
func (c *Clients) WithLiveMachines(ctx context.Context, namespace string) (*Clients, error) {
	var listed MachineList
	if err := c.Live.List(ctx, &listed, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	reader := liveMachines{Reader: c.Cache, namespace: namespace, byName: map[string]*Machine{}}
	for i := range listed.Items {
		reader.byName[listed.Items[i].Name] = &listed.Items[i]
	}
	overlaid := *c
	overlaid.Cache = reader
	return &overlaid, nil
}

// liveMachines leaves lists to the cache. They only find the Machines, which are then read one by one.
type liveMachines struct {
	client.Reader
	namespace string
	byName    map[string]*Machine
}

func (r liveMachines) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	machine, isMachine := into.(*Machine)
	if !isMachine || key.Namespace != r.namespace {
		return r.Reader.Get(ctx, key, into, options...)
	}
	if r.byName[key.Name] == nil {
		return apierrors.NewNotFound(schema.GroupResource{Resource: "machines"}, key.Name)
	}
	*machine = *r.byName[key.Name]
	return nil
}
