package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VsphereAgent stands for one VM of a pool. Deleting it releases the VM once no Machine uses it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=va
// +kubebuilder:printcolumn:name="Pool",type=string,JSONPath=`.spec.poolRef.name`
// +kubebuilder:printcolumn:name="VM",type=string,JSONPath=`.status.vm.name`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.vm.phase`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Machine",type=string,JSONPath=`.status.vm.machineRef.name`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Address",type=string,priority=1,JSONPath=`.status.record.addresses[0]`
// +kubebuilder:printcolumn:name="Agent",type=string,priority=1,JSONPath=`.status.vm.agentRef.name`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type VsphereAgent struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The pool that the VM belongs to.
	Spec VsphereAgentSpec `json:"spec,omitempty"`
	// The VM as last observed. The default keeps kstatus from taking a new object for a finished one.
	// +kubebuilder:default={"observedGeneration":-1}
	Status AgentStatus `json:"status,omitempty"`
}

// VsphereAgentList is a list of VsphereAgents.
//
// +kubebuilder:object:root=true
type VsphereAgentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []VsphereAgent `json:"items"`
}

// VsphereAgentSpec names the pool.
type VsphereAgentSpec struct {
	// The pool, in the same namespace.
	PoolRef LocalObjectReference `json:"poolRef"`
}

// VsphereAgentStatus is the earlier name of AgentStatus.
// +kubebuilder:object:generate=false
type VsphereAgentStatus = AgentStatus

