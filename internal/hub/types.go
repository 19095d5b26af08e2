// Package hub is Poolforge's view of the hub cluster. Its types hold only the fields that Poolforge
// uses: that keeps the caches small, and they are only ever written as patches.
package hub

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Condition is the part that the conditions of all these resources share.
// +kubebuilder:object:generate=true
type Condition struct {
	Type    string                 `json:"type"`
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason,omitempty"`
	Message string                 `json:"message,omitempty"`
}

// Ref names an object.
// +kubebuilder:object:generate=true
type Ref struct {
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// Agent is a host that has booted the discovery ISO.
// +kubebuilder:object:root=true
type Agent struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              AgentSpec   `json:"spec"`
	Status            AgentStatus `json:"status,omitzero"`
}

// AgentSpec is what Poolforge and the agent provider set.
// +kubebuilder:object:generate=true
type AgentSpec struct {
	Approved              bool   `json:"approved"`
	Hostname              string `json:"hostname,omitempty"`
	Role                  string `json:"role"`
	InstallationDiskID    string `json:"installation_disk_id,omitempty"`
	ClusterDeploymentName *Ref   `json:"clusterDeploymentName,omitempty"`
}

// AgentStatus is what assisted-service reports.
// +kubebuilder:object:generate=true
type AgentStatus struct {
	Conditions []Condition `json:"conditions,omitempty"`
	DebugInfo  DebugInfo   `json:"debugInfo,omitzero"`
	Inventory  Inventory   `json:"inventory,omitzero"`
	// ValidationsInfo is by category. The cache keeps failures only.
	ValidationsInfo map[string]Validations `json:"validationsInfo,omitempty"`
}

// DebugInfo holds the host's state.
// +kubebuilder:object:generate=true
type DebugInfo struct {
	State string `json:"state,omitempty"`
}

// Validations are the checks of one category.
// +kubebuilder:object:generate=true
type Validations []Validation

// Validation is one check of a host.
// +kubebuilder:object:generate=true
type Validation struct {
	Status  string `json:"status"`
	Message string `json:"message"`
}

// Inventory is the host's hardware. It arrives after the Agent does.
// +kubebuilder:object:generate=true
type Inventory struct {
	SystemVendor SystemVendor `json:"systemVendor,omitzero"`
	Disks        []Disk       `json:"disks,omitempty"`
	Interfaces   []Interface  `json:"interfaces,omitempty"`
}

// Interface is a network adapter as the host sees it. Its addresses are in CIDR form.
// +kubebuilder:object:generate=true
type Interface struct {
	IPv4Addresses []string `json:"ipV4Addresses,omitempty"`
	IPv6Addresses []string `json:"ipV6Addresses,omitempty"`
}

// SystemVendor carries the VM's UUID as a serial number.
// +kubebuilder:object:generate=true
type SystemVendor struct {
	SerialNumber string `json:"serialNumber,omitempty"`
}

// Disk is a drive as the host sees it.
// +kubebuilder:object:generate=true
type Disk struct {
	ID          string      `json:"id"`
	DriveType   string      `json:"driveType,omitempty"`
	HCTL        string      `json:"hctl,omitempty"`
	Serial      string      `json:"serial,omitempty"`
	WWN         string      `json:"wwn,omitempty"`
	Path        string      `json:"path,omitempty"`
	ByID        string      `json:"byID,omitempty"`
	ByPath      string      `json:"byPath,omitempty"`
	Eligibility Eligibility `json:"installationEligibility,omitzero"`
}

// Eligibility says whether assisted-service would install on a disk.
// +kubebuilder:object:generate=true
type Eligibility struct {
	Eligible bool `json:"eligible,omitempty"`
}

// InfraEnv offers a discovery ISO.
// +kubebuilder:object:root=true
type InfraEnv struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              InfraEnvSpec   `json:"spec"`
	Status            InfraEnvStatus `json:"status,omitzero"`
}

