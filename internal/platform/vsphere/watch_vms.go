package vsphere

import (
	"reflect"
	"slices"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/platform"
)

// summaryProperties are those that a platform.Summary is made of.
var summaryProperties = []string{
	"name", "config.uuid", "config.instanceUuid", "config.annotation", "runtime.powerState", "runtime.connectionState", "runtime.question",
	"config.changeVersion", "config.hardware.numCPU", "config.hardware.memoryMB",
}

// watchedVMs is what a watch knows of each VM. It needs that because vCenter sends only the properties that changed.
type watchedVMs struct {
	byID    map[string]*VM
	changed func(id string, vm *platform.Summary)
}

func (w watchedVMs) merge(updates *types.UpdateSet) error {
	for _, ofFilter := range updates.FilterSet {
		for _, update := range ofFilter.ObjectSet {
			if slices.ContainsFunc(update.MissingSet, missingForExpiredLogin) {
				return errUnauthorized
			}
			if update.Kind == types.ObjectUpdateKindLeave {
				w.remove(update.Obj.Value)
				continue
			}
			w.update(update)
		}
	}
	return nil
}

func (w watchedVMs) remove(id string) {
	if w.byID[id] != nil {
		delete(w.byID, id)
		w.changed(id, nil)
	}
}

func (w watchedVMs) update(update types.ObjectUpdate) {
	id := update.Obj.Value
	before := w.byID[id]
	vm := &VM{ID: id}
	if before != nil && update.Kind == types.ObjectUpdateKindModify {
		*vm = *before
	}
	// A property that was removed or cannot be read comes without a value, which unsets it.
	for _, change := range update.ChangeSet {
		vm.set(types.DynamicProperty{Name: change.Name, Val: change.Val})
	}
	for _, missing := range update.MissingSet {
		vm.set(types.DynamicProperty{Name: missing.Path})
	}
	w.byID[id] = vm
	summary := vm.summary()
	if before == nil || !reflect.DeepEqual(summary, before.summary()) {
		w.changed(id, &summary)
	}
}
