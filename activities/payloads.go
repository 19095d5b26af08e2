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
	// PoweredOn says that CreateVM has also started the VM, which the first release's did not.
	PoweredOn bool `json:"poweredOn,omitempty"`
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
	// Changes are those that the plan should see.
	Changes *Changes `json:"changes,omitempty"`
	// FirstOfRun asks which search attributes are registered. A long run asks again from time to time.
	FirstOfRun bool `json:"firstOfRun,omitempty"`
}

// Survey identifies a survey of the platform, by what it was run for.
type Survey struct {
	// Cause changes with the pool's spec.
	Cause string    `json:"cause"`
	At    time.Time `json:"at"`
	// Chores identifies the upkeep that was wanted. Repeats counts the surveys before it that left just that undone.
	Chores  string `json:"chores,omitempty"`
	Repeats int    `json:"repeats,omitempty"`
}

// PlanResult is what PoolWorkflow does next.
type PlanResult struct {
	// Gone says that the pool needs no workflow any more. Finish says that only its clean-up is left.
	Gone   bool `json:"gone,omitempty"`
	Finish bool `json:"finish,omitempty"`

	// Decision is the plan in one line.
	Decision string `json:"decision,omitempty"`

	Tasks      []Task      `json:"tasks,omitempty"`
	Dismissals []Dismissal `json:"dismissals,omitempty"`
	RefreshISO bool        `json:"refreshISO,omitempty"`
	Survey     Survey      `json:"survey,omitzero"`

	// Announced marks how far the ApproveAgents that only wait have been asked for.
	Announced time.Time `json:"announced,omitzero"`

	// Circumstances changes when work that has failed deserves another try at once.
	Circumstances string `json:"circumstances,omitempty"`

	// WakeAfter, if set, is when the next plan is due although nothing has changed. WakeFor says why.
	WakeAfter time.Duration `json:"wakeAfter,omitempty"`
	WakeFor   string        `json:"wakeFor,omitempty"`
	// Retry says what the plan has failed to do, and CacheBehind that it has not seen all of its input's Changes.
	// Either has it repeated after a back-off.
	Retry       string `json:"retry,omitempty"`
	CacheBehind bool   `json:"cacheBehind,omitempty"`
	// Rest is the least time until the next plan. Only the first release set it.
	Rest time.Duration `json:"rest,omitempty"`

	// Attributes are the search attributes that are registered, if the input asked. SearchAttributes says that
	// those of the pool and the VM are among them.
	Attributes       []string `json:"attributes,omitempty"`
	SearchAttributes bool     `json:"searchAttributes,omitempty"`
	// RunID is the run of the workflow that asked for the plan.
	RunID   string      `json:"runID,omitempty"`
	Summary PoolSummary `json:"summary,omitzero"`
}

// Dismissal tells a VM's child, which may be waiting, that the VM has just been given up.
type Dismissal struct {
	// Kind is "provision" or "approve".
	Kind string `json:"kind"`
	VM   string `json:"vm"`
	// Fault is empty if the VM is merely not needed.
	Fault v1alpha1.Finding `json:"fault,omitzero"`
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
	// Machine and FailureDomain are the VM's, if it has them.
	Machine       string `json:"machine,omitempty"`
	FailureDomain string `json:"failureDomain,omitempty"`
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
	// CopyOnly says that the active ISO stays, and that some datastores only need a copy of it.
	CopyOnly bool `json:"copyOnly,omitempty"`
}

// Predecessors are children that an earlier release may have left running, under IDs that are now shortened.
type Predecessors struct {
	Pool PoolRef  `json:"pool"`
	IDs  []string `json:"ids"`
	// Signal is the name of the signal to send them.
	Signal string `json:"signal"`
}

// Names of the search attributes, all of type Keyword.
const (
	SearchAttributePool          = "PoolforgePool"
	SearchAttributeVM            = "PoolforgeVM"
	SearchAttributeMachine       = "PoolforgeMachine"
	SearchAttributePhase         = "PoolforgePhase"
	SearchAttributeFailureDomain = "PoolforgeFailureDomain"
)

// SearchAttributeNames returns the names of all the search attributes.
func SearchAttributeNames() []string {
	return []string{SearchAttributePool, SearchAttributeVM, SearchAttributeMachine, SearchAttributePhase, SearchAttributeFailureDomain}
}
