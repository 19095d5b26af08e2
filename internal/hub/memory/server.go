// Package memory is an API server for tests of the lifecycle. Unlike controller-runtime's fake client it encodes
// nothing, which makes thousands of lifecycles a second possible, and its cache can lag.
package memory

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
)

// Server is an API server in memory. It keeps what the lifecycle relies on: resource versions and their conflicts,
// UIDs, generations, finalizers, and a status that is written apart from the rest. It validates nothing.
type Server struct {
	// Before, if set, is called ahead of each request of a Client, and an error refuses the request.
	// After is called once a write has taken effect, and an error stands for a lost reply.
	Before, After func(Request) error

	scheme  *runtime.Scheme
	indexes map[indexKey]client.IndexerFunc

	mu      sync.Mutex
	serial  int
	objects tables
	// cached is what the cache shows while it lags, and nil otherwise.
	cached tables
}

// Request describes a call to the server.
type Request struct {
	// Verb is "get", "list", "create", "update", "status" or "delete".
	Verb string
	// Kind is the name of the Go type, such as "Agent".
	Kind string
	Name string
}

// tables has the objects of each type, in the order of their creation. A stored object is never changed.
type tables map[reflect.Type][]client.Object

type indexKey struct {
	kind  reflect.Type
	field string
}

var scheme = sync.OnceValues(func() (*runtime.Scheme, error) {
	known, err := hub.SchemeFor(schema.GroupVersion{Group: "cluster.x-k8s.io", Version: "v1beta2"}, hub.Kinds)
	hub.AddIPAM(known, schema.GroupVersion{Group: hub.IPAMGroup, Version: "v1beta2"})
	hub.AddQuotas(known)
	return known, err
})

// NewServer returns an empty server that has the product's indexes.
func NewServer() (*Server, error) {
	known, err := scheme()
	if err != nil {
		return nil, err
	}
	s := &Server{scheme: known, objects: tables{}, indexes: map[indexKey]client.IndexerFunc{}}
	return s, hub.AddIndexes(context.Background(), s, hub.Kinds)
}

// IndexField implements client.FieldIndexer.
func (s *Server) IndexField(_ context.Context, kind client.Object, field string, keys client.IndexerFunc) error {
	s.indexes[indexKey{reflect.TypeOf(kind), field}] = keys
	return nil
}

// Clients returns the product's two ways to the server.
func (s *Server) Clients() *hub.Clients {
	return &hub.Clients{Cache: cache{s}, Live: liveClient{server: s}}
}

// HoldCache makes the cache keep showing the present state until ReleaseCache.
func (s *Server) HoldCache() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cached = tables{}
	for kind, objects := range s.objects {
		s.cached[kind] = slices.Clone(objects)
	}
}

// ReleaseCache lets the cache catch up.
func (s *Server) ReleaseCache() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cached = nil
}

// Cached returns every object that the cache shows. They must not be changed.
func (s *Server) Cached() []client.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []client.Object
	for _, objects := range (cache{s}).visible() {
		all = append(all, objects...)
	}
	return all
}

// Version changes with every write that changes something.
func (s *Server) Version() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.serial
}

// All returns the objects of one type, oldest first. They must not be changed.
func All[T client.Object](s *Server) []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []T
	for _, object := range s.objects[reflect.TypeFor[T]()] {
		all = append(all, object.(T))
	}
	return all
}

// Edit changes any part of the latest version of an object, if that still exists. It is for tests and stand-ins.
func Edit[T client.Object](s *Server, object T, change func(T)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, err := s.objects.find(reflect.TypeOf(object), client.ObjectKeyFromObject(object))
	if err != nil {
		return
	}
	edited := clone(stored).(T)
	change(edited)
	s.replace(stored, edited)
}

// Create stores a new object, and fills in what a server would.
func (s *Server) Create(object client.Object) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind := reflect.TypeOf(object)
	_, err := s.objects.find(kind, client.ObjectKeyFromObject(object))
	if err == nil {
		return apierrors.NewAlreadyExists(resourceOf(kind), object.GetName())
	}
	s.serial++
	object.SetUID(types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", s.serial)))
	object.SetResourceVersion(strconv.Itoa(s.serial))
	object.SetGeneration(1)
	object.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
	s.objects[kind] = append(s.objects[kind], clone(object))
	return nil
}

// Delete removes an object, or marks it if it has finalizers.
func (s *Server) Delete(object client.Object) {
	Edit(s, object, func(object client.Object) {
		if object.GetDeletionTimestamp() == nil {
			object.SetDeletionTimestamp(new(metav1.Now().Rfc3339Copy()))
			object.SetGeneration(object.GetGeneration() + 1)
		}
	})
}

// replace stores the successor of an object, or drops both if the deletion waits for no finalizer.
func (s *Server) replace(stored, edited client.Object) {
	if reflect.DeepEqual(stored, edited) {
		return
	}
	s.serial++
	edited.SetResourceVersion(strconv.Itoa(s.serial))
	spec := field(stored, "Spec")
	if spec.IsValid() && !reflect.DeepEqual(spec.Interface(), field(edited, "Spec").Interface()) {
		edited.SetGeneration(stored.GetGeneration() + 1)
	}
	kind := reflect.TypeOf(stored)
	i := slices.Index(s.objects[kind], stored)
	if edited.GetDeletionTimestamp() != nil && len(edited.GetFinalizers()) == 0 {
		s.objects[kind] = slices.Delete(s.objects[kind], i, i+1)
	} else {
		s.objects[kind][i] = edited
	}
}

func (t tables) find(kind reflect.Type, key client.ObjectKey) (client.Object, error) {
	for _, object := range t[kind] {
		if object.GetName() == key.Name && object.GetNamespace() == key.Namespace {
			return object, nil
		}
	}
	return nil, apierrors.NewNotFound(resourceOf(kind), key.Name)
}

func resourceOf(kind reflect.Type) schema.GroupResource {
	return schema.GroupResource{Resource: kind.Elem().Name()}
}

func clone(object client.Object) client.Object { return object.DeepCopyObject().(client.Object) }

func field(object runtime.Object, name string) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName(name)
}

func assign(to, from client.Object) { reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem()) }
