// Package story keeps and tells what happened to a VM. The VM's record holds all of it, so a VM's page in Temporal,
// the command describe and the audit log agree, and the page can be rebuilt.
package story

import (
	"cmp"
	"slices"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

// Story is a VM's life so far, oldest entry first.
type Story []Entry

// Entry is one milestone.
type Entry struct {
	Type v1alpha1.MilestoneType
	// At is zero if nobody noted the time.
	At time.Time
	// After is the time since the last entry that has one. It is zero for the first, and if At is.
	After time.Duration
	// Subject is the Agent, Machine or node that the entry is about, or the reason of a fault.
	Subject string
	Text    string
}

// firstSteps happen in this order. Different writers note them, so they may be stored in another.
var firstSteps = []v1alpha1.MilestoneType{
	v1alpha1.MilestoneRequested, v1alpha1.MilestoneCreated, v1alpha1.MilestonePoweredOn,
	v1alpha1.MilestoneAgentRegistered, v1alpha1.MilestoneAgentApproved, v1alpha1.MilestoneUsable,
}

// Of tells the story of a VM. For a record of the first release it tells what the record's other fields imply.
func Of(member *hub.Member) Story {
	milestones := slices.Concat(beginning(member), member.Status.Milestones, implied(member))
	slices.SortStableFunc(milestones, func(a, b v1alpha1.Milestone) int { return rank(a) - rank(b) })
	moveSetbacksIntoPlace(milestones)

	var story Story
	var previous time.Time
	for _, milestone := range milestones {
		entry := Entry{Type: milestone.Type, Subject: milestone.Subject, Text: milestone.Note}
		if milestone.At != nil {
			entry.At = milestone.At.UTC()
			entry.After = max(entry.At.Sub(cmp.Or(previous, entry.At)), 0)
			previous = entry.At
		}
		story = append(story, entry)
	}
	return story
}

func rank(milestone v1alpha1.Milestone) int {
	place := slices.Index(firstSteps, milestone.Type)
	if place < 0 {
		return len(firstSteps)
	}
	return place
}

// moveSetbacksIntoPlace puts a milestone ahead of the first steps that came after it, as when a VM failed and recovered.
func moveSetbacksIntoPlace(milestones []v1alpha1.Milestone) {
	for i, moved := range milestones {
		if rank(moved) < len(firstSteps) || moved.Type == v1alpha1.MilestoneBound || moved.Type == v1alpha1.MilestoneJoined {
			continue
		}
		place := i
		for j := i - 1; j >= 0 && rank(milestones[j]) < len(firstSteps); j-- {
			if moved.At.Before(milestones[j].At) {
				place = j
			}
		}
		copy(milestones[place+1:], milestones[place:i])
		milestones[place] = moved
	}
}

// Last returns the latest entry of a type, or a zero one.
func (s Story) Last(kind v1alpha1.MilestoneType) Entry {
	for _, entry := range slices.Backward(s) {
		if entry.Type == kind {
			return entry
		}
	}
	return Entry{}
}

// Has reports whether there is an entry of a type.
func (s Story) Has(kind v1alpha1.MilestoneType) bool { return s.Last(kind).Type != "" }

// Failure returns the fault or the deadline that has kept a VM from ever becoming usable, if one has.
func Failure(member *hub.Member) v1alpha1.Finding {
	story := Of(member)
	if story.Has(v1alpha1.MilestoneUsable) {
		return v1alpha1.Finding{}
	}
	var failed Entry
	for _, entry := range story {
		if entry.Type == v1alpha1.MilestoneFailed {
			failed = entry
		} else if entry.Type == v1alpha1.MilestoneRecovered && entry.Text == takenUpAgain {
			failed = Entry{}
		}
	}
	progress := &member.Status.Progress
	return cmp.Or(v1alpha1.Finding{Reason: failed.Subject, Message: failed.Text}, progress.ProvisionFailure, progress.ApprovalFailure)
}

// Retained reports whether removing the record now would leave a VM behind.
func Retained(member *hub.Member) bool {
	return member.Status.Record.ID != "" && member.Status.Progress.Release.Stage != v1alpha1.ReleaseDestroyed
}
