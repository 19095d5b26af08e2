// Package plan holds every scaling rule, as a pure function from a snapshot of a pool to actions.
package plan

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/calendar"
)

// Snapshot is all that the rules know of a pool.
type Snapshot struct {
	Now time.Time
	// Since is the previous plan's Announced.
	Since time.Time
	// InBurst says that many other pools are busy.
	InBurst bool
	Policy  Policy
	// RecordKind is what messages call the record of a VM.
	RecordKind string
	// InfraEnvGone says that the pool's InfraEnv does not exist. Deleting one deletes its Agents.
	InfraEnvGone bool

	// Claims are the NodePool's AgentMachines. They mean nothing unless DemandKnown.
	Claims      []Claim
	DemandKnown bool
	// FreeHosts are the labels of the free Agents that are not of this pool.
	FreeHosts []labels.Set
	VMs       []VM

	Slots Slots
	// ISOProven says that the ISO has been found in place, in every active failure domain, since the spec was edited.
	ISOProven bool
	// Quota is nil if none covers the pool.
	Quota *Quota

	// Blocked says why no VM can be made now, if so.
	Blocked       string
	Backoff       *v1alpha1.Backoff
	FullDomains   []v1alpha1.FullDomain
	FailedDomains []v1alpha1.FailedDomain

	// Generation is the pool's. The rest of this group is from its status.
	Generation    int64
	Rollout       v1alpha1.RolloutStatus
	TemplateCheck v1alpha1.TemplateCheck
	DemandHistory *v1alpha1.DemandHistory
	// FromCache says that the Machines and the records may be out of date, so that no node is retired.
	FromCache bool
	// Forbidden is the API server's answer, if that does not let the worker delete Machines.
	Forbidden string
}

// Policy is what the pool's owner and the installation ask for.
type Policy struct {
	Spares, MaxSize, MaxConcurrent int
	// A VM without a usable Agent is replaced after DiscoveryTimeout, and reported after DiscoveryWarning. Zero means never.
	DiscoveryTimeout, DiscoveryWarning time.Duration
	HoldOnFailure                      time.Duration
	// Approve is false when a person approves Agents.
	Approve bool
	// AutoApprove says that the InfraEnv approves every Agent, and again whenever its approval is withdrawn.
	AutoApprove bool
	// EjectISO asks for the discovery ISO to be taken out of installed VMs.
	EjectISO bool
	// NeedsDevices says that each VM takes devices that hosts have few of.
	NeedsDevices bool

	Retain, ObserveOnly, Paused, NoDeletions, Deleting bool

	// Replicas is the NodePool's size. If that is Autoscaled, it may count only the Machines that are ready.
	Replicas   int
	Autoscaled bool

	// MaxUnavailable is the one budget for all causes to retire a node.
	MaxUnavailable          int
	RollOutdated, Rebalance bool
	// MaxAge is zero if nodes are not renewed.
	MaxAge time.Duration
	// Windows are the valid ones. WindowInvalid says that there are others.
	Windows       calendar.Windows
	WindowInvalid bool

	Schedules []SpareSchedule
	// MaxSpares is nil unless the spares follow demand.
	MaxSpares *int

	// Cordoned and Draining name the failure domains in those states.
	Cordoned, Draining []string

	// Domains has one entry with no name if the pool lists none.
	Domains []Domain
	// ISOHash is the URL hash of the ISO that new VMs boot, or empty while that is in doubt.
	ISOHash string
	// ISORecipe is that ISO's recipe, if its InfraEnv has had NMStateConfigs.
	ISORecipe string
}

// Frozen reports whether the pool may change nothing on the platform or on Agents.
func (p Policy) Frozen() bool { return p.Paused || p.ObserveOnly }

// KeepsVMs reports whether deleting the pool or a VM's record leaves the VM where it is.
func (p Policy) KeepsVMs() bool { return p.Retain || p.ObserveOnly }

// Domain is a place for new VMs.
type Domain struct{ Name, TemplateHash string }

// Claim is an AgentMachine.
type Claim struct {
	Name      string
	CreatedAt time.Time
	Selector  labels.Selector
	// Servable says that the Agent of a new VM would match Selector.
	Servable bool
	// Reselect says that the stored selector has yet to become Selector.
	Reselect bool

	Waiting, HasAgent, Ready, Deleting, Paused bool
	// Running says that the Machine has a healthy Node.
	Running bool
	// Silence is the likely cause, with its remedy, if it has no Agent and is not Waiting either.
	Silence string
}

// Stage is how far a VM's creation has come.
type Stage int

// Stages.
const (
	// Unknown is the stage of a restored record whose VM nobody has looked for.
	Unknown Stage = iota
	// Pending means that no VM exists.
	Pending
	// Creating means that a VM may exist, but has not been powered on.
	Creating
	// Started means that the VM was powered on.
	Started
)

