package vcenter

import (
	"cmp"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// maxUpdates is the most VMs that vCenter puts in one answer, whatever the client allows.
const maxUpdates = 100

// watch is one collector that follows all VMs. It notes only which VMs to read again, so nothing piles up while
// nobody waits, and a change that was undone meanwhile is not reported.
type watch struct {
	vcenter    *VCenter
	session    string
	collector  *simulator.PropertyCollector
	properties []types.PropertySpec

	woken, cancelled, ended chan struct{}

	mu      sync.Mutex
	touched map[moRef]bool

	// waiting is held for the length of a wait, and guards what the client was sent.
	waiting sync.Mutex
	version int
	sent    map[moRef]vmValues
}

// vmValues are the properties of a VM that are set, by path.
type vmValues map[string]types.AnyType

func newWatch(v *VCenter, session string, collector *simulator.PropertyCollector, properties []types.PropertySpec) *watch {
	return &watch{
		vcenter:    v,
		session:    session,
		collector:  collector,
		properties: properties,
		woken:      make(chan struct{}, 1),
		cancelled:  make(chan struct{}),
		ended:      make(chan struct{}),
		touched:    map[moRef]bool{},
	}
}

func (w *watch) Reference() moRef { return w.collector.Self }

// Lock and Unlock opt out of the simulator's locking.
func (*watch) Lock()   {}
func (*watch) Unlock() {}

func (w *watch) touch(vm moRef) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.touched[vm] = true
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// takeTouched returns any VM that is to be read again.
func (w *watch) takeTouched() (moRef, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for vm := range w.touched {
		delete(w.touched, vm)
		return vm, true
	}
	return moRef{}, false
}

// cancelWait ends the wait that is running, if any.
func (w *watch) cancelWait() {
	select {
	case w.cancelled <- struct{}{}:
	default:
	}
}

// WaitForUpdatesEx takes only the empty version and the latest. vCenter would also take an earlier one.
func (w *watch) WaitForUpdatesEx(ctx *simulator.Context, req *types.WaitForUpdatesEx) soap.HasFault {
	w.waiting.Lock()
	defer w.waiting.Unlock()
	if req.Version == "" {
		w.startOver()
	} else if req.Version != strconv.Itoa(w.version) {
		return waitFault(&types.InvalidCollectorVersion{})
	}
	options := cmp.Or(req.Options, &types.WaitOptions{})
	limit := min(cmp.Or(int(options.MaxObjectUpdates), maxUpdates), maxUpdates)
	var timeout <-chan time.Time
	if options.MaxWaitSeconds != nil {
		timeout = time.After(time.Duration(*options.MaxWaitSeconds) * time.Second)
	}
	for {
		updates := w.collect(ctx, limit)
		if len(updates) > 0 {
			return waitAnswer(w.nextSet(updates, len(updates) == limit))
		}
		select {
		case <-w.woken:
			continue
		case <-timeout:
			return waitAnswer(nil)
		case <-w.cancelled:
		case <-w.ended:
		case <-w.vcenter.closed:
		}
		return waitFault(&types.RequestCanceled{})
	}
}

func waitAnswer(set *types.UpdateSet) soap.HasFault {
	return &methods.WaitForUpdatesExBody{Res: &types.WaitForUpdatesExResponse{Returnval: set}}
}

func waitFault(fault types.BaseMethodFault) soap.HasFault {
	return &methods.WaitForUpdatesExBody{Fault_: simulator.Fault(faultName(fault), fault)}
}

func (w *watch) startOver() {
	w.sent = map[moRef]vmValues{}
	for _, vm := range w.vcenter.all(vmType) {
		w.touch(vm)
	}
}

func (w *watch) nextSet(updates []types.ObjectUpdate, truncated bool) *types.UpdateSet {
	w.version++
	return &types.UpdateSet{
		Version:   strconv.Itoa(w.version),
		FilterSet: []types.PropertyFilterUpdate{{Filter: w.collector.Filter[0], ObjectSet: updates}},
		Truncated: &truncated,
	}
}

// collect reads touched VMs until it has as many updates as the limit, or none is left.
func (w *watch) collect(ctx *simulator.Context, limit int) []types.ObjectUpdate {
	var updates []types.ObjectUpdate
	for len(updates) < limit {
		vm, found := w.takeTouched()
		if !found {
			break
		}
		update, changed := w.compare(vm, w.read(ctx, vm))
		if changed {
			updates = append(updates, update)
		}
	}
	return updates
}

// read returns nil for a VM that is gone.
func (w *watch) read(ctx *simulator.Context, vm moRef) vmValues {
	v := w.vcenter
	entity, exists := v.registry.Get(vm).(*simulator.VirtualMachine)
	if !exists || v.watches.isRemoved(vm) {
		return nil
	}
	if w.sent[vm] == nil {
		v.awaitConfigured(entity)
	}
	spec := types.PropertyFilterSpec{PropSet: w.properties, ObjectSet: []types.ObjectSpec{{Obj: vm}}}
	answer := w.collector.RetrievePropertiesEx(ctx, &types.RetrievePropertiesEx{SpecSet: []types.PropertyFilterSpec{spec}})
	if answer.Fault() != nil {
		return nil
	}
	values := vmValues{}
	for _, content := range answer.(*methods.RetrievePropertiesExBody).Res.Returnval.Objects {
		for _, property := range content.PropSet {
			values[property.Name] = property.Val
		}
	}
	return values
}

// compare returns how a VM differs from what the client was sent, and notes it as sent.
func (w *watch) compare(vm moRef, now vmValues) (update types.ObjectUpdate, changed bool) {
	before := w.sent[vm]
	if now == nil {
		delete(w.sent, vm)
		return types.ObjectUpdate{Obj: vm, Kind: types.ObjectUpdateKindLeave}, before != nil
	}
	w.sent[vm] = now
	changes := now.changesSince(before)
	if before == nil {
		return types.ObjectUpdate{Obj: vm, Kind: types.ObjectUpdateKindEnter, ChangeSet: changes}, true
	}
	return types.ObjectUpdate{Obj: vm, Kind: types.ObjectUpdateKindModify, ChangeSet: changes}, len(changes) > 0
}

func (now vmValues) changesSince(before vmValues) []types.PropertyChange {
	var changes []types.PropertyChange
	for path, value := range now {
		if !reflect.DeepEqual(value, before[path]) {
			changes = append(changes, types.PropertyChange{Name: path, Op: types.PropertyChangeOpAssign, Val: value})
		}
	}
	for path := range before {
		if now[path] == nil {
			changes = append(changes, types.PropertyChange{Name: path, Op: types.PropertyChangeOpAssign})
		}
	}
	return changes
}
