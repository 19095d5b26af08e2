package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Milestone is something that happened to a VM. It is for people to read, and no decision depends on it.
type Milestone struct {
	// `Created`, `AgentRegistered`, `AgentApproved`, `Usable`, `Bound`, `Joined`, `Stopped`, `Recovered`, `Failed`, `Released` or `Destroyed`.
	Type MilestoneType `json:"type"`
	// When Poolforge did or saw it. Unset if it happened before milestones were kept.
	At *metav1.Time `json:"at,omitempty"`
	// The Agent, Machine or node that it is about, or the reason of a fault.
	Subject string `json:"subject,omitempty"`
	// What happened, in words.
	Note string `json:"note,omitempty"`
}

// MilestoneType says what happened to a VM.
type MilestoneType string

// Types of milestone. Requested and PoweredOn are never stored, because other fields of the record tell them.
const (
	MilestoneRequested       MilestoneType = "Requested"
	MilestoneCreated         MilestoneType = "Created"
	MilestonePoweredOn       MilestoneType = "PoweredOn"
	MilestoneAgentRegistered MilestoneType = "AgentRegistered"
	MilestoneAgentApproved   MilestoneType = "AgentApproved"
	MilestoneUsable          MilestoneType = "Usable"
	MilestoneBound           MilestoneType = "Bound"
	MilestoneJoined          MilestoneType = "Joined"
	MilestoneStopped         MilestoneType = "Stopped"
	MilestoneRecovered       MilestoneType = "Recovered"
	MilestoneFailed          MilestoneType = "Failed"
	MilestoneReleased        MilestoneType = "Released"
	MilestoneDestroyed       MilestoneType = "Destroyed"
)

// VMSize is the hardware of a VM, as the platform last showed it.
type VMSize struct {
	// Virtual CPUs.
	CPUs int32 `json:"cpus,omitempty"`
	// Memory.
	MemoryMiB int64 `json:"memoryMiB,omitempty"`
	// The capacity of the disks that the VM was made with. Volumes of others do not count.
	DiskBytes int64 `json:"diskBytes,omitempty"`
}