// InfraEnvSpec says how new Agents start.
// +kubebuilder:object:generate=true
type InfraEnvSpec struct {
	// CPUArchitecture is x86_64 if it is empty.
	CPUArchitecture string `json:"cpuArchitecture,omitempty"`

	AgentLabels   map[string]string `json:"agentLabels,omitempty"`
	ClusterRef    *Ref              `json:"clusterRef,omitempty"`
	AgentApproval AgentApproval     `json:"agentApproval,omitzero"`
	// NetworkSelector selects the NMStateConfigs that go into the ISO, in any namespace. An empty one selects none.
	NetworkSelector metav1.LabelSelector        `json:"nmStateConfigLabelSelector,omitzero"`
	PullSecretRef   corev1.LocalObjectReference `json:"pullSecretRef,omitzero"`
	// ImageHash identifies all else in the spec that shapes the ISO.
	ImageHash string `json:"-"`
}

// AgentApproval says whether assisted-service approves an InfraEnv's Agents by itself.
type AgentApproval struct {
	AutoApprove bool `json:"autoApprove,omitempty"`
}

// InfraEnvStatus locates the ISO.
// +kubebuilder:object:generate=true
type InfraEnvStatus struct {
	// ISODownloadURL is a credential.
	ISODownloadURL string            `json:"isoDownloadURL,omitempty"`
	Conditions     []Condition       `json:"conditions,omitempty"`
	DebugInfo      InfraEnvDebugInfo `json:"debugInfo,omitzero"`
}

// InfraEnvDebugInfo locates what is in the ISO.
type InfraEnvDebugInfo struct {
	// StaticNetworkDownloadURL is a credential. It appears with the first NMStateConfig, and stays.
	StaticNetworkDownloadURL string `json:"staticNetworkDownloadURL,omitempty"`
}

// AgentMachine is a Machine's claim on an Agent.
// +kubebuilder:object:root=true
type AgentMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              AgentMachineSpec   `json:"spec"`
	Status            AgentMachineStatus `json:"status,omitzero"`
}

// AgentMachineSpec says which Agents will do.
// +kubebuilder:object:generate=true
type AgentMachineSpec struct {
	AgentLabelSelector *metav1.LabelSelector `json:"agentLabelSelector,omitempty"`
	ProviderID         string                `json:"providerID,omitempty"`
}

// AgentMachineStatus is what the agent provider reports.
// +kubebuilder:object:generate=true
type AgentMachineStatus struct {
	AgentRef   *Ref        `json:"agentRef,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
}

// Machine is Cluster API's node-to-be. These fields are the same in v1beta1 and v1beta2.
// +kubebuilder:object:root=true
type Machine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              MachineSpec   `json:"spec"`
	Status            MachineStatus `json:"status,omitzero"`
}

// MachineSpec names the Machine's host and its user data.
// +kubebuilder:object:generate=true
type MachineSpec struct {
	ProviderID string    `json:"providerID,omitempty"`
	Bootstrap  Bootstrap `json:"bootstrap,omitzero"`
}

// Bootstrap names the Secret that the provider must read before it looks for an Agent.
type Bootstrap struct {
	DataSecretName string `json:"dataSecretName,omitempty"`
}

// MachineStatus names the Machine's Node, once it has joined.
// +kubebuilder:object:generate=true
type MachineStatus struct {
	NodeRef    *corev1.LocalObjectReference `json:"nodeRef,omitempty"`
	Conditions []Condition                  `json:"conditions,omitempty"`
}

// AgentList is a list of Agents.
// +kubebuilder:object:root=true
type AgentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Agent `json:"items"`
}

// InfraEnvList is a list of InfraEnvs.
// +kubebuilder:object:root=true
type InfraEnvList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []InfraEnv `json:"items"`
}

// AgentMachineList is a list of AgentMachines.
// +kubebuilder:object:root=true
type AgentMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AgentMachine `json:"items"`
}

// MachineList is a list of Machines.
// +kubebuilder:object:root=true
type MachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Machine `json:"items"`
}
