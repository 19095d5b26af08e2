package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VsphereAgentPoolStatus is the earlier name of PoolStatus.
// +kubebuilder:object:generate=false
type VsphereAgentPoolStatus = PoolStatus

// PoolStatus is a pool of either kind as last observed.
type PoolStatus struct {
	// The generation last acted on.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	Counts `json:",inline"`

	// One entry for each VM's record.
	OwnedVMs []VMStatus `json:"ownedVMs,omitempty"`
	// The first 20 actions of the latest plan.
	PlannedActions []PlannedAction `json:"plannedActions,omitempty"`
	// The settings of the worker that made the latest plan.
	PlannedWith string `json:"plannedWith,omitempty"`
	// The active ISO and its predecessors.
	ISO ISOStatus `json:"iso,omitzero"`
	// The static addresses, if the pool has any.
	Addresses *AddressStatus `json:"addresses,omitempty"`
	// The replacement of nodes.
	Rollout RolloutStatus `json:"rollout,omitzero"`
	// The spares, if `scaling.schedules` or `scaling.maxSpares` can change their number.
	Spares *SparesStatus `json:"spares,omitempty"`
	// The demand that the pool has seen while `scaling.maxSpares` was set.
	DemandHistory *DemandHistory `json:"demandHistory,omitempty"`
	// How the pool stands with its PoolQuotas, if any covers it.
	Quota *QuotaStanding `json:"quota,omitempty"`
	// The number from which the next VM's name derives.
	NextSerial int64 `json:"nextSerial,omitempty"`
	// Set while VMs keep failing.
	Backoff *Backoff `json:"backoff,omitempty"`
	// Failure domains that are avoided after a capacity fault.
	FullDomains []FullDomain `json:"fullDomains,omitempty"`
	// Failure domains to which `rollout.rebalance` moves no node, until a VM succeeds there or the spec is edited.
	FailedDomains []FailedDomain `json:"failedDomains,omitempty"`
	// The DRS rules or the server group that the pool keeps.
	AntiAffinity *AntiAffinityStatus `json:"antiAffinity,omitempty"`
	// The networks that the spec names, if the pool has static addresses.
	Networks []DomainNetworks `json:"networks,omitempty"`
	// What the last look at the platform found.
	Survey SurveyStatus `json:"survey,omitzero"`
	// The format of this status. Where it is unset, `survey` and `iso.checkedGeneration` are filled once from the conditions.
	Format int32 `json:"format,omitempty"`
	// `Ready` and the conditions it derives from.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SurveyStatus is what a pool remembers of its last look at the platform.
type SurveyStatus struct {
	// The generation for which the login worked and every name was found. Unset while something is wrong.
	ReadyGeneration int64 `json:"readyGeneration,omitempty"`
	// The generation for which the login or a name failed in a way that needs a person. Unset otherwise.
	StalledGeneration int64 `json:"stalledGeneration,omitempty"`
	// Some VMs carry the pool's marker and have no record.
	StrayVMs bool `json:"strayVMs,omitempty"`
	// The resourceVersion of the Secret that was last read. When it changes, work that has failed is tried again at once.
	SecretVersion string `json:"secretVersion,omitempty"`
	// A marker or an anti-affinity rule on the platform needs mending.
	Drifted bool `json:"drifted,omitempty"`
	// When the watcher last asked for a new plan, because `plannedWith` differs from its own settings, the slots need work or a quota has other room.
	PlanRequested string `json:"planRequested,omitempty"`
	// The CPUs and the memory of a new VM, where the spec gives them by a flavor.
	Flavor VMSize `json:"flavor,omitzero"`
	// The answer to `rollout.checkRequest`.
	TemplateCheck TemplateCheck `json:"templateCheck,omitzero"`
}

// Counts are the pool's demand and supply.
type Counts struct {
	// The NodePool's AgentMachines that are not being deleted.
	// +optional
	AgentMachines int32 `json:"agentMachines"`
	// The same as `agentMachines`.
	// +optional
	DesiredReplicas int32 `json:"desiredReplicas"`
	// AgentMachines that report `NoSuitableAgents`.
	// +optional
	WaitingAgentMachines int32 `json:"waitingAgentMachines"`
	// AgentMachines whose `Ready` is not True: waiting or installing.
	// +optional
	UnreadyAgentMachines int32 `json:"unreadyAgentMachines"`
	// Unready AgentMachines with no Agent. While above zero, no surplus Agent is removed.
	// +optional
	AgentMachinesWithoutAgent int32 `json:"agentMachinesWithoutAgent"`
	// Agents that carry `agent.labels`. Those of another pool that this NodePool cannot take are counted again only at the next plan.
	// +optional
	MatchingAgents int32 `json:"matchingAgents"`
	// Matching Agents that are bound.
	// +optional
	BoundAgents int32 `json:"boundAgents"`
	// Matching Agents that are not bound.
	// +optional
	AvailableAgents int32 `json:"availableAgents"`
	// All VMs of the pool.
	// +optional
	VMs int32 `json:"vms"`
	// VMs made from an earlier template, placement or ISO URL.
	// +optional
	OutdatedVMs int32 `json:"outdatedVMs"`
	// Waiting Machines for which there is no free Agent and no VM on its way.
	// +optional
	DemandDeficit int32 `json:"demandDeficit"`

	// VMs that serve a Machine and are installed.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
}

// ActionType is a kind of planned action.
type ActionType string

// Action types.
const (
	ActionCreateVM          ActionType = "CreateVM"
	ActionDeleteVM          ActionType = "DeleteVM"
	ActionDeleteAgent       ActionType = "DeleteAgent"
	ActionPatchAgent        ActionType = "PatchAgent"
	ActionPatchAgentMachine ActionType = "PatchAgentMachine"
	ActionDeleteMachine     ActionType = "DeleteMachine"
	ActionNoop              ActionType = "Noop"
)

// PlannedAction is one thing that the pool does, or would do if it were allowed to act.
type PlannedAction struct {
	// `CreateVM`, `DeleteVM`, `DeleteAgent`, `PatchAgent`, `PatchAgentMachine`, `DeleteMachine` or `Noop`.
	Type ActionType `json:"type"`
	// The object acted on, if it has a name yet.
	Name string `json:"name,omitempty"`
	// Why.
	Reason string `json:"reason"`
}

// Backoff spaces out the replacement of VMs that keep failing.
type Backoff struct {
	// Consecutive rounds of VMs that failed.
	Failures int32 `json:"failures"`
	// When the last round failed.
	LastFailure metav1.Time `json:"lastFailure"`
	// No VM is created before this time.
	RetryAt metav1.Time `json:"retryAt"`
	// The last failure.
	Message string `json:"message,omitempty"`
}

// FullDomain is a failure domain that ran out of capacity.
type FullDomain struct {
	// The domain's name.
	Name string `json:"name"`
	// When it is tried again.
	Until metav1.Time `json:"until"`
}

// AntiAffinityStatus records what keeps the pool's VMs apart.
type AntiAffinityStatus struct {
	// IDs of the clusters that may hold a rule.
	Clusters []string `json:"clusters,omitempty"`
	// Names of the server groups that may exist.
	Groups []string `json:"groups,omitempty"`

	// A hash of the VMs that are kept apart.
	Members string `json:"members,omitempty"`
}

// ISOStatus is the active ISO and the state of its refresh.
type ISOStatus struct {
	// The download URL with its credential removed.
	URL string `json:"url,omitempty"`
	// A hash of the whole URL.
	URLHash string `json:"urlHash,omitempty"`
	// The UID of the InfraEnv that the ISO registers hosts with.
	InfraEnvUID string `json:"infraEnvUID,omitempty"`
	// The image service's `Last-Modified` for this content.
	LastModified string `json:"lastModified,omitempty"`
	// The ID of the datastore, or of the OpenStack project, that holds the file.
	Datastore string `json:"datastore,omitempty"`
	// The file's path there.
	Path string `json:"path,omitempty"`
	// The file's digest.
	SHA256 string `json:"sha256,omitempty"`
	// The file's size.
	SizeBytes   int64 `json:"sizeBytes,omitempty"`
	ISOContents `json:",inline"`
	// When the image service was last asked.
	CheckedAt *metav1.Time `json:"checkedAt,omitempty"`
	// The pool's generation at the last check that came to an end, well or badly.
	CheckedGeneration int64 `json:"checkedGeneration,omitempty"`
	// When the file was uploaded.
	UploadedAt *metav1.Time `json:"uploadedAt,omitempty"`
	// The last value of the `force-iso-refresh` annotation that was handled.
	ForceRefreshToken string `json:"forceRefreshToken,omitempty"`
	// Identifies the last `refresh-iso` signal received.
	SignalReceived string `json:"signalReceived,omitempty"`
	// Identifies the last `refresh-iso` signal handled.
	SignalHandled string `json:"signalHandled,omitempty"`
	// The pool's ISOs on the platform, newest first, with an entry for each copy.
	History []ISOVersion `json:"history,omitempty"`
	// A file being uploaded, recorded first so that a crash cannot leave it behind.
	Pending *PendingISO `json:"pending,omitempty"`
	// How far the running transfer is.
	Progress *ISOProgress `json:"progress,omitempty"`
	// Set while downloads keep failing.
	Failure *ISOFailure `json:"failure,omitempty"`
	// The ISO datastores that are failing, if the failure domains have several.
	DatastoreFailures []ISODatastoreFailure `json:"datastoreFailures,omitempty"`
}

// ISOContents is what is known to be in an ISO.
type ISOContents struct {
	// Hashes of what the ISO was built from, other than the NMStateConfigs.
	Recipe string `json:"recipe,omitempty"`
	// The keys of the pool's slots that the ISO is proven to hold, with a space between them.
	Slots string `json:"slots,omitempty"`
}

// ISOVersion is one file of the cache.
type ISOVersion struct {
	// The ID of the datastore, or of the OpenStack project, that holds the file.
	Datastore string `json:"datastore,omitempty"`
	// The file's path there.
	Path string `json:"path"`
	// The file's digest.
	SHA256 string `json:"sha256"`
	// The file's size.
	SizeBytes int64 `json:"sizeBytes,omitempty"`
	// When the file was uploaded.
	UploadedAt *metav1.Time `json:"uploadedAt,omitempty"`
	// `Unfinished` while a copy is being written or is missing, and `Unused` once no failure domain boots from its datastore. Otherwise unset.
	State ISOFileState `json:"state,omitempty"`
}

// PendingISO is a file on its way to becoming the active ISO.
type PendingISO struct {
	ISOVersion  `json:",inline"`
	ISOContents `json:",inline"`

	// Identifies the URL and the refresh requests that the file answers.
	Request string `json:"request"`
	// The image service's `Last-Modified` for this content.
	LastModified string `json:"lastModified,omitempty"`
}

// ISOProgress is the state of a transfer.
type ISOProgress struct {
	// `Downloading` or `Uploading`.
	Step string `json:"step"`
	// Bytes done in this step.
	Bytes int64 `json:"bytes"`
	// Bytes in all, if known.
	TotalBytes int64 `json:"totalBytes,omitempty"`
}

// ISOFailure spaces out downloads that keep failing.
type ISOFailure struct {
	// Identifies the URL and the refresh requests that failed. A new one is tried at once.
	Request string `json:"request"`
	// Consecutive failures.
	Count int32 `json:"count"`
	// When the next attempt is due.
	RetryAt metav1.Time `json:"retryAt"`
}
