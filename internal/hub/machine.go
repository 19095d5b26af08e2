package hub

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// AnnotationNodePool on Machines and AgentMachines is "<namespace>/<name>" of their NodePool.
	AnnotationNodePool = "hypershift.openshift.io/nodePool"
	annotationPaused   = "cluster.x-k8s.io/paused"
	providerScheme     = "agent://"
	providerFinalizer  = "agentmachine.agent-install.openshift.io/deprovision"

	preTerminateHooks = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/"
	providerHook      = preTerminateHooks + "agentmachine"
	// A deletion's progress is the reason of conditionDeleting. At v1beta1 conditionHookSucceeded appears after the drain.
	conditionDeleting      = "Deleting"
	conditionHookSucceeded = "PreTerminateDeleteHookSucceeded"
)

// afterDrain are the steps of a Machine's deletion from the pre-terminate hooks on.
var afterDrain = []string{
	"WaitingForPreTerminateHook", "WaitingForInfrastructureDeletion", "WaitingForBootstrapDeletion", "DeletingNode", "DeletionCompleted",
}

// AgentName is the Agent that the AgentMachine has taken, if any.
func (m *AgentMachine) AgentName() string {
	if m.Status.AgentRef != nil && m.Status.AgentRef.Name != "" {
		return m.Status.AgentRef.Name
	}
	return strings.TrimPrefix(m.Spec.ProviderID, providerScheme)
}

// Ready reports whether the AgentMachine's host is installed.
func (m *AgentMachine) Ready() bool { return isTrue(m.Status.Conditions, "Ready") }

// Paused reports whether the provider leaves the AgentMachine alone.
func (m *AgentMachine) Paused() bool { return m.Annotations[annotationPaused] == "true" }

// Waiting reports whether the provider has found no Agent. Older providers say so on Ready, all on AgentReserved.
func (m *AgentMachine) Waiting() bool {
	return m.AgentName() == "" && slices.ContainsFunc(m.Status.Conditions, func(c Condition) bool {
		return (c.Type == "AgentReserved" || c.Type == "Ready") && c.Status == metav1.ConditionFalse && c.Reason == "NoSuitableAgents"
	})
}

// SeenByProvider reports whether the provider has ever worked on the AgentMachine. It adds its finalizer first.
func (m *AgentMachine) SeenByProvider() bool { return slices.Contains(m.Finalizers, providerFinalizer) }

// ProviderError is the error that keeps the provider from looking for an Agent, if it reports one.
func (m *AgentMachine) ProviderError() string {
	reserved := condition(m.Status.Conditions, "AgentReserved")
	if reserved.Reason != "AgentNotYetFound" {
		return ""
	}
	return cmp.Or(reserved.Message, reserved.Reason)
}

// AgentName is the Agent that the Machine runs on, if any.
func (m *Machine) AgentName() string { return strings.TrimPrefix(m.Spec.ProviderID, providerScheme) }

// Running reports whether the Machine has a Node that is not known to be unhealthy.
func (m *Machine) Running() bool {
	return m.Status.NodeRef != nil && !slices.ContainsFunc(m.Status.Conditions, func(c Condition) bool {
		return (c.Type == "NodeReady" || c.Type == "NodeHealthy") && c.Status != metav1.ConditionTrue
	})
}

// Drained reports whether a deleted Machine needs its host no more: Cluster API has drained it, seen its volumes
// detached, and reached or passed the provider's hook. The hook of any other controller still claims the host.
func (m *Machine) Drained() bool {
	if m.DeletionTimestamp == nil {
		return false
	}
	for name := range m.Annotations {
		if strings.HasPrefix(name, preTerminateHooks) && name != providerHook {
			return false
		}
	}
	step := condition(m.Status.Conditions, conditionDeleting).Reason
	return slices.Contains(afterDrain, step) || condition(m.Status.Conditions, conditionHookSucceeded).Status != ""
}

// Pair is a Machine and its AgentMachine, which share a name. Either can exist without the other.
type Pair struct {
	Key          types.NamespacedName
	Machine      *Machine
	AgentMachine *AgentMachine
	// NotGranted says why neither could be read. Such a pair has only its Key, and must be taken to exist.
	NotGranted error
}

// CreatedAt is when the pair's demand for a host began, or zero if that could not be read.
func (p Pair) CreatedAt() time.Time {
	switch {
	case p.Machine != nil:
		return p.Machine.CreationTimestamp.Time
	case p.AgentMachine != nil:
		return p.AgentMachine.CreationTimestamp.Time
	}
	return time.Time{}
}

// Deleting reports whether the pair has started to go.
func (p Pair) Deleting() bool {
	return (p.Machine != nil && p.Machine.DeletionTimestamp != nil) || (p.AgentMachine != nil && p.AgentMachine.DeletionTimestamp != nil)
}

// Draining is stricter than Deleting: a Machine that outlives its AgentMachine still runs pods.
func (p Pair) Draining() bool {
	return p.Deleting() && (p.Machine == nil || p.Machine.DeletionTimestamp != nil)
}
