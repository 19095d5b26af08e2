package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

// pool returns the pool, or nil once it is gone.
func (w *world) pool() *poolResource { return find[*poolResource](w, poolName) }

func (w *world) members() []*v1alpha1.VsphereAgent { return memory.All[*v1alpha1.VsphereAgent](w.api) }
func (w *world) agents() []*hub.Agent              { return memory.All[*hub.Agent](w.api) }
func (w *world) machines() []*hub.Machine          { return memory.All[*hub.Machine](w.api) }

// find returns the object of a type with that name, or nil.
func find[T client.Object](w *world, name string) (found T) {
	for _, object := range memory.All[T](w.api) {
		if object.GetName() == name {
			return object
		}
	}
	return found
}

func (w *world) memberOf(vm *fake.VM) *v1alpha1.VsphereAgent {
	return find[*v1alpha1.VsphereAgent](w, vm.Marker.Name)
}

func (w *world) agentOf(vm *fake.VM) *hub.Agent { return find[*hub.Agent](w, agentName(vm)) }

func (w *world) exists(vm *fake.VM) bool { return slices.Contains(w.cloud.VMs(), vm) }

func (w *world) onlyVM() *fake.VM {
	w.t.Helper()
	require.Len(w.t, w.cloud.VMs(), 1, w.describe())
	return w.cloud.VMs()[0]
}

// node applies the pool, scales it to one Machine, and returns that Machine's VM.
func (w *world) node(edits ...func(*poolResource)) *fake.VM {
	w.t.Helper()
	w.apply(edits...)
	w.scaleTo(1)
	return w.onlyVM()
}

// spare applies a pool with one spare, and returns its VM.
func (w *world) spare(edits ...func(*poolResource)) *fake.VM {
	w.t.Helper()
	w.apply(append(edits, spares(1))...)
	w.requireAtRest(0, 1)
	return w.onlyVM()
}

// census counts what exists.
type census struct {
	Machines, Nodes, VMs, PoweredOn, Agents, FreeAgents, Members int
}

func (w *world) census() census {
	counted := census{Machines: len(w.machines()), Agents: len(w.agents()), Members: len(w.members())}
	for _, machine := range w.machines() {
		if machine.Running() && machine.DeletionTimestamp == nil {
			counted.Nodes++
		}
	}
	for _, vm := range w.cloud.VMs() {
		counted.VMs++
		if vm.PoweredOn {
			counted.PoweredOn++
		}
	}
	for _, agent := range w.agents() {
		if agent.Free() {
			counted.FreeAgents++
		}
	}
	return counted
}

func atRest(nodes, spares int) census {
	all := nodes + spares
	return census{Machines: nodes, Nodes: nodes, VMs: all, PoweredOn: all, Agents: all, FreeAgents: spares, Members: all}
}

// requireAtRest requires exactly that many nodes and spares, and nothing else.
func (w *world) requireAtRest(nodes, spares int) {
	w.t.Helper()
	require.Equal(w.t, atRest(nodes, spares), w.census(), w.describe())
}

// poolSays requires a reason on one of the pool's conditions, and returns the message.
func (w *world) poolSays(kind, reason string) string {
	w.t.Helper()
	return w.says(w.pool().Status.Conditions, kind, reason)
}

// memberSays is poolSays for the record of a VM.
func (w *world) memberSays(vm *fake.VM, kind, reason string) string {
	w.t.Helper()
	member := w.memberOf(vm)
	require.NotNil(w.t, member, w.describe())
	return w.says(member.Status.Conditions, kind, reason)
}

func (w *world) says(conditions []metav1.Condition, kind, reason string) string {
	w.t.Helper()
	condition := meta.FindStatusCondition(conditions, kind)
	require.NotNil(w.t, condition, "no condition %s\n%s", kind, w.describe())
	require.Equal(w.t, reason, condition.Reason, "%s\n%s", condition.Message, w.describe())
	return condition.Message
}

// describe shows what a person would look at first.
func (w *world) describe() string {
	var text strings.Builder
	for _, pool := range memory.All[*poolResource](w.api) {
		fmt.Fprintf(&text, "pool %s: %s\n", pool.Name, readiness(pool.Status.Conditions))
	}
	for _, member := range w.members() {
		fmt.Fprintf(&text, "record %s: %s (%s), %s\n", member.Name, member.Status.VM.Phase, member.Status.VM.Reason, readiness(member.Status.Conditions))
	}
	for _, vm := range w.cloud.VMs() {
		fmt.Fprintf(&text, "VM %s (%s): on %v %s\n", vm.Name, vm.ID, vm.PoweredOn, vm.Trouble)
	}
	for _, agent := range w.agents() {
		fmt.Fprintf(&text, "Agent %s: %s, approved %v, Machine %q\n",
			agent.Spec.Hostname, agent.Status.DebugInfo.State, agent.Spec.Approved, agent.Labels[hub.LabelMachineRef])
	}
	for _, machine := range w.machines() {
		fmt.Fprintf(&text, "Machine %s: node %v, deleting %v\n", machine.Name, machine.Running(), machine.DeletionTimestamp != nil)
	}
	return text.String()
}

func readiness(conditions []metav1.Condition) string {
	ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	if ready == nil {
		return "no status"
	}
	return ready.Reason + ": " + ready.Message
}