// AgentStatus is one VM of either platform as last observed.
type AgentStatus struct {
	// The generation last acted on.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// The VM, as in the pool's `ownedVMs`.
	VM VMStatus `json:"vm,omitzero"`
	// Where the VM is and what it was made from. Written before the VM is created.
	Record VMRecord `json:"record,omitzero"`
	// How far the VM's steps have come, and which of them fail.
	Progress VMProgress `json:"progress,omitzero"`
	// What has happened to the VM, at most 30 entries. `poolforge describe` tells it as a story.
	Milestones []Milestone `json:"milestones,omitempty"`
	// An ejection that agent-forge-operator had begun on vSphere. It is finished whatever the pool's spec says.
	ISOEjection *ISOEjection `json:"isoEjection,omitempty"`

	// The format of this status. Where it is unset, `progress` is filled once from the conditions.
	Format int32 `json:"format,omitempty"`
	// `Ready` and the conditions it derives from.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Phase is the stage of a VM's life.
type Phase string

// Phases.
const (
	// PhaseProvisioning means that the VM has no usable Agent yet.
	PhaseProvisioning Phase = "Provisioning"
	// PhaseAvailable means that a Machine can take the VM's Agent.
	PhaseAvailable Phase = "Available"
	// PhaseBound means that the VM serves a Machine.
	PhaseBound Phase = "Bound"
	// PhaseReleased means that the VM's Machine is going or gone, or that the VM is not needed.
	PhaseReleased Phase = "Released"
	// PhaseOrphaned means that the VM or its Agent never came, or vanished.
	PhaseOrphaned Phase = "Orphaned"
)

// VMStatus is the identity and phase of a VM.
type VMStatus struct {
	// The name that the VM was created with.
	Name string `json:"name"`
	// The UUID that the guest sees: `config.uuid` on vSphere, the server's ID on OpenStack.
	BIOSUUID string `json:"biosUUID,omitempty"`
	// The first adapter's address, in lower case with hyphens.
	MACAddress string `json:"macAddress,omitempty"`
	// The VM's Agent.
	AgentRef *corev1.ObjectReference `json:"agentRef,omitempty"`
	// The Machine that the VM serves or served.
	MachineRef *corev1.ObjectReference `json:"machineRef,omitempty"`
	// `Provisioning`, `Available`, `Bound`, `Released` or `Orphaned`.
	Phase Phase `json:"phase,omitempty"`
	// Why the VM is in this phase.
	Reason string `json:"reason,omitempty"`
	// When the phase last changed.
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`

	// The UID that names the VM's owner on the platform. A VM is taken over only if it carries this one.
	OwnerUID string `json:"ownerUID,omitempty"`

	// How agent-forge-operator came to know the VM. One that it knew only by its Agent, `DiscoveredAgent`, is never destroyed.
	// +kubebuilder:validation:Enum=VsphereAgent;DiscoveredAgent
	Source string `json:"source,omitempty"`
}

// SourceDiscoveredAgent is the VMStatus.Source of a VM that no pool has made.
const SourceDiscoveredAgent = "DiscoveredAgent"

// ISOEjection is agent-forge-operator's note of an ejection.
type ISOEjection struct {
	// The VM's name.
	VMName string `json:"vmName"`

	// The VM's BIOS UUID.
	BIOSUUID string `json:"biosUUID"`

	// The UID in the VM's notes.
	OwnerUID string `json:"ownerUID,omitempty"`

	// The VM's datacenter.
	Datacenter string `json:"datacenter"`

	// The drive's key.
	DeviceKey int `json:"deviceKey"`

	// The ISO in the drive.
	ISOPath string `json:"isoPath"`

	// When the ejection began.
	StartedAt metav1.Time `json:"startedAt"`

	// The drive has been told to disconnect.
	DisconnectStarted bool `json:"disconnectStarted,omitempty"`

	// The question that vCenter has asked about the locked drive.
	QuestionID string `json:"questionID,omitempty"`
}

// Part is something that was made for a VM and that outlasts it unless it is removed, such as a port.
type Part struct {
	// What it is for.
	Role string `json:"role"`

	// Its ID on the platform.
	ID string `json:"id"`
}

// Roles of the parts that agent-forge-operator's status has fields for.
const (
	PartPort            = "port"
	PartDiscoveryVolume = "discovery-volume"
)

// VMRecord is what it takes to find a VM again and to judge it.
type VMRecord struct {
	// The vCenter's address, or the cloud with its project and region. Only that can prove that the VM is gone.
	Server string `json:"server,omitempty"`
	// The VM's instance UUID, which no copy shares. It is recorded once, and only this VM is ever changed or destroyed.
	InstanceUUID string `json:"instanceUUID,omitempty"`
	// The VM's ID on the platform. It is a shortcut, and on vSphere changes when the VM is registered again.
	ID string `json:"id,omitempty"`
	// BIOS UUIDs that the VM had before `vm.biosUUID`. An Agent of any of them may be this VM's.
	FormerBIOSUUIDs []string `json:"formerBIOSUUIDs,omitempty"`
	// When a create call was last about to be sent. Cleared when its outcome is known.
	CreatingSince *metav1.Time `json:"creatingSince,omitempty"`
	// For how many seconds that call may be sent. Unset means 12.
	SendWindowSeconds int32 `json:"sendWindowSeconds,omitempty"`
	// Where the create call went: the ID of a folder, or on OpenStack the owner of what it makes.
	Folder string `json:"folder,omitempty"`
	// When the VM was powered on, or taken over.
	PoweredOnAt *metav1.Time `json:"poweredOnAt,omitempty"`
	// The namespace in which the VM's Agent registers.
	AgentNamespace string `json:"agentNamespace,omitempty"`
	// The VM's failure domain.
	FailureDomain string `json:"failureDomain,omitempty"`
	// The VM's hardware.
	Size VMSize `json:"size,omitzero"`
	// A hash of the template and placement that the VM was made from.
	TemplateHash string `json:"templateHash,omitempty"`
	// A hash of the URL of the ISO that the VM booted.
	ISOURLHash string `json:"isoURLHash,omitempty"`
	// The pool's `iso.recipe` for that ISO. A later one with the same recipe differs only in NMStateConfigs.
	ISORecipe string `json:"isoRecipe,omitempty"`
	// The name of the NMStateConfig that holds the VM's static addresses.
	Slot string `json:"slot,omitempty"`
	// The VM's static addresses.
	Addresses []string `json:"addresses,omitempty"`
	// The ISO that the VM booted.
	ISOPath string `json:"isoPath,omitempty"`
	// The ID of the datastore, or of the OpenStack project, that holds the copy it booted.
	ISODatastore string `json:"isoDatastore,omitempty"`
	// UUIDs of the disks made with the VM, the system disk first. Any other disk is detached before a destroy.
	Disks []string `json:"disks,omitempty"`
	// Where each of `disks` was last seen.
	DiskFiles []string `json:"diskFiles,omitempty"`
	// The system disk stays when the VM goes, because the pool said so when the VM was made.
	KeepSystemDisk bool `json:"keepSystemDisk,omitempty"`

	// The pool's `installationDisk` when the VM was made. The host may show the system disk there, or where the pool says now.
	InstallationDisk string `json:"installationDisk,omitempty"`

	// What else was made for the VM, and is removed after it.
	Parts []Part `json:"parts,omitempty"`

	// The VM's directory holds a disk that is not ours, so the directory stays when the VM goes.
	KeepDirectory bool `json:"keepDirectory,omitempty"`
	// How often in a row the ejection of the ISO has failed.
	EjectFailures int32 `json:"ejectFailures,omitempty"`
	// When the ejection is tried again.
	EjectRetryAt *metav1.Time `json:"ejectRetryAt,omitempty"`
	// The VM was adopted by its notes alone. It is not destroyed unless an Agent or Machine of this hub knows it.
	Restored bool `json:"restored,omitempty"`
}