// VM is a VM's record and all that is linked to it.
type VM struct {
	Name      string
	CreatedAt time.Time
	Stage     Stage
	// StartedAt is zero for a VM that has yet to be taken over.
	StartedAt time.Time

	Domain, TemplateHash, ISOHash, ISORecipe string
	Addressing                               Addressing

	// Manual VMs were asked for by a person. Restored ones are known by their marker alone.
	Manual, Restored, Deleting bool
	// Retained says that this VM is never destroyed, whatever the policy is.
	Retained bool
	// NotInUse is a person's word that a host last seen in a cluster has left it.
	NotInUse bool
	// Unadmitted says that the VM has yet to be made, and that a PoolQuota has not agreed to it.
	Unadmitted bool
	// PartlyAdmitted says that it counts against a quota all the same: against one of several, or for an earlier size.
	PartlyAdmitted bool
	// FreesTooLittle says that a PoolQuota would have no room for a new VM even without this one.
	FreesTooLittle bool
	// ReplaceRequested and DoNotDisrupt are a person's annotations.
	ReplaceRequested, DoNotDisrupt bool

	// Phase, Reason and PhaseSince are as last recorded.
	Phase      v1alpha1.Phase
	Reason     string
	PhaseSince time.Time

	// ProvisionFailure and Trouble are the reasons of a failed creation and of a VM found gone or off.
	ProvisionFailure, Trouble Finding
	// FailingSince is when ProvisionFailure began.
	FailingSince time.Time
	// PowerOffSentAt is when a release last set out to stop the VM.
	PowerOffSentAt time.Time
	// UpkeepFailing says that the VM lacks its tags or its marker.
	UpkeepFailing bool
	// ApprovalRecorded, ReleaseBegun and Destroying are the marks that children leave.
	ApprovalRecorded, ReleaseBegun, Destroying bool
	// ReleaseFailure says why a release that has begun does not go on.
	ReleaseFailure Finding

	ISOEjected bool
	// EjectBegun says that agent-forge-operator has left an ejection half done.
	EjectBegun bool
	// EjectRetryAt is when a refused ejection may be tried again.
	EjectRetryAt time.Time

	Agent                *Agent
	Machine              *Machine
	HadAgent, HadMachine bool
	// NotSeenLeaving says that an Agent of the host was bound with no Machine, and has not been seen outside a cluster since.
	NotSeenLeaving bool
}

// since returns when the VM entered a phase. That is now if the record does not have the phase yet.
func (vm *VM) since(phase v1alpha1.Phase, now time.Time) time.Time {
	if vm.Phase != phase {
		return now
	}
	return vm.PhaseSince
}

// examined reports whether it is known what VM, if any, the record has.
func (vm *VM) examined() bool {
	return vm.Stage != Unknown && (vm.Stage != Started || !vm.StartedAt.IsZero())
}

// AwaitsTakeover reports whether a survey has yet to look for the VM of a restored or inherited record.
func (vm *VM) AwaitsTakeover() bool {
	return vm.Stage == Unknown || (!vm.examined() && vm.Trouble.Reason == "")
}

// Finding is a reason with its explanation.
type Finding struct{ Reason, Message string }

// Agent is a VM's Agent.
type Agent struct {
	// Configured says that it has the pool's hostname, role, labels and approval. Configurable says that it can get them.
	Configured, Configurable bool
	// Labelled is true when the Agent names an AgentMachine, and InCluster when it is assigned to a cluster.
	Labelled, InCluster bool
	// Elsewhere says that this is a bound Agent of the same host, in a namespace that the pool does not write to.
	Elsewhere bool
	// Offered says that a second Machine could bind the host once it is back, and that this can still be prevented.
	Offered bool
	// Parked says that the pool keeps it from Machines for now. Idle says that it would be Free if it were offered.
	Parked, Idle bool
	// InstallationEnded says that the host no longer needs its approval.
	InstallationEnded bool
	// Installed says that the host has booted from its disk.
	Installed bool
	Deleting  bool

	Free, Healthy, Returning, Fenced, InstallationFailed bool
	Complaint                                            string
}

// Machine is the Machine that uses a VM.
type Machine struct {
	Name      string
	CreatedAt time.Time
	// Deleting says that it or its AgentMachine has started to go. Draining says that its pods go too.
	Deleting, Draining bool
	// LetGo says that it is drained and unbound, and waits only for the host's reclaim.
	LetGo bool
	// Rival names another Machine that has taken the same host.
	Rival string
	// Installed says that the provider has seen the host's installation end well.
	Installed bool
	// Own says that it belongs to the pool's NodePool.
	Own bool
	// Unread says why only its name is known, if so.
	Unread Finding
}
