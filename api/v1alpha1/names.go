package v1alpha1

const prefix = "agent-forge.containeroo.ch/"

// Annotations that people set.
const (
	// AnnotationForceISORefresh on a pool forces one download for each new value.
	AnnotationForceISORefresh = prefix + "force-iso-refresh"
	// AnnotationPaused set to "true" on a pool stops all its actions.
	AnnotationPaused = prefix + "paused"
	// AnnotationProtectedDelete set to "true" makes the admission policy refuse the pool's deletion.
	AnnotationProtectedDelete = prefix + "protected-delete"
	// AnnotationVMName on a VsphereAgent overrides the name of its VM.
	AnnotationVMName = prefix + "vm-name"
	// AnnotationAllowedNamespaces on a Secret lists the other namespaces whose pools may use it.
	AnnotationAllowedNamespaces = prefix + "allowed-namespaces"
	// AnnotationFailureDomain on a VsphereAgent names the failure domain of its VM.
	AnnotationFailureDomain = prefix + "failure-domain"
	// AnnotationNotInUse set to "true" on a VsphereAgent says that a host last seen in a cluster is no longer in one.
	AnnotationNotInUse = prefix + "not-in-use"
	// AnnotationReplace on a VsphereAgent asks for its VM to be replaced, whatever the pool's windows say.
	AnnotationReplace = prefix + "replace"
	// AnnotationDoNotDisrupt on a VsphereAgent or a Machine keeps Poolforge from retiring that node.
	AnnotationDoNotDisrupt = prefix + "do-not-disrupt"
)

// Annotations that Poolforge sets.
const (
	// AnnotationPoolUID on a VsphereAgent tells it from one restored or taken over, whose VM may exist unrecorded.
	AnnotationPoolUID = prefix + "pool-uid"
	// AnnotationRequestedBecause on a VsphereAgent says in words why its pool asked for the VM.
	AnnotationRequestedBecause = prefix + "requested-because"
	// AnnotationManual marks a VsphereAgent that a person created. It is never removed as surplus.
	AnnotationManual = prefix + "manual"
	// AnnotationSlot on an NMStateConfig describes the slot that it is, and on a VsphereAgent the slot of its VM.
	AnnotationSlot = prefix + "slot"
	// AnnotationHeldBy on an NMStateConfig names the VM that has its addresses.
	AnnotationHeldBy = prefix + "held-by"
	// AnnotationAppliedLabels on an Agent or an NMStateConfig lists the label keys that came from the pool.
	AnnotationAppliedLabels = prefix + "applied-labels"
	// AnnotationWithdrawn on an Agent holds the approval and the labels that were taken from it to keep it from a second Machine.
	AnnotationWithdrawn = prefix + "withdrawn"
	// AnnotationWasFree on an Agent says that a Machine could have bound it until its approval was withdrawn.
	AnnotationWasFree = prefix + "was-free"
	// AnnotationHubID on a pool and on its VsphereAgents names the hub. A backup carries it to the restored hub.
	AnnotationHubID = prefix + "hub-id"
)

// Labels.
const (
	// LabelPool on a VsphereAgent names its pool.
	LabelPool = prefix + "vsphere-agent-pool"
	// LabelOpenStackPool on an OpenStackAgent names its pool.
	LabelOpenStackPool = prefix + "openstack-agent-pool"
	// LabelAgentPool on an Agent is "<namespace>.<name>" of its pool, with "_openstack" after it for that kind.
	LabelAgentPool = prefix + "pool"
	// LabelReservedBy on an NMStateConfig or an IPAddressClaim is "<namespace>.<name>" of its pool.
	LabelReservedBy = prefix + "reserved-by"
	// LabelAddressPrefix and the hash of an address make up a label of each NMStateConfig with that address.
	LabelAddressPrefix = prefix + "address-"
	// LabelFailureDomain on an Agent names the failure domain of its VM.
	LabelFailureDomain = prefix + "failure-domain"
	// LabelAgentMachine is how agent-forge-operator pins an AgentMachine to one Agent.
	LabelAgentMachine = prefix + "agent-machine"
	// LabelRole on an Agent carries spec.agent.role.
	LabelRole = "hypershift.openshift.io/nodepool-role"
)

// Finalizers.
const (
	FinalizerPool  = prefix + "vsphere-agent-pool"
	FinalizerAgent = prefix + "vsphere-agent"
	// FinalizerOpenStack is on OpenStackAgentPools and OpenStackAgents alike.
	FinalizerOpenStack = prefix + "openstack"
)

// Keys of the "key=value" lines in a VM's notes.
const (
	// MarkerUID is the ownership marker: the UID of the VM's VsphereAgent.
	MarkerUID = prefix + "vsphere-agent-uid"
	// MarkerName is the name of the VM's VsphereAgent.
	MarkerName = prefix + "vsphere-agent-name"
	// MarkerPool is "<namespace>/<name>" of the VM's pool.
	MarkerPool = prefix + "pool"
	// MarkerDisks is the number of disks that the VM was made with.
	MarkerDisks = prefix + "disks"
	// MarkerHub names the hub of the VM's pool.
	MarkerHub = prefix + "hub"
	// MarkerAddresses lists the static addresses and MACs of a VM that has any.
	MarkerAddresses = prefix + "addresses"
)

// Conditions of pools and of records.
const (
	// ConditionReady is derived from the other conditions.
	ConditionReady = "Ready"
	// ConditionReconciling is present while work is under way, for kstatus.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is present while a person must act, for kstatus.
	ConditionStalled = "Stalled"
	// ConditionUpkeepFailing is present while work fails that no Machine waits for.
	ConditionUpkeepFailing = "UpkeepFailing"
)

// Conditions of a pool.
const (
	ConditionWorkflowRunning   = "WorkflowRunning"
	ConditionDemandFound       = "AgentMachineDemandFound"
	ConditionInfraEnvAvailable = "InfraEnvAvailable"
	ConditionVsphereReady      = "VsphereReady"
	ConditionOpenStackReady    = "OpenStackReady"
	ConditionISOReady          = "ISOReady"
	ConditionCapacitySatisfied = "CapacitySatisfied"
	ConditionVMsHealthy        = "VMsHealthy"

	// The following are present only while they apply.

	ConditionAddressClash    = "AddressClash"
	ConditionAddressesReady  = "AddressesReady"
	ConditionAutoApproval    = "AutoApproval"
	ConditionDeleting        = "Deleting"
	ConditionHostsShared     = "HostsShared"
	ConditionInvalidSchedule = "InvalidSchedule"
	ConditionPaused          = "Paused"
	ConditionRollingOut      = "RollingOut"
	ConditionSelectorOverlap = "SelectorOverlap"
	ConditionStrayVMs        = "StrayVMs"
)

// Conditions of a VM's record.
const (
	ConditionProvisioned   = "Provisioned"
	ConditionAgentApproved = "AgentApproved"
	ConditionAgentUsable   = "AgentUsable"
	ConditionVMRunning     = "VMRunning"
	ConditionISOEjected    = "ISOEjected"
	ConditionReleasing     = "Releasing"
)
