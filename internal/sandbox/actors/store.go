package actors

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

type view interface{ meta() *Meta }

// index names a group of objects in a store.
type index struct{ by, value string }

// store is an indexed cache of one kind. It takes in the replies to its own writes as well as the watch, so an actor
// never repeats a write because its cache lagged.
type store[V view] struct {
	kind    Kind
	client  dynamic.NamespaceableResourceInterface
	indexes func(V) []index
	changed func(V)

	mu      sync.RWMutex
	objects map[string]V
	groups  map[index]map[string]V
	deleted map[types.UID]bool
}

// newStore calls changed after every change to an object, its removal included.
func newStore[V view](client dynamic.Interface, kind Kind, indexes func(V) []index, changed func(V)) *store[V] {
	return &store[V]{
		kind: kind, client: client.Resource(kind.GroupVersionResource), indexes: indexes, changed: changed,
		objects: map[string]V{}, groups: map[index]map[string]V{}, deleted: map[types.UID]bool{},
	}
}

func (s *store[V]) watch(factory dynamicinformer.DynamicSharedInformerFactory) error {
	observe := func(object any, gone bool) {
		if last, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = last.Obj
		}
		if err := s.observe(object.(*unstructured.Unstructured), gone); err != nil {
			log.Printf("sandbox: %v", err)
		}
	}
	_, err := factory.ForResource(s.kind.GroupVersionResource).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { observe(object, false) },
		UpdateFunc: func(_, object any) { observe(object, false) },
		DeleteFunc: func(object any) { observe(object, true) },
	})
	return err
}

func (s *store[V]) decode(raw *unstructured.Unstructured) (V, error) {
	var object V
	encoded, err := json.Marshal(raw.Object)
	if err == nil {
		err = json.Unmarshal(encoded, &object)
	}
	if err != nil {
		return object, fmt.Errorf("decode %s %s: %w", s.kind.Name, raw.GetName(), err)
	}
	object.meta().raw = raw
	return object, nil
}

func (s *store[V]) observe(raw *unstructured.Unstructured, gone bool) error {
	object, err := s.decode(raw)
	if err != nil {
		return err
	}
	m := object.meta()
	if s.put(object, gone || m.Deleting() && len(m.Finalizers) == 0) {
		s.changed(object)
	}
	return nil
}

// put reports whether the object was news.
func (s *store[V]) put(object V, gone bool) bool {
	m := object.meta()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deleted[m.UID] {
		return false
	}
	if gone {
		s.deleted[m.UID] = true
	}
	if old, ok := s.objects[m.key()]; ok {
		if revision(old) >= revision(object) && (!gone || old.meta().UID != m.UID) {
			return false
		}
		delete(s.objects, m.key())
		for _, i := range s.indexes(old) {
			if delete(s.groups[i], m.key()); len(s.groups[i]) == 0 {
				delete(s.groups, i)
			}
		}
	}
	if gone {
		return true
	}
	s.objects[m.key()] = object
	for _, i := range s.indexes(object) {
		if s.groups[i] == nil {
			s.groups[i] = map[string]V{}
		}
		s.groups[i][m.key()] = object
	}
	return true
}

// revision relies on resource versions being etcd's revisions, as they are in the sandbox.
func revision(object view) uint64 {
	number, _ := strconv.ParseUint(object.meta().ResourceVersion, 10, 64)
	return number
}

// get returns nil when the object is absent.
func (s *store[V]) get(key string) V {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.objects[key]
}

// find returns any member of a group that matches, or nil. A nil match takes the first.
func (s *store[V]) find(i index, match func(V) bool) (found V) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, object := range s.groups[i] {
		if match == nil || match(object) {
			return object
		}
	}
	return found
}

func (s *store[V]) list(i index) []V {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.groups[i]))
}

// sorted returns a namespace's objects by name.
func (s *store[V]) sorted(namespace string) []V {
	objects := s.list(index{byNamespace, namespace})
	slices.SortFunc(objects, func(a, b V) int { return cmp.Compare(a.meta().Name, b.meta().Name) })
	return objects
}

// fetch reads from the API server, and returns nil when the object is absent.
func (s *store[V]) fetch(ctx context.Context, m *Meta) (object V, err error) {
	raw, err := s.client.Namespace(m.Namespace).Get(ctx, m.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return object, nil
	}
	if err != nil {
		return object, err
	}
	return s.decode(raw)
}

func (s *store[V]) written(raw *unstructured.Unstructured, err error) error {
	if err != nil {
		return err
	}
	return s.observe(raw, false)
}

func (s *store[V]) create(ctx context.Context, object view) error {
	encoded, err := json.Marshal(object)
	if err != nil {
		return err
	}
	raw := s.kind.Object("", "")
	if err := json.Unmarshal(encoded, &raw.Object); err != nil {
		return err
	}
	return s.written(s.client.Namespace(object.meta().Namespace).Create(ctx, raw, metav1.CreateOptions{}))
}

// update writes the whole object back, guarded by its resourceVersion.
func (s *store[V]) update(ctx context.Context, object V, edit func(*unstructured.Unstructured) error) error {
	raw := object.meta().raw.DeepCopy()
	if err := edit(raw); err != nil {
		return err
	}
	return s.written(s.client.Namespace(raw.GetNamespace()).Update(ctx, raw, metav1.UpdateOptions{}))
}

func (s *store[V]) patch(ctx context.Context, object V, patch string, subresource ...string) error {
	m := object.meta()
	return s.written(s.client.Namespace(m.Namespace).Patch(ctx, m.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...))
}

func (s *store[V]) addFinalizer(ctx context.Context, object V, finalizer string) error {
	return s.update(ctx, object, func(raw *unstructured.Unstructured) error {
		raw.SetFinalizers(append(raw.GetFinalizers(), finalizer))
		return nil
	})
}

func (s *store[V]) removeFinalizer(ctx context.Context, object V, finalizer string) error {
	if !object.meta().hasFinalizer(finalizer) {
		return nil
	}
	// The watch reports the deletion that may follow: the reply can still show the finalizer.
	return s.update(ctx, object, func(raw *unstructured.Unstructured) error {
		raw.SetFinalizers(slices.DeleteFunc(raw.GetFinalizers(), func(f string) bool { return f == finalizer }))
		return nil
	})
}

// remove asks for deletion and caches the result, which the reply does not carry.
func (s *store[V]) remove(ctx context.Context, object V) error {
	m := object.meta()
	client := s.client.Namespace(m.Namespace)
	if err := client.Delete(ctx, m.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: ptr.To(m.UID)}}); err != nil {
		return err
	}
	return s.written(client.Get(ctx, m.Name, metav1.GetOptions{}))
}

// setStatus writes the wanted status unless the object has it.
func setStatus[V view, S any](ctx context.Context, s *store[V], object V, current, wanted S) error {
	if equality.Semantic.DeepEqual(current, wanted) {
		return nil
	}
	encoded, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	return s.patch(ctx, object, fmt.Sprintf(`{"status":%s}`, encoded), "status")
}
