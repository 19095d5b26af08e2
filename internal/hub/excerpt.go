package hub

import (
	"context"
	"errors"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// excerpt stands in for the cache in a command, which reads the hub once and has no right to watch it.
// Its lists have only the Agents and the Machines of one pool's namespaces.
type excerpt struct {
	live    client.Reader
	objects map[excerptKey]client.Object
	indexed map[excerptIndex][]client.Object
}

type excerptKey struct {
	kind reflect.Type
	client.ObjectKey
}

// excerptIndex with no field and no value has all objects of the kind.
type excerptIndex struct {
	kind         reflect.Type
	field, value string
}

// ReadExcerpt returns clients whose Cache can be observed like a worker's, for one pool. They cannot write.
func ReadExcerpt(ctx context.Context, live client.Reader, agentNamespace, machineNamespace string) (*Clients, error) {
	e := &excerpt{live: live, objects: map[excerptKey]client.Object{}, indexed: map[excerptIndex][]client.Object{}}
	err := errors.Join(
		e.load(ctx, &AgentList{}, agentNamespace),
		e.load(ctx, &MachineList{}, machineNamespace),
		e.load(ctx, &AgentMachineList{}, machineNamespace),
	)
	return &Clients{Cache: e}, errors.Join(err, AddIndexes(ctx, e, nil))
}

func (e *excerpt) load(ctx context.Context, list client.ObjectList, namespace string) error {
	if err := e.live.List(ctx, list, client.InNamespace(namespace)); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		object := item.(client.Object)
		all := excerptIndex{kind: reflect.TypeOf(object).Elem()}
		e.objects[excerptKey{all.kind, client.ObjectKeyFromObject(object)}] = object
		e.indexed[all] = append(e.indexed[all], object)
		return nil
	})
}

func (e *excerpt) IndexField(_ context.Context, kind client.Object, field string, values client.IndexerFunc) error {
	all := excerptIndex{kind: reflect.TypeOf(kind).Elem()}
	for _, object := range e.indexed[all] {
		for _, value := range values(object) {
			index := excerptIndex{all.kind, field, value}
			e.indexed[index] = append(e.indexed[index], object)
		}
	}
	return nil
}

func (e *excerpt) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	loaded := e.objects[excerptKey{reflect.TypeOf(into).Elem(), key}]
	if loaded == nil {
		return e.live.Get(ctx, key, into, options...)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(loaded).Elem())
	return nil
}

func (e *excerpt) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	index := excerptIndex{kind: reflect.ValueOf(into).Elem().FieldByName("Items").Type().Elem()}
	selector := (&client.ListOptions{}).ApplyOptions(options).FieldSelector
	if selector != nil {
		index.field = selector.Requirements()[0].Field
		index.value = selector.Requirements()[0].Value
	}
	var items []runtime.Object
	for _, object := range e.indexed[index] {
		items = append(items, object)
	}
	return meta.SetList(into, items)
}
