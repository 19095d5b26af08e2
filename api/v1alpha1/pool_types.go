package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VsphereAgentPool makes vSphere VMs for the Machines of one NodePool, and removes them afterwards.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=vap
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Waiting",type=integer,JSONPath=`.status.waitingAgentMachines`
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.status.desiredReplicas`
// +kubebuilder:printcolumn:name="Agents",type=integer,JSONPath=`.status.matchingAgents`
// +kubebuilder:printcolumn:name="VMs",type=integer,JSONPath=`.status.vms`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Outdated",type=integer,priority=1,JSONPath=`.status.outdatedVMs`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type VsphereAgentPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The pool as it should be.
	Spec VsphereAgentPoolSpec `json:"spec,omitempty"`
	// The pool as last observed. The default keeps kstatus from taking a new object for a finished one.
	// +kubebuilder:default={"observedGeneration":-1}
	Status PoolStatus `json:"status,omitempty"`
}

// VsphereAgentPoolList is a list of pools.
//
// +kubebuilder:object:root=true
type VsphereAgentPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []VsphereAgentPool `json:"items"`
}

// VsphereAgentPoolSpec says which NodePool to follow and what VMs to make for it.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.rollout) && has(self.rollout.strategy) && self.rollout.strategy == 'RollingUpdate' && has(self.cleanupPolicy) && self.cleanupPolicy == 'Retain')",message="rollout.strategy RollingUpdate needs cleanupPolicy Delete: a retained VM would be bound again"
// +kubebuilder:validation:XValidation:rule="!(has(self.agent.approve) && !self.agent.approve && has(self.scaling) && has(self.scaling.spares) && self.scaling.spares > 0)",message="scaling.spares are approved Agents, so they need agent.approve: true"
// +kubebuilder:validation:XValidation:rule="!(has(self.agent.approve) && !self.agent.approve && has(self.scaling) && (has(self.scaling.maxSpares) || has(self.scaling.schedules)))",message="scaling.maxSpares and scaling.schedules keep approved Agents, so they need agent.approve: true"
type VsphereAgentPoolSpec struct {
	// The HostedCluster served, in the pool's namespace.
	HostedClusterRef LocalObjectReference `json:"hostedClusterRef"`
	// The NodePool followed, in the pool's namespace.
	NodePoolRef LocalObjectReference `json:"nodePoolRef"`
	// The InfraEnv with the discovery ISO, in the HostedCluster's agentNamespace, else the pool's namespace.
	InfraEnvRef LocalObjectReference `json:"infraEnvRef"`
	// Where the Machines and AgentMachines are. Defaults to `<namespace>-<hosted cluster>`.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	ControlPlaneNamespace string `json:"controlPlaneNamespace,omitempty"`
	// The vCenter, the placement and the virtual hardware.
	VSphere VSphereSpec `json:"vsphere"`
	// The name and size of a VM.
	Template TemplateSpec `json:"template"`
	// What is written to the Agents of the pool's VMs.
	Agent AgentSpec `json:"agent"`
	// Addresses for VMs on networks without DHCP. An adapter with no entry uses DHCP.
	// +kubebuilder:validation:MaxItems=64
	StaticAddresses []StaticAddresses `json:"staticAddresses,omitempty"`
	// The discovery ISO's cache on the datastore.
	ISO ISOSpec `json:"iso,omitzero"`
	// Spares and limits.
	Scaling ScalingSpec `json:"scaling,omitzero"`
	// Which nodes are replaced, when, and how many at once.
	Rollout RolloutSpec `json:"rollout,omitzero"`
	// `Delete` removes VMs and Agents that are no longer needed. `Retain` leaves both to a person.
	// +kubebuilder:default=Delete
	CleanupPolicy CleanupPolicy `json:"cleanupPolicy,omitempty"`
	// `ObserveOnly` validates, plans and fills status, but changes nothing in vSphere or on Agents.
	// Unset means `FullControl`.
	ManagementPolicy ManagementPolicy `json:"managementPolicy,omitempty"`
}

// CleanupPolicy says whether VMs are ever destroyed.
// +kubebuilder:validation:Enum=Delete;Retain
type CleanupPolicy string

// Cleanup policies.
const (
	CleanupDelete CleanupPolicy = "Delete"
	CleanupRetain CleanupPolicy = "Retain"
)

// ManagementPolicy says whether the pool acts on its plan.
// +kubebuilder:validation:Enum=FullControl;ObserveOnly
type ManagementPolicy string

// Management policies.
const (
	FullControl ManagementPolicy = "FullControl"
	ObserveOnly ManagementPolicy = "ObserveOnly"
)

// LocalObjectReference names an object whose namespace is implied.
type LocalObjectReference struct {
	// The object's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name"`
}

// AgentSpec describes the Agents of the pool's VMs.
type AgentSpec struct {
	// The Agent's label `hypershift.openshift.io/nodepool-role`, and its `spec.role`. There a role that
	// assisted-service does not know, such as `infra`, becomes `worker`.
	// +kubebuilder:default=worker
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$`
	Role string `json:"role,omitempty"`
	// Labels that make the Agent match the NodePool's selector.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=32
	Labels map[string]string `json:"labels"`
	// Whether Poolforge approves the Agent. When false a person does, with no deadline.
	// +kubebuilder:default=true
	Approve *bool `json:"approve,omitempty"`
	// How long a powered-on VM may go without a usable Agent before it is replaced. Unset means 30m on vSphere,
	// and never on OpenStack.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 30m or 1h30m"
	DiscoveryTimeout Duration `json:"discoveryTimeout,omitempty"`
	// How long a failed VM is kept for debugging. Its replacement does not wait.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s')",message="must be a duration such as 30m or 2h"
	HoldOnFailure Duration `json:"holdOnFailure,omitempty"`
}

// ISOSpec describes the cache of discovery ISOs.
type ISOSpec struct {
	// How often to look for new content behind an unchanged URL. Unset means 10m.
	CheckInterval Duration `json:"checkInterval,omitempty"`
	// How many ISOs stay on the platform. The active one, and any that a VM has attached, always do.
	// +kubebuilder:default=2
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=20
	RetainVersions int32 `json:"retainVersions,omitempty"`
	// The directory of `<sha256>.iso`. Defaults to `agent-forge/<namespace>/<pool>`.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^$|^[^/\s][^\s]*$`
	PathPrefix string `json:"pathPrefix,omitempty"`
	// Eject the ISO from a VM once its Agent reports `Installed=True`. Only on vSphere.
	EjectAfterInstall bool `json:"ejectAfterInstall,omitempty"`
}
