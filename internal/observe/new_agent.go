package observe

import "k8s.io/apimachinery/pkg/labels"

// Selector is the NodePool's, as the agent provider reads it.
func (w *World) Selector() (labels.Selector, error) { return w.selector() }

// NewAgentLabels are those that the Agent of a new VM will have, but for its failure domain's and the late ones.
func (w *World) NewAgentLabels() labels.Set { return w.expectedLabels("") }

// IsLateLabel reports whether assisted-service adds a label by itself once it knows the hardware.
func IsLateLabel(key string) bool { return isLate(key) }
