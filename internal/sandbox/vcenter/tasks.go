package vcenter

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// outcome is how a task ended.
type outcome struct {
	result types.AnyType
	fault  types.BaseMethodFault
}

// startTask runs work in a task of our own. The simulator's tasks share one process-wide delay and hold their
// object's lock while they run, which would put all creates in a folder in single file. Ours hold no lock, and call
// the simulator only to take effect.
func (c *call) startTask(entity types.ManagedObjectReference, name string, delay time.Duration, work func() outcome) types.ManagedObjectReference {
	v := c.vcenter
	counted := c.byProduct && entity.Type != "FileManager"
	v.mu.Lock()
	v.taskCount++
	// Far above the numbers that the simulator hands out.
	ref := types.ManagedObjectReference{Type: "Task", Value: fmt.Sprintf("task-%d", 100_000_000+v.taskCount)}
	if counted {
		v.active++
		v.peak = max(v.peak, v.active)
	}
	v.mu.Unlock()

	task := simulator.CreateTask(entity, name, nil)
	task.Self, task.Info.Task, task.Info.Key = ref, ref, ref.Value
	task.Info.State, task.Info.StartTime = types.TaskInfoStateRunning, types.NewTime(time.Now())
	// The simulator adds it to the entity's recentTask without a lock, and the product finds a create in flight there.
	v.alone(func() { v.registry.Put(task) })

	go func() {
		v.working.RLock()
		defer v.working.RUnlock()
		if !v.sleep(delay) {
			return
		}
		ended := c.inTurn(entity, work)
		if counted {
			v.mu.Lock()
			v.active--
			v.mu.Unlock()
		}
		v.registry.AtomicUpdate(c.context(), task, ended.changes())
	}()
	return ref
}

func (o outcome) changes() []types.PropertyChange {
	changes := []types.PropertyChange{{Name: "info.completeTime", Val: time.Now()}}
	if o.fault != nil {
		return append(changes,
			types.PropertyChange{Name: "info.error", Val: types.LocalizedMethodFault{Fault: o.fault, LocalizedMessage: faultName(o.fault)}},
			types.PropertyChange{Name: "info.state", Val: types.TaskInfoStateError})
	}
	return append(changes,
		types.PropertyChange{Name: "info.result", Val: o.result},
		types.PropertyChange{Name: "info.state", Val: types.TaskInfoStateSuccess})
}

func faultName(fault types.BaseMethodFault) string {
	return strings.TrimPrefix(fmt.Sprintf("%T", fault), "*types.")
}

// sleep reports whether the vCenter is still open after d.
func (v *VCenter) sleep(d time.Duration) bool {
	select {
	case <-v.closed:
		return false
	default:
	}
	select {
	case <-v.closed:
		return false
	case <-time.After(d):
		return true
	}
}

// delegate calls one of the simulator's task methods on an object of type T and waits for that task.
func delegate[T mo.Reference](c *call, ref types.ManagedObjectReference, method func(T, *simulator.Context) soap.HasFault) outcome {
	object, ok := c.vcenter.registry.Get(ref).(T)
	if !ok {
		return outcome{fault: &types.ManagedObjectNotFound{Obj: ref}}
	}
	var ended outcome
	c.vcenter.alone(func() {
		var body soap.HasFault
		ctx := c.context()
		ctx.WithLock(object, func() { body = method(object, ctx) })
		// Waiting for the lock that the task holds is quicker than polling. It ends too soon only for a destroy.
		c.context().WithLock(object, func() {})
		ended = c.vcenter.outcomeOf(body)
	})
	// The simulator does not announce all that its tasks change.
	c.vcenter.watches.touch(ref)
	return ended
}

// outcomeOf waits for the task with which one of the simulator's methods has answered.
func (v *VCenter) outcomeOf(body soap.HasFault) outcome {
	f := body.Fault()
	if f != nil {
		return outcome{fault: f.VimFault().(types.BaseMethodFault)}
	}
	// Every task method answers with Res.Returnval, but the generated types share no interface for it.
	task := reflect.ValueOf(body).Elem().FieldByName("Res").Elem().FieldByName("Returnval").Interface().(types.ManagedObjectReference)
	return v.awaitTask(task.Value, time.Minute)
}

func (v *VCenter) awaitTask(id string, limit time.Duration) outcome {
	ref := types.ManagedObjectReference{Type: "Task", Value: id}
	deadline := time.Now().Add(limit)
	for pause := 100 * time.Microsecond; time.Now().Before(deadline); pause = min(2*pause, 20*time.Millisecond) {
		var info types.TaskInfo
		inspect(v, ref, func(task *simulator.Task) { info = task.Info })
		if info.Error != nil {
			return outcome{fault: info.Error.Fault}
		}
		if info.State == types.TaskInfoStateSuccess {
			return outcome{result: info.Result}
		}
		time.Sleep(pause)
	}
	return outcome{fault: &types.Timedout{}}
}

// inspect runs read under the lock of a simulator object, and reports whether the object exists.
func inspect[T mo.Reference](v *VCenter, ref types.ManagedObjectReference, read func(T)) bool {
	object, ok := v.registry.Get(ref).(T)
	if ok {
		v.registry.WithLock(&simulator.Context{}, object, func() { read(object) })
	}
	return ok
}

// PeakTasks returns the most VM tasks that the product has had running at once.
func (v *VCenter) PeakTasks() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.peak
}

// RunningTasks returns how many of the product's VM tasks are running.
func (v *VCenter) RunningTasks() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.active
}
