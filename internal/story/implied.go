package story

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

// beginning returns the milestones that lasting fields of the record tell, and that are therefore never stored.
func beginning(member *hub.Member) []v1alpha1.Milestone {
	milestones := []v1alpha1.Milestone{{Type: v1alpha1.MilestoneRequested, At: &member.CreationTimestamp, Note: whyRequested(member)}}
	record := &member.Status.Record
	if record.PoweredOnAt == nil {
		return milestones
	}
	note := "the VM was powered on, and booted the ISO " + record.ISOPath
	if record.ISOPath == "" {
		note = "the existing VM " + member.VMName() + " was taken over"
	}
	return append(milestones, v1alpha1.Milestone{Type: v1alpha1.MilestonePoweredOn, At: record.PoweredOnAt, Note: note})
}

func whyRequested(member *hub.Member) string {
	why := member.Annotations[v1alpha1.AnnotationRequestedBecause]
	switch {
	case why != "":
		return "the pool asked for the VM because " + why
	case member.Annotations[v1alpha1.AnnotationManual] != "":
		return "a person asked for the VM"
	}
	return "the VM's record was created"
}

// implied returns the milestones that the record's present state shows to have happened, and that nobody noted.
func implied(member *hub.Member) []v1alpha1.Milestone {
	seen := &member.Status.VM
	var milestones []v1alpha1.Milestone
	add := func(milestone v1alpha1.Milestone, at *metav1.Time) {
		if !isStored(member, milestone.Type) {
			milestone.At = at
			milestones = append(milestones, milestone)
		}
	}
	// Only the latest change of phase has left its time.
	since := func(phase v1alpha1.Phase) *metav1.Time {
		if seen.Phase != phase {
			return nil
		}
		return seen.LastTransitionTime
	}

	record := &member.Status.Record
	if record.ID != "" && record.ISOPath != "" {
		add(created(member, ""), nil)
	}
	if seen.AgentRef != nil {
		add(agentRegistered(seen.AgentRef.Name), nil)
	}
	approval := meta.FindStatusCondition(member.Status.Conditions, v1alpha1.ConditionAgentApproved)
	if member.Status.Progress.AgentSetUp && approval != nil {
		add(v1alpha1.Milestone{Type: v1alpha1.MilestoneAgentApproved, Note: approval.Message}, &approval.LastTransitionTime)
	}
	if isUsable(seen) {
		add(usable, since(v1alpha1.PhaseAvailable))
	}
	if seen.MachineRef != nil {
		add(bound(seen.MachineRef.Name), since(v1alpha1.PhaseBound))
	}
	switch seen.Phase {
	case v1alpha1.PhaseOrphaned:
		add(givenUp(member, v1alpha1.MilestoneFailed), seen.LastTransitionTime)
	case v1alpha1.PhaseReleased:
		add(givenUp(member, v1alpha1.MilestoneReleased), seen.LastTransitionTime)
	}
	release := member.Status.Progress.Release
	if release.Stage == v1alpha1.ReleaseDestroyed {
		add(v1alpha1.Milestone{Type: v1alpha1.MilestoneDestroyed, Note: release.Result}, nil)
	}
	return milestones
}

func isStored(member *hub.Member, kind v1alpha1.MilestoneType) bool {
	return slices.ContainsFunc(member.Status.Milestones, func(stored v1alpha1.Milestone) bool { return stored.Type == kind })
}

// isUsable reports whether a Machine can take the VM, or has.
func isUsable(seen *v1alpha1.VMStatus) bool {
	return seen.MachineRef != nil || seen.Phase == v1alpha1.PhaseAvailable || seen.Phase == v1alpha1.PhaseBound
}

// created says where a VM was placed. The place is the platform's own words, and may be empty.
func created(member *hub.Member, place string) v1alpha1.Milestone {
	record := &member.Status.Record
	note := "the VM was created in " + member.Kind.Platform + " " + record.Server
	if record.FailureDomain != "" {
		note += ", in the failure domain " + record.FailureDomain
	}
	if place != "" {
		note += ", on " + place
	}
	return v1alpha1.Milestone{Type: v1alpha1.MilestoneCreated, Note: note}
}

func agentRegistered(agent string) v1alpha1.Milestone {
	return v1alpha1.Milestone{Type: v1alpha1.MilestoneAgentRegistered, Subject: agent, Note: "the host registered the Agent " + agent}
}

var usable = v1alpha1.Milestone{Type: v1alpha1.MilestoneUsable, Note: "the Agent was ready for a Machine"}

func bound(machine string) v1alpha1.Milestone {
	return v1alpha1.Milestone{Type: v1alpha1.MilestoneBound, Subject: machine, Note: "the Machine " + machine + " took the Agent"}
}

// givenUp says why a VM is in a phase from which it is removed.
func givenUp(member *hub.Member, kind v1alpha1.MilestoneType) v1alpha1.Milestone {
	reason := member.Status.VM.Reason
	var why string
	judgement := meta.FindStatusCondition(member.Status.Conditions, v1alpha1.ConditionAgentUsable)
	if judgement != nil && judgement.Reason == reason {
		why = judgement.Message
	}
	return v1alpha1.Milestone{Type: kind, Subject: reason, Note: "the VM was given up: " + cmp.Or(why, reason)}
}
