package lifecycle

import (
	"context"
	"slices"

	"github.com/google/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/problem"
)

// onCall runs act ahead of the next call of that method of the platform, which is then let through. While act runs,
// the call is waiting in the platform's queue.
func (w *world) onCall(method string, act func()) {
	w.cloud.Before = func(call fake.Call) error {
		if call.Method == method {
			w.cloud.Before = nil
			act()
		}
		return nil
	}
}

// failCalls makes the platform refuse the calls for which refuse returns true.
func (w *world) failCalls(refuse func(fake.Call) bool) {
	w.cloud.Before = func(call fake.Call) error {
		if refuse(call) {
			return problem.Transient("PlatformError", "the platform refuses %s", call.Method)
		}
		return nil
	}
}

// loseReplyOnce drops the reply to the next call of a method, which has taken effect by then.
func (w *world) loseReplyOnce(method string) {
	w.cloud.After = func(call fake.Call) error {
		if err := w.watchForHarm(call); err != nil || call.Method != method {
			return err
		}
		w.cloud.After = w.watchForHarm
		return fake.Unreachable()
	}
}

// planOnly runs one pass of each pool and none of the steps that it asks for, as while those are already running.
func (w *world) planOnly() {
	for _, key := range w.product.poolKeys() {
		w.product.attempt(func(ctx context.Context) (string, error) {
			_, err := w.product.pools().Pass(ctx, key, w.product.memories[key])
			return "", err
		})
	}
}

// autoApprove makes the InfraEnv approve its Agents, and give them labels if there are any.
func (w *world) autoApprove(agentLabels map[string]string) {
	memory.Edit(w.api, newInfraEnv(), func(infraEnv *hub.InfraEnv) {
		infraEnv.Spec.AgentApproval.AutoApprove = true
		infraEnv.Spec.AgentLabels = agentLabels
	})
}

// deleteInfraEnv also deletes the Agents, as the garbage collector does.
func (w *world) deleteInfraEnv() {
	w.api.Delete(newInfraEnv())
	for _, agent := range w.agents() {
		w.api.Delete(agent)
	}
}

// changeBIOSUUID gives a VM another BIOS UUID and reboots it.
func (w *world) changeBIOSUUID(vm *fake.VM) {
	vm.BIOSUUID = uuid.NewSHA1(uuid.NameSpaceOID, []byte(vm.BIOSUUID)).String()
	delete(w.hub.booted, vm)
}

// forgetIdentity leaves in a VM's record and marker only what the first release wrote there.
func (w *world) forgetIdentity(vm *fake.VM) {
	vm.Marker.Hub = ""
	memory.Edit(w.api, w.memberOf(vm), func(member *v1alpha1.VsphereAgent) {
		member.Status.Record.InstanceUUID = ""
		member.Status.Record.DiskFiles = nil
	})
}

// replaceObject stands for a restore, which makes the same object anew and so gives it another UID.
func (w *world) replaceObject(old, restored client.Object) {
	memory.Edit(w.api, old, func(object client.Object) { object.SetFinalizers(nil) })
	w.api.Delete(old)
	restored.SetOwnerReferences(nil)
	w.create(restored)
}

func (w *world) makeByHand(name string) {
	w.create(&v1alpha1.VsphereAgent{ObjectMeta: named(name), Spec: v1alpha1.VsphereAgentSpec{PoolRef: v1alpha1.LocalObjectReference{Name: poolName}}})
}

// detachDisk takes a disk off a VM, as a drain does, and keeps its data.
func detachDisk(vm *fake.VM, disk *fake.Disk) {
	vm.Disks = slices.DeleteFunc(vm.Disks, func(other *fake.Disk) bool { return other == disk })
}

func inTwoDomains(pool *poolResource) {
	pool.Spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{{Name: "a"}, {Name: "b", Network: "other"}}
}

func withDataDisk(pool *poolResource) {
	pool.Spec.Template.AdditionalDisks = []v1alpha1.AdditionalDisk{{SizeGiB: 10}}
}

func ceiling(vms int32) func(*poolResource) {
	return func(pool *poolResource) { pool.Spec.Scaling.MaxSize = &vms }
}

func atOnce(vms int32) func(*poolResource) {
	return func(pool *poolResource) { pool.Spec.Scaling.MaxConcurrent = vms }
}
