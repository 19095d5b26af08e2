package activities

import (
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// Story is all that a VM's page shows. It is made from the VM's record alone.
type Story struct {
	VM    VMRef       `json:"vm"`
	Lines []StoryLine `json:"lines,omitempty"`
	// Now is the VM's state in words.
	Now           string `json:"now,omitempty"`
	Phase         string `json:"phase,omitempty"`
	Machine       string `json:"machine,omitempty"`
	FailureDomain string `json:"failureDomain,omitempty"`
	// Children are the kinds of the VM's workflows that have had work.
	Children []string `json:"children,omitempty"`
	// Gone says that the VM's record has been removed, which ends the page.
	Gone bool `json:"gone,omitempty"`
	// Retained says that the VM was left in place when its record went.
	Retained bool `json:"retained,omitempty"`
	// Fault is what has kept the VM from ever becoming usable, if anything has.
	Fault v1alpha1.Finding `json:"fault,omitzero"`
	// Attributes are the names of the search attributes that the server has registered.
	Attributes []string `json:"attributes,omitempty"`
}

// StoryLine is one thing that happened to a VM.
type StoryLine struct {
	Type v1alpha1.MilestoneType `json:"type"`
	// At is zero if it is unknown. After is the time since the line before.
	At    time.Time     `json:"at,omitzero"`
	After time.Duration `json:"after,omitempty"`
	Text  string        `json:"text"`
}

// IsSameEvent reports whether two lines tell of the same thing. After can change when an earlier line is added late.
func (l StoryLine) IsSameEvent(other StoryLine) bool {
	return l.Type == other.Type && l.At.Equal(other.At) && l.Text == other.Text
}
