package lifecycle

import (
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

// hubControllers plays the guests, assisted-service, the agent provider and Cluster API. Like the real ones it has
// no guard that upstream lacks. Each call of reconcile takes every object one step further.
type hubControllers struct {
	world *world

	// neverRegister keeps new guests from reaching assisted-service.
	neverRegister bool
	// failValidation, if set, is what unbound hosts complain of.
	failValidation string
	// holdDrain keeps deleted Machines draining, and holdInstall keeps bound hosts installing.
	holdDrain, holdInstall bool
	// holdReclaim keeps unbound hosts from ever coming back.
	holdReclaim bool
	// awaitsDeletion makes a deleted Machine's successor only once it is gone, as one MachineSet does. Otherwise the
	// successor comes at once, as it can from a scale-up or a second MachineSet.
	awaitsDeletion bool
	// providerDown stops the agent provider.
	providerDown bool

	// booted has the VMs whose guest has registered since it was powered on.
	booted map[*fake.VM]bool
	// hosts has the VM behind each Agent, by the Agent's name.
	hosts map[string]*fake.VM
	// unboundAt is when each reclaim began, by the Agent's name.
	unboundAt     map[string]time.Time
	machineSerial int
	// rebound names the Agents that a Machine has bound after the pool had seen them serve another as a node.
	rebound    []string
	seenAsNode map[types.UID]bool
}

func newHubControllers(w *world) *hubControllers {
	return &hubControllers{world: w, booted: map[*fake.VM]bool{}, hosts: map[string]*fake.VM{}, unboundAt: map[string]time.Time{}, seenAsNode: map[types.UID]bool{}}
}

func (h *hubControllers) reconcile() {
	h.world.network.reconcile()
	h.registerGuests()
	h.advanceHosts()
	h.scaleNodePools()
	h.drainMachines()
	if !h.providerDown {
		h.runProvider()
	}
}

func agentName(vm *fake.VM) string { return hub.AgentNames(vm.BIOSUUID)[0] }

func (h *hubControllers) runs(vm *fake.VM) bool {
	// The guest on a host that the platform cannot reach goes on running.
	alive := vm.Trouble == "" || vm.Trouble == platform.ReasonHostDisconnected
	return alive && vm.PoweredOn && h.world.exists(vm)
}

// registerGuests creates an Agent for each VM that has booted the discovery ISO. A guest registers once a boot.
func (h *hubControllers) registerGuests() {
	infraEnv := find[*hub.InfraEnv](h.world, "discovery")
	for _, vm := range h.world.cloud.VMs() {
		if !h.runs(vm) {
			delete(h.booted, vm)
			continue
		}
		if h.booted[vm] || vm.Image == "" || h.neverRegister || infraEnv == nil {
			continue
		}
		h.booted[vm] = true
		if !h.world.network.boot(vm) || h.world.agentOf(vm) != nil {
			continue
		}
		agent := &hub.Agent{ObjectMeta: named(agentName(vm))}
		agent.Labels = labels.Merge(infraEnv.Spec.AgentLabels, labels.Set{hub.LabelInfraEnv: infraEnv.Name})
		agent.Status.DebugInfo.State = "discovering-unbound"
		h.world.create(agent)
		h.hosts[agent.Name] = vm
	}
}

// advanceHosts is assisted-service.
func (h *hubControllers) advanceHosts() {
	infraEnv := find[*hub.InfraEnv](h.world, "discovery")
	autoApprove := infraEnv != nil && infraEnv.Spec.AgentApproval.AutoApprove
	for _, agent := range h.world.agents() {
		vm := h.hosts[agent.Name]
		running := vm == nil || (h.runs(vm) && agentName(vm) == agent.Name)
		status := h.hostStatus(agent, h.nextState(agent, running), running)
		status.Inventory.Interfaces = h.world.network.inventory(vm)
		if reflect.DeepEqual(status, agent.Status) && (agent.Spec.Approved || !autoApprove) {
			continue
		}
		memory.Edit(h.world.api, agent, func(agent *hub.Agent) {
			agent.Status = status
			agent.Spec.Approved = agent.Spec.Approved || autoApprove
		})
	}
}

const installed = "added-to-existing-cluster"

func (h *hubControllers) nextState(agent *hub.Agent, running bool) string {
	state := agent.Status.DebugInfo.State
	if agent.InCluster() {
		return h.nextBoundState(agent, running)
	}
	switch {
	case state == installed:
		h.unboundAt[agent.Name] = time.Now()
		return "reclaiming"
	case state == "reclaiming" && h.holdReclaim:
		return state
	case state == "reclaiming" && running:
		return "discovering-unbound"
	case state == "reclaiming" && time.Since(h.unboundAt[agent.Name]) < time.Hour:
		return state
	case state == "reclaiming" || state == "installing" || state == "error" || state == "unbinding-pending-user-action":
		return "unbinding-pending-user-action"
	case !running:
		return "disconnected-unbound"
	case h.failValidation != "":
		return "insufficient-unbound"
	}
	return "known-unbound"
}

func (h *hubControllers) nextBoundState(agent *hub.Agent, running bool) string {
	state := agent.Status.DebugInfo.State
	switch {
	case state == installed || state == "error":
		return state
	case state == "installing" && running && !h.holdInstall:
		return installed
	case state == "installing":
		return state
	case !running:
		return "disconnected"
	case agent.Spec.Approved:
		return "installing"
	}
	return "known"
}

func (h *hubControllers) hostStatus(agent *hub.Agent, state string, running bool) hub.AgentStatus {
	// Nothing notices that an installed host has stopped.
	connected := running || state == installed
	status := hub.AgentStatus{DebugInfo: hub.DebugInfo{State: state}, Conditions: []hub.Condition{
		condition("Connected", connected, ""),
		condition("Validated", state != "insufficient-unbound", ""),
		condition("Bound", agent.InCluster() || state == "reclaiming", ""),
		condition("Installed", state == installed, ""),
	}}
	if state == "insufficient-unbound" {
		status.ValidationsInfo = map[string]hub.Validations{"hardware": {{Status: "failure", Message: h.failValidation}}}
	}
	status.Inventory.Disks = []hub.Disk{{ID: "/dev/disk/system", HCTL: "0:0:0:0"}}
	return status
}

func condition(kind string, holds bool, reason string) hub.Condition {
	if holds {
		return hub.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: reason}
	}
	return hub.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: reason}
}
