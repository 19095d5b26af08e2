package memory

import (
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// cache reads like the product's informers: with no request, and with objects that are shared.
type cache struct{ server *Server }

func (c cache) visible() tables {
	if c.server.cached != nil {
		return c.server.cached
	}
	return c.server.objects
}

func (c cache) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	stored, err := c.visible().find(reflect.TypeOf(into), key)
	if err == nil {
		assign(into, stored)
	}
	return err
}

func (c cache) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	c.server.list(c.visible(), into, options)
	return nil
}

func itemType(list client.ObjectList) reflect.Type {
	return reflect.PointerTo(field(list, "Items").Type().Elem())
}

func (s *Server) list(from tables, into client.ObjectList, options []client.ListOption) {
	filter := (&client.ListOptions{}).ApplyOptions(options)
	items := field(into, "Items")
	items.SetZero()
	for _, object := range from[itemType(into)] {
		if s.matches(object, filter) {
			items.Set(reflect.Append(items, reflect.ValueOf(object).Elem()))
		}
	}
}

func (s *Server) matches(object client.Object, filter *client.ListOptions) bool {
	if filter.Namespace != "" && object.GetNamespace() != filter.Namespace {
		return false
	}
	if filter.LabelSelector != nil && !filter.LabelSelector.Matches(labels.Set(object.GetLabels())) {
		return false
	}
	if filter.FieldSelector == nil {
		return true
	}
	wanted := filter.FieldSelector.Requirements()[0]
	keys := s.indexes[indexKey{reflect.TypeOf(object), wanted.Field}]
	return slices.Contains(keys(object), wanted.Value)
}
