package vcenter

import (
	"maps"
	"slices"
	"sync"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const vmType = "VirtualMachine"

// watches are the property collectors that follow all VMs, which the sandbox serves itself. The simulator reads every
// VM again for each change to any object, misses what the helpers change, and goes on waiting when a session ends.
type watches struct {
	mu          sync.Mutex
	byCollector map[moRef]*watch
	// removed has the VMs that have left. The registry announces that while it still has them.
	removed map[moRef]bool
}

func newWatches() *watches {
	return &watches{byCollector: map[moRef]*watch{}, removed: map[moRef]bool{}}
}

// Reference, PutObject, UpdateObject and RemoveObject make it a listener of the simulator's registry.
func (*watches) Reference() moRef { return moRef{Type: "Watches", Value: "watches"} }

func (ws *watches) PutObject(_ *simulator.Context, object mo.Reference) { ws.touch(object.Reference()) }

func (ws *watches) UpdateObject(_ *simulator.Context, object mo.Reference, _ []types.PropertyChange) {
	ws.touch(object.Reference())
}

func (ws *watches) RemoveObject(_ *simulator.Context, ref moRef) {
	if ref.Type != vmType {
		return
	}
	ws.mu.Lock()
	ws.removed[ref] = true
	ws.mu.Unlock()
	ws.touch(ref)
}

// touch has every watch look at a VM again. Whoever edits a VM without telling the registry calls it afterwards.
func (ws *watches) touch(ref moRef) {
	if ref.Type != vmType {
		return
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.byCollector {
		w.touch(ref)
	}
}

func (ws *watches) isRemoved(vm moRef) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.removed[vm]
}

func (ws *watches) get(collector moRef) *watch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.byCollector[collector]
}

func (ws *watches) add(w *watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.byCollector[w.collector.Self] = w
}

// end drops the watches that match, and cancels their waits.
func (ws *watches) end(matches func(*watch) bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	maps.DeleteFunc(ws.byCollector, func(_ moRef, w *watch) bool {
		if !matches(w) {
			return false
		}
		close(w.ended)
		return true
	})
}

func (ws *watches) endSession(key string) {
	ws.end(func(w *watch) bool { return w.session == key })
}

// OpenWatches counts the collectors that follow all VMs, and have neither been destroyed nor lost their session.
func (v *VCenter) OpenWatches() int {
	v.watches.mu.Lock()
	defer v.watches.mu.Unlock()
	return len(v.watches.byCollector)
}

// interceptCollector follows the calls to a session's own collector. It returns nil if the simulator is to answer.
func (v *VCenter) interceptCollector(ctx *simulator.Context, method *simulator.Method) mo.Reference {
	w := v.watches.get(method.This)
	switch req := method.Body.(type) {
	case *types.CreateFilter:
		v.noteFilter(ctx, req)
	case *types.DestroyPropertyCollector:
		v.watches.end(func(other *watch) bool { return other == w })
	case *types.CancelWaitForUpdates:
		if w != nil {
			w.cancelWait()
		}
	case *types.WaitForUpdatesEx:
		if w != nil {
			// The simulator prefers whatever the session finds under This to the handler that we return.
			method.This = moRef{}
			return w
		}
	}
	return nil
}

// noteFilter starts a watch if a collector's first filter is on a view of all VMs.
func (v *VCenter) noteFilter(ctx *simulator.Context, req *types.CreateFilter) {
	collector, ok := ctx.Session.Get(req.This).(*simulator.PropertyCollector)
	if !ok || len(collector.Filter) > 0 || len(req.Spec.ObjectSet) != 1 {
		return
	}
	selected := req.Spec.ObjectSet[0]
	view, ok := ctx.Session.Get(selected.Obj).(*simulator.ContainerView)
	if !ok || !slices.ContainsFunc(selected.SelectSet, traversesView) || !v.showsAllVMs(view) {
		return
	}
	// The simulator would search the whole tree for each new VM, to keep a list that the watch does not read.
	v.registry.RemoveHandler(view)
	v.watches.add(newWatch(v, ctx.Session.Key, collector, req.Spec.PropSet))
}

func traversesView(selection types.BaseSelectionSpec) bool {
	traversal, ok := selection.(*types.TraversalSpec)
	return ok && traversal.Type == "ContainerView" && traversal.Path == "view"
}

func (v *VCenter) showsAllVMs(view *simulator.ContainerView) bool {
	return view.Container == v.Admin.ServiceContent.RootFolder && view.Recursive && slices.Equal(view.Type, []string{vmType})
}
