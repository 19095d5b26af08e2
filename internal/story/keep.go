package story

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/problem"
)

// The functions of this file edit a record's status inside a write that happens anyway.

const (
	// maxMilestones bounds the story of a VM that is retained and bound again and again, or that keeps stopping.
	maxMilestones = 30
	// keptMilestones is how many at the start of such a story are never dropped.
	keptMilestones = 8
	maxNoteLength  = 600
)

// Note records that something has just happened to a VM. One of the first steps of its life is recorded only once.
func Note(member *hub.Member, kind v1alpha1.MilestoneType, subject, note string) {
	keep(member, v1alpha1.Milestone{Type: kind, Subject: subject, Note: note}, now())
}

// NoteCreation records that the VM has just been made in a place, which is in the platform's words.
func NoteCreation(member *hub.Member, place string) { keep(member, created(member, place), now()) }

// now is the time as the API server will store it.
func now() *metav1.Time { return new(metav1.Now().Rfc3339Copy()) }

func keep(member *hub.Member, milestone v1alpha1.Milestone, at *metav1.Time) {
	if slices.Contains(firstSteps, milestone.Type) && isStored(member, milestone.Type) {
		return
	}
	milestone.At = at
	milestone.Note = problem.Clip(milestone.Note, maxNoteLength)
	milestones := append(member.Status.Milestones, milestone)
	if len(milestones) > maxMilestones {
		dropped := leastMissed(milestones)
		milestones = slices.Delete(milestones, dropped, dropped+1)
	}
	member.Status.Milestones = milestones
}

// leastMissed returns the index of the oldest milestone after the story's start that a later one of its type follows.
// There is one, because a full story has more milestones than there are types.
func leastMissed(milestones []v1alpha1.Milestone) int {
	dropped := keptMilestones
	isRepeat := func(later v1alpha1.Milestone) bool { return later.Type == milestones[dropped].Type }
	for !slices.ContainsFunc(milestones[dropped+1:], isRepeat) {
		dropped++
	}
	return dropped
}

// Follow records on judged what a pass has found to be new since the record was seen.
func Follow(seen, judged *hub.Member, usage hub.Usage) {
	if usage.Agent != nil {
		keep(judged, agentRegistered(usage.Agent.Name), usage.Agent.CreationTimestamp.DeepCopy())
	}
	// What a record of the first release implies is stored now, because its next phase would no longer imply it.
	boundBeforeStory := seen.Status.VM.MachineRef != nil && !isStored(seen, v1alpha1.MilestoneBound)
	for _, milestone := range implied(seen) {
		keep(judged, milestone, milestone.At.DeepCopy())
	}

	before := &seen.Status.VM
	after := &judged.Status.VM
	if isGivenUp(before.Phase) && !isGivenUp(after.Phase) {
		Note(judged, v1alpha1.MilestoneRecovered, "", takenUpAgain)
	}
	if isUsable(after) {
		keep(judged, usable, now())
	}
	if after.MachineRef != nil && (before.MachineRef == nil || before.MachineRef.Name != after.MachineRef.Name) {
		keep(judged, bound(after.MachineRef.Name), now())
	}
	node := nodeOf(usage)
	if node != "" && !hasJoined(judged) {
		joinedAt := now()
		if boundBeforeStory {
			joinedAt = nil
		}
		keep(judged, v1alpha1.Milestone{Type: v1alpha1.MilestoneJoined, Subject: node, Note: "the host joined its cluster as the node " + node}, joinedAt)
	}
	switch after.Phase {
	case before.Phase:
	case v1alpha1.PhaseOrphaned:
		keep(judged, givenUp(judged, v1alpha1.MilestoneFailed), now())
	case v1alpha1.PhaseReleased:
		keep(judged, givenUp(judged, v1alpha1.MilestoneReleased), now())
	}
}

const takenUpAgain = "the VM was taken up again"

func isGivenUp(phase v1alpha1.Phase) bool {
	return phase == v1alpha1.PhaseOrphaned || phase == v1alpha1.PhaseReleased
}

func nodeOf(usage hub.Usage) string {
	if usage.Machine == nil || usage.Machine.Machine == nil || usage.Machine.Machine.Status.NodeRef == nil {
		return ""
	}
	return usage.Machine.Machine.Status.NodeRef.Name
}

// hasJoined reports whether the host has joined a cluster since a Machine last took it.
func hasJoined(member *hub.Member) bool {
	for _, milestone := range slices.Backward(member.Status.Milestones) {
		switch milestone.Type {
		case v1alpha1.MilestoneJoined:
			return true
		case v1alpha1.MilestoneBound:
			return false
		}
	}
	return false
}
