package hub

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// AnnotationNodePool on Machines and AgentMachines is "<namespace>/<name>" of their NodePool.
	AnnotationNodePool = "hypershift.openshift.io/nodePool"
	annotationPaused   = "cluster.x-k8s.io/paused"
	providerScheme     = "agent://"
)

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

// AgentName is the Agent that the Machine runs on, if any.
func (m *Machine) AgentName() string { return strings.TrimPrefix(m.Spec.ProviderID, providerScheme) }

// Running reports whether the Machine has a Node that is not known to be unhealthy.
func (m *Machine) Running() bool {
	return m.Status.NodeRef != nil && !slices.ContainsFunc(m.Status.Conditions, func(c Condition) bool {
		return (c.Type == "NodeReady" || c.Type == "NodeHealthy") && c.Status != metav1.ConditionTrue
	})
}

// Pair is a Machine and its AgentMachine, which share a name. Either can exist without the other.
type Pair struct {
	Key          types.NamespacedName
	Machine      *Machine
	AgentMachine *AgentMachine
}

// Deleting reports whether the pair has started to go.
func (p Pair) Deleting() bool {
	return (p.Machine != nil && p.Machine.DeletionTimestamp != nil) || (p.AgentMachine != nil && p.AgentMachine.DeletionTimestamp != nil)
}

// Draining is stricter than Deleting: a Machine that outlives its AgentMachine still runs pods.
func (p Pair) Draining() bool {
	return p.Deleting() && (p.Machine == nil || p.Machine.DeletionTimestamp != nil)
}
