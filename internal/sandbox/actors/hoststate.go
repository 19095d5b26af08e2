package actors

import (
	"slices"
	"time"
)

// The states that the sandbox's hosts pass through.
const (
	stateDiscovering   = "discovering-unbound"
	stateKnown         = "known-unbound"
	stateInsufficient  = "insufficient-unbound"
	stateDisconnected  = "disconnected-unbound"
	stateUnapproved    = "known"
	stateStranded      = "insufficient"
	stateInstalling    = "installing-in-progress"
	stateAdded         = "added-to-existing-cluster"
	stateError         = "error"
	stateUnbinding     = "unbinding"
	stateReclaiming    = "reclaiming"
	statePendingAction = "unbinding-pending-user-action"
)

const reclaimTimeout = time.Hour

var (
	unboundStates = []string{stateDiscovering, stateKnown, stateInsufficient, stateDisconnected}
	boundStates   = []string{stateUnapproved, stateStranded, stateInstalling, stateAdded, stateError}
)

// joined reports whether the service accepts the Agent's binding. It takes a new one only from known-unbound.
func (a *Agent) joined() bool {
	state := a.Status.DebugInfo.State
	return a.Bound() && (state == stateKnown || slices.Contains(boundStates, state))
}

// nextState is the host's state machine.
func (a *Actors) nextState(agent *Agent, h host, behavior Behavior, valid bool) string {
	self := job{runHost, agent.key()}
	lasted := func(d time.Duration) bool { return a.due(self, h.stateChanged.Add(d)) }
	silent := func() bool { return !h.running && a.due(self, h.powerChanged.Add(behavior.DisconnectDelay)) }
	state := agent.Status.DebugInfo.State
	switch state {
	case "":
		return stateDiscovering
	case stateDiscovering:
		reported := h.running && lasted(behavior.InventoryDelay)
		if !reported && !silent() {
			return state
		}
	case stateUnapproved, stateStranded:
		if !agent.Bound() {
			return stateUnbinding
		}
	case stateUnbinding:
		switch {
		case h.running && lasted(behavior.BootDelay):
			return stateDiscovering
		case !silent():
			return state
		}
	case stateInstalling:
		switch {
		case !agent.Bound():
			return statePendingAction
		case !h.running || behavior.HoldInstallation || !lasted(behavior.InstallDelay):
			return state
		case behavior.FailInstallation != "":
			return stateError
		}
		return stateAdded
	case stateError:
		if !agent.Bound() {
			return statePendingAction
		}
		return state
	case stateAdded:
		// The service cannot tell that an installed host is dead, so it reclaims that too.
		if !agent.Bound() {
			return stateReclaiming
		}
		return state
	case stateReclaiming:
		switch {
		case h.running && lasted(behavior.ReclaimDelay):
			return stateDiscovering
		case lasted(reclaimTimeout):
			return statePendingAction
		}
		return state
	case statePendingAction:
		if h.running && h.registered && h.powerChanged.After(h.stateChanged) {
			return stateDiscovering
		}
		return state
	}

	switch {
	case agent.joined() && !valid:
		return stateStranded
	case agent.joined() && agent.Spec.Approved && agent.roleAccepted():
		return stateInstalling
	case agent.joined():
		return stateUnapproved
	case silent():
		return stateDisconnected
	case valid:
		return stateKnown
	}
	return stateInsufficient
}
