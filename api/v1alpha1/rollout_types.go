package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// RolloutSpec says which nodes are replaced, when, and how many at once.
type RolloutSpec struct {
	// `RollingUpdate` replaces the nodes of outdated VMs. Unset means `OnDelete`, which leaves them alone.
	Strategy RolloutStrategy `json:"strategy,omitempty"`
	// How many Machines may be missing or not ready through replacements of any cause: a number, or a percentage
	// rounded down to at least 1. Unset means 1.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 : self.matches('^(100|[1-9][0-9]?)%$')",message="must be at least 1, or a percentage from 1% to 100%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// Nodes are retired only while one of these is open, unless a person asks for it. With none, any time will do.
	// +kubebuilder:validation:MaxItems=32
	// ---
	// A plain slice would make RolloutSpec incomparable.
	Windows *[]Window `json:"windows,omitempty"`
	// Nodes are renewed before they are this old, such as `30d`. Each falls due at a time of its own in the last fifth.
	// +kubebuilder:validation:MaxLength=32
	MaxAge Duration `json:"maxAge,omitempty"`
	// Replace nodes until the active failure domains differ by at most one node.
	Rebalance bool `json:"rebalance,omitempty"`
}

// RolloutStrategy says whether outdated bound VMs are replaced.
// +kubebuilder:validation:Enum=OnDelete;RollingUpdate
type RolloutStrategy string

// Rollout strategies.
const (
	OnDelete      RolloutStrategy = "OnDelete"
	RollingUpdate RolloutStrategy = "RollingUpdate"
)

// RolloutStatus is the state of the replacement of nodes. The condition RollingOut says the same in words.
type RolloutStatus struct {
	// The nodes that wait to be replaced.
	Due int32 `json:"due,omitempty"`
	// When the window that is open closes.
	WindowOpenUntil *metav1.Time `json:"windowOpenUntil,omitempty"`
	// When the next window opens.
	NextWindow *metav1.Time `json:"nextWindow,omitempty"`
	// When the next node falls due for `maxAge`.
	NextRenewal *metav1.Time `json:"nextRenewal,omitempty"`
	// The VMs that the annotation `do-not-disrupt` protects.
	DoNotDisrupt []string `json:"doNotDisrupt,omitempty"`
	// The nodes that were retired, and whose replacements are not ready nodes yet.
	Replacing []Replacement `json:"replacing,omitempty"`
	// How many Machines the NodePool has once those are replaced.
	Machines int32 `json:"machines,omitempty"`
	// Set while a node has to go before its replacement is made. `survey.templateCheck` is the answer.
	CheckRequest CheckRequest `json:"checkRequest,omitzero"`
}

// Replacement is a node that Poolforge has retired. It is recorded before the Machine is deleted.
type Replacement struct {
	// The record of the node's VM.
	VM string `json:"vm"`
	// The node's Machine.
	Machine string `json:"machine"`
	// Why it was retired.
	Cause RetirementCause `json:"cause"`
	// When it was retired.
	RetiredAt metav1.Time `json:"retiredAt"`
	// When the Machine was first seen to be gone.
	GoneAt *metav1.Time `json:"goneAt,omitempty"`
}

// RetirementCause is `Requested`, `DomainDraining`, `Outdated`, `MaxAge` or `Rebalance`.
type RetirementCause string

// Causes for which a node is retired.
const (
	CauseRequested RetirementCause = "Requested"
	CauseDraining  RetirementCause = "DomainDraining"
	CauseOutdated  RetirementCause = "Outdated"
	CauseMaxAge    RetirementCause = "MaxAge"
	CauseRebalance RetirementCause = "Rebalance"
)

// CheckRequest asks whether a new VM could be made if a node went first.
type CheckRequest struct {
	// The generation of the spec.
	Generation int64 `json:"generation,omitempty"`
	// The record of the node's VM.
	VM string `json:"vm,omitempty"`
	// The platform has refused a new VM, and the pool takes a lack of PCI devices for the cause.
	ForDevices bool `json:"forDevices,omitempty"`
}

// FailedDomain is a failure domain in which a VM has failed, and none has succeeded since.
type FailedDomain struct {
	// The domain's name.
	Name string `json:"name"`
	// When the VM failed.
	At metav1.Time `json:"at"`
}

// TemplateCheck says whether `poolforge check` would accept the template.
type TemplateCheck struct {
	// The `rollout.checkRequest` that this answers. Unset if the platform could not be asked.
	Request CheckRequest `json:"request,omitzero"`
	// What is wrong. Unset if nothing is.
	Failure Finding `json:"failure,omitzero"`
}
