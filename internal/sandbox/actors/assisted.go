package actors

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The states that the sandbox's hosts pass through.
const (
	stateKnown         = "known-unbound"
	stateInsufficient  = "insufficient-unbound"
	stateDisconnected  = "disconnected-unbound"
	stateStranded      = "insufficient"
	stateInstalling    = "installing-in-progress"
	stateAdded         = "added-to-existing-cluster"
	stateReclaiming    = "reclaiming"
	statePendingAction = "unbinding-pending-user-action"
)

const (
	minimumCores       = 2
	minimumMemoryBytes = 8192 << 20
	minimumDiskBytes   = 100e9
	reclaimTimeout     = time.Hour
)

var (
	validHostname     = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,62}$`)
	forbiddenHostname = regexp.MustCompile(`^localhost[46]?(\.localdomain[46]?)?$`)
)

func indexAgent(a *Agent) []index {
	indexes := append(indexNamespace(a), index{byName, a.Name}, index{byInfraEnv, key(a.Namespace, a.Labels[InfraEnvLabel])})
	if claim := a.claim(); claim != "" {
		indexes = append(indexes, index{byClaim, claim})
	}
	if a.Bound() {
		indexes = append(indexes, a.boundHostname())
	}
	if a.Free() {
		indexes = append(indexes, index{freeIn, a.Namespace})
	}
	return indexes
}

func (a *Agent) boundHostname() index {
	return index{byBoundHostname, key(a.Spec.ClusterDeploymentName.Namespace, a.Hostname())}
}

func (a *Actors) agentChanged(agent *Agent) {
	a.enqueue(runHost, agent.key())
	if agent.Free() {
		a.enqueue(offerAgent, agent.key())
	}
	if claim := agent.claim(); claim != "" {
		a.enqueue(runAgentMachine, claim)
	}
	for _, m := range a.agentMachines.list(index{byAgentName, agent.Name}) {
		a.enqueue(runAgentMachine, m.key())
	}
}

func (a *Actors) infraEnvChanged(env *infraEnv) {
	for _, agent := range a.agents.list(index{byInfraEnv, env.key()}) {
		a.enqueue(runHost, agent.key())
	}
	a.revisit(env.Namespace)
}

// runHost plays assisted-service for one host and its Agent.
func (a *Actors) runHost(ctx context.Context, agentKey string) error {
	namespace, name, _ := strings.Cut(agentKey, "/")
	agent := a.agents.get(agentKey)
	if agent != nil && agent.Deleting() {
		return a.agents.removeFinalizer(ctx, agent, agentFinalizer)
	}
	h, ok := a.host(name)
	if !ok || h.infraEnv.Namespace != namespace {
		return nil
	}
	env, behavior, self := a.infraEnvs.get(h.infraEnv.String()), a.behavior(namespace), job{runHost, agentKey}
	switch {
	case env == nil && agent != nil && len(agent.OwnerReferences) > 0:
		return a.agents.remove(ctx, agent) // There is no garbage collector here to cascade.
	case env != nil && h.running && !h.registered && !behavior.NeverRegister && a.due(self, h.powerChanged.Add(behavior.BootDelay)):
		return a.register(ctx, env, name, agent != nil)
	case agent == nil:
		return nil
	case env != nil && env.Spec.AgentApproval.AutoApprove && !agent.Spec.Approved:
		return a.agents.patch(ctx, agent, `{"spec":{"approved":true}}`)
	}

	validations := a.validate(agent, h, behavior)
	state := a.nextState(agent, h, behavior, len(failures(validations)) == 0)
	if state == "" {
		return nil
	}
	if err := setStatus(ctx, a.agents, agent, agent.Status, agentStatus(agent, h, state, validations)); err != nil {
		return err
	}
	if state != agent.Status.DebugInfo.State {
		a.editHost(name, func(h *host) {
			h.stateChanged, h.installed = time.Now(), state == stateAdded || state == stateReclaiming
		})
	}
	return nil
}

func (a *Actors) register(ctx context.Context, env *infraEnv, name string, exists bool) error {
	if !exists {
		agent := &Agent{Spec: AgentSpec{Approved: env.Spec.AgentApproval.AutoApprove}}
		agent.ObjectMeta = metav1.ObjectMeta{
			Namespace: env.Namespace, Name: name, Finalizers: []string{agentFinalizer},
			Labels:          labels.Merge(env.Spec.AgentLabels, labels.Set{InfraEnvLabel: env.Name}),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: env.raw.GetAPIVersion(), Kind: InfraEnvKind.Name, Name: env.Name, UID: env.UID}},
		}
		if err := a.agents.create(ctx, agent); err != nil {
			return err
		}
	}
	a.editHost(name, func(h *host) {
		if h.registered = true; !exists {
			h.stateChanged = time.Now()
		}
	})
	return nil
}

// nextState is the host's state machine. It returns empty while the inventory has yet to arrive.
func (a *Actors) nextState(agent *Agent, h host, behavior Behavior, valid bool) string {
	self := job{runHost, agent.key()}
	lasted := func(d time.Duration) bool { return a.due(self, h.stateChanged.Add(d)) }
	state := agent.Status.DebugInfo.State
	switch state {
	case "":
		if !h.running || !lasted(behavior.InventoryDelay) {
			return state
		}
	case stateInstalling:
		switch {
		case !agent.Bound():
			return statePendingAction
		case h.running && !behavior.HoldInstallation && lasted(behavior.InstallDelay):
			return stateAdded
		}
		return state
	case stateAdded:
		switch {
		case agent.Bound():
			return state
		case h.running:
			return stateReclaiming
		}
		return statePendingAction
	case stateReclaiming:
		if !h.running && lasted(reclaimTimeout) {
			return statePendingAction
		}
		if !h.running || !lasted(behavior.ReclaimDelay) {
			return state
		}
	case statePendingAction:
		if rebooted := h.running && h.registered && h.powerChanged.After(h.stateChanged); !rebooted {
			return state
		}
	}

	switch {
	case agent.Bound() && valid:
		return stateInstalling
	case agent.Bound():
		return stateStranded
	case !h.running && a.due(self, h.powerChanged.Add(behavior.DisconnectDelay)):
		return stateDisconnected
	case valid:
		return stateKnown
	}
	return stateInsufficient
}

// installationDisk returns the disk that the spec names, else the first eligible one.
func installationDisk(agent *Agent, h host) (Disk, bool) {
	for _, disk := range h.inventory.Disks {
		if wanted := agent.Spec.InstallationDiskID; disk.ID == wanted || wanted == "" && disk.Eligibility.Eligible {
			return disk, disk.Eligibility.Eligible
		}
	}
	return Disk{}, false
}

func (a *Actors) validate(agent *Agent, h host, behavior Behavior) []Validation {
	var results []Validation
	check := func(id string, passes bool, failure string) {
		result := Validation{ID: id, Status: "success", Message: "OK"}
		if !passes {
			result.Status, result.Message = "failure", failure
		}
		results = append(results, result)
	}
	hostname := cmp.Or(agent.Spec.Hostname, h.inventory.Hostname)
	_, hasDisk := installationDisk(agent, h)
	check("has-min-cpu-cores", h.inventory.CPU.Count >= minimumCores,
		fmt.Sprintf("The host is not eligible to participate in Openshift Cluster because the minimum required CPU cores for any role is 2, found only %d", h.inventory.CPU.Count))
	check("has-min-memory", h.inventory.Memory.PhysicalBytes >= minimumMemoryBytes,
		fmt.Sprintf("The host is not eligible to participate in Openshift Cluster because the minimum required RAM for any role is 8.00 GiB, found only %d MiB", h.inventory.Memory.PhysicalBytes>>20))
	check("has-min-valid-disks", hasDisk, "No eligible disks were found, please check specific disks to see why they are not eligible")
	check("hostname-valid", validHostname.MatchString(hostname) && !forbiddenHostname.MatchString(hostname), fmt.Sprintf("Hostname %s is forbidden", hostname))
	if agent.Bound() {
		namesake := a.agents.find(agent.boundHostname(), func(other *Agent) bool { return other.UID != agent.UID })
		check("hostname-unique", namesake == nil, fmt.Sprintf("Hostname %s is not unique in cluster", hostname))
		check("vsphere-disk-uuid-enabled", h.diskUUIDs, "VSphere disk.EnableUUID isn't enabled for this virtual machine")
	} else if behavior.FailValidation != "" {
		check("ntp-synced", false, behavior.FailValidation)
	}
	return results
}

func failures(validations []Validation) []string {
	var messages []string
	for _, v := range validations {
		if v.Status == "failure" {
			messages = append(messages, v.Message)
		}
	}
	return messages
}

func agentStatus(agent *Agent, h host, state string, validations []Validation) AgentStatus {
	status := AgentStatus{DebugInfo: DebugInfo{state}, Inventory: h.inventory, ValidationsInfo: map[string][]Validation{"hardware": validations}}
	disk, _ := installationDisk(agent, h)
	status.InstallationDiskID = cmp.Or(disk.ID, agent.Status.InstallationDiskID)

	validated := condition("Validated", true, "ValidationsPassing")
	if state == stateInsufficient || state == stateStranded {
		validated = condition("Validated", false, "ValidationsFailing")
		validated.Message = "The agent's validations are failing: " + strings.Join(failures(validations), ", ")
	}
	connected := condition("Connected", true, "AgentIsConnected")
	bound := condition("Bound", true, "Bound")
	installed := condition("Installed", false, "InstallationNotStarted")
	if slices.Contains([]string{stateKnown, stateInsufficient, stateDisconnected}, state) {
		bound = condition("Bound", false, "Unbound")
	}
	switch state {
	case stateDisconnected:
		connected = condition("Connected", false, "AgentIsDisconnected")
	case stateInstalling:
		installed = condition("Installed", false, "InstallationInProgress")
	case stateAdded:
		installed = condition("Installed", true, "InstallationCompleted")
	case statePendingAction:
		bound = condition("Bound", false, "UnbindingPendingUserAction")
		validated = condition("Validated", false, "UnbindingPendingUserAction")
	}
	status.Conditions = withConditions(agent.Status.Conditions, condition("SpecSynced", true, "SyncOK"), connected, validated, bound, installed)
	return status
}
