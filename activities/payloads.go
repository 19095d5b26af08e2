package activities

import (
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// PoolRef names a pool.
type PoolRef struct {
	// Kind names the pool's platform in lower case. It is empty for a VsphereAgentPool, as in the first release's payloads.
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (r PoolRef) String() string { return r.Namespace + "/" + r.Name }

// VMRef names the record of a VM. The UID keeps a late child from acting on a namesake.
type VMRef struct {
	Pool PoolRef `json:"pool"`
	Name string  `json:"name"`
	UID  string  `json:"uid"`
}

// Result says how a step ended, short of an error.
type Result string

// Results.
const (
	// Done means that the next step can follow.
	Done Result = "Done"
	// Waiting means that the step is to be repeated when something changes.
	Waiting Result = "Waiting"
	// Stopped means that the work is not wanted, or not allowed, any more.
	Stopped Result = "Stopped"
)

// Outcome is the result of a step, and what it did in words.
type Outcome struct {
	Result Result `json:"result"`
	Note   string `json:"note"`
}

// PlanInput is what PoolWorkflow remembers between plans.
type PlanInput struct {
	Pool PoolRef `json:"pool"`
	// Announced is the previous result's.
	Announced time.Time `json:"announced,omitzero"`
	// Surveyed is the last survey of the platform.
	Surveyed Survey `json:"surveyed,omitzero"`
	// RefreshSignal identifies a refresh-iso signal that is not yet recorded on the pool.
	RefreshSignal string `json:"refreshSignal,omitempty"`
	// FirstOfRun asks whether the search attributes are registered.
	FirstOfRun bool `json:"firstOfRun,omitempty"`
}

// Survey identifies a look at the platform.
type Survey struct {
	// Cause changes when there is a new reason to look.
	Cause string    `json:"cause"`
	At    time.Time `json:"at"`
}

// PlanResult is what PoolWorkflow does next.
type PlanResult struct {
	// Gone says that the pool needs no workflow any more. Finish says that only its clean-up is left.
	Gone   bool `json:"gone,omitempty"`
	Finish bool `json:"finish,omitempty"`

	Tasks      []Task `json:"tasks,omitempty"`
	RefreshISO bool   `json:"refreshISO,omitempty"`
	Survey     Survey `json:"survey,omitzero"`

	// Announced marks how far the ApproveAgents that only wait have been asked for.
	Announced time.Time `json:"announced,omitzero"`

	// Rest is the least time until the next plan. WakeAfter, if set, is the most.
	Rest      time.Duration `json:"rest,omitempty"`
	WakeAfter time.Duration `json:"wakeAfter,omitempty"`

	SearchAttributes bool        `json:"searchAttributes,omitempty"`
	Summary          PoolSummary `json:"summary,omitzero"`
}

// Task asks for a VM's child workflow to be running.
type Task struct {
	// Kind is "provision", "approve" or "release".
	Kind string `json:"kind"`
	VM   string `json:"vm"`
	UID  string `json:"uid"`
	// Due says that the child has work now.
	Due bool `json:"due,omitempty"`
	// Deadline ends an approval's wait.
	Deadline time.Time `json:"deadline,omitzero"`
	// Why is the reason for a release.
	Why string `json:"why,omitempty"`
	// EndsApproval says that the VM's ApproveAgent may still be waiting.
	EndsApproval bool `json:"endsApproval,omitempty"`
}

// PoolSummary is a pool in brief.
type PoolSummary struct {
	ObservedAt time.Time       `json:"observedAt"`
	Ready      string          `json:"ready"`
	Reason     string          `json:"reason"`
	Message    string          `json:"message"`
	Counts     v1alpha1.Counts `json:"counts"`
	// Resource is the name by which kubectl knows the pool's kind, such as "vap".
	Resource string `json:"resource,omitempty"`
}

// ISOCheck says whether a download is needed.
type ISOCheck struct {
	Outcome
	Pool     PoolRef `json:"pool"`
	Download bool    `json:"download"`
	// Active is the digest of the ISO to be replaced, and LastModified the date of its successor.
	Active       string `json:"active,omitempty"`
	LastModified string `json:"lastModified,omitempty"`
}

// Predecessors are children that an earlier release may have left running, under IDs that are now shortened.
type Predecessors struct {
	Pool PoolRef  `json:"pool"`
	IDs  []string `json:"ids"`
	// Signal is the name of the signal to send them.
	Signal string `json:"signal"`
}

// Names of the search attributes, both of type Keyword.
const (
	SearchAttributePool = "PoolforgePool"
	SearchAttributeVM   = "PoolforgeVM"
)
