package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// OpenStackAgentPool makes OpenStack servers for the Machines of one NodePool, and removes them afterwards.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=osap
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Waiting",type=integer,JSONPath=`.status.waitingAgentMachines`
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.status.desiredReplicas`
// +kubebuilder:printcolumn:name="Agents",type=integer,JSONPath=`.status.matchingAgents`
// +kubebuilder:printcolumn:name="VMs",type=integer,JSONPath=`.status.vms`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Outdated",type=integer,priority=1,JSONPath=`.status.outdatedVMs`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type OpenStackAgentPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The pool as it should be.
	Spec OpenStackAgentPoolSpec `json:"spec,omitempty"`

	// The pool as last observed. The default keeps kstatus from taking a new object for a finished one.
	// +kubebuilder:default={"observedGeneration":-1}
	Status PoolStatus `json:"status,omitempty"`
}

// OpenStackAgentPoolList is a list of pools.
//
// +kubebuilder:object:root=true
type OpenStackAgentPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []OpenStackAgentPool `json:"items"`
}

// OpenStackAgentPoolSpec says which NodePool to follow and what servers to make for it.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.rollout) && has(self.rollout.strategy) && self.rollout.strategy == 'RollingUpdate' && has(self.cleanupPolicy) && self.cleanupPolicy == 'Retain')",message="rollout.strategy RollingUpdate needs cleanupPolicy Delete: a retained VM would be bound again"
// +kubebuilder:validation:XValidation:rule="!(has(self.agent.approve) && !self.agent.approve && has(self.scaling) && has(self.scaling.spares) && self.scaling.spares > 0)",message="scaling.spares are approved Agents, so they need agent.approve: true"
// +kubebuilder:validation:XValidation:rule="!(has(self.agent.approve) && !self.agent.approve && has(self.scaling) && (has(self.scaling.maxSpares) || has(self.scaling.schedules)))",message="scaling.maxSpares and scaling.schedules keep approved Agents, so they need agent.approve: true"
// +kubebuilder:validation:XValidation:rule="!(has(self.iso) && has(self.iso.ejectAfterInstall) && self.iso.ejectAfterInstall)",message="iso.ejectAfterInstall is for vSphere: a server keeps its ISO volume, and boots from the root volume once that holds a system"
type OpenStackAgentPoolSpec struct {
	// The HostedCluster served, in the pool's namespace.
	HostedClusterRef LocalObjectReference `json:"hostedClusterRef"`

	// The NodePool followed, in the pool's namespace.
	NodePoolRef LocalObjectReference `json:"nodePoolRef"`

	// The InfraEnv with the discovery ISO, in the HostedCluster's agentNamespace, else the pool's namespace.
	InfraEnvRef LocalObjectReference `json:"infraEnvRef"`

	// Where the Machines and AgentMachines are. Defaults to `<namespace>-<hosted cluster>`.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	ControlPlaneNamespace string `json:"controlPlaneNamespace,omitempty"`

	// The cloud, the flavor and the network.
	OpenStack OpenStackSpec `json:"openstack"`

	// The name and the volumes of a server.
	Template OpenStackTemplateSpec `json:"template"`

	// What is written to the Agents of the pool's servers.
	Agent AgentSpec `json:"agent"`

	// After this many seconds without a usable Agent, a server reports `AgentDiscoveryTimeout`. Nothing is deleted for it:
	// `agent.discoveryTimeout` does that.
	// +kubebuilder:default=1800
	// +kubebuilder:validation:Minimum=60
	DiscoveryTimeoutSeconds int32 `json:"discoveryTimeoutSeconds,omitempty"`

	// The discovery ISO's cache in Glance.
	ISO ISOSpec `json:"iso,omitzero"`

	// Spares and limits.
	Scaling ScalingSpec `json:"scaling,omitzero"`

	// Which nodes are replaced, when, and how many at once.
	Rollout RolloutSpec `json:"rollout,omitzero"`

	// `Delete` removes servers and Agents that are no longer needed. `Retain` leaves both to a person.
	// +kubebuilder:default=Delete
	CleanupPolicy CleanupPolicy `json:"cleanupPolicy,omitempty"`

	// `ObserveOnly` validates, plans and fills status, but changes nothing in OpenStack or on Agents.
	// Unset means `FullControl`.
	ManagementPolicy ManagementPolicy `json:"managementPolicy,omitempty"`
}
