package v1alpha1

// DomainState says whether a failure domain takes new VMs and keeps its nodes.
//
// +kubebuilder:validation:Enum=Active;Cordoned;Draining
type DomainState string

// The states of a failure domain.
const (
	DomainActive   DomainState = "Active"
	DomainCordoned DomainState = "Cordoned"
	DomainDraining DomainState = "Draining"
)
