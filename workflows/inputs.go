package workflows

import (
	"time"

	"github.com/poolforge/poolforge/activities"
)

// PoolInput is the input of PoolWorkflow. The starter sets Pool; the rest is carried over a continue-as-new.
type PoolInput struct {
	Pool activities.PoolRef `json:"pool"`
	// Summary is the answer to QueryStatus.
	Summary activities.PoolSummary `json:"summary,omitzero"`
	// Announced is handed from each plan to the next.
	Announced time.Time `json:"announced,omitzero"`
	// Surveyed identifies the last survey of the platform that ended.
	Surveyed activities.Survey `json:"surveyed,omitzero"`
	// RefreshSignal is the time of a SignalRefreshISO that no plan has recorded on the pool yet.
	RefreshSignal string `json:"refreshSignal,omitempty"`
	// Changes are those that the starter has signalled and that no plan has seen yet.
	Changes *activities.Changes `json:"changes,omitempty"`
}

// VMInput is the input of a VM's workflows.
type VMInput struct {
	VM activities.VMRef `json:"vm"`
	// Due says that there is work already, such as an Agent to approve.
	Due bool `json:"due,omitempty"`
	// Deadline ends ApproveAgent's wait for the Agent.
	Deadline time.Time `json:"deadline,omitzero"`
}
