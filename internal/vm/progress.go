package vm

import (
	"cmp"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/story"
)

// These functions write what a step must remember to status.progress, together with the condition that tells people.

func findingOf(err error) v1alpha1.Finding {
	if err == nil {
		return v1alpha1.Finding{}
	}
	described := problem.Of(err)
	return v1alpha1.Finding{Reason: described.Reason, Message: described.Message}
}

func failProvisioning(member *hub.Member, err error) {
	member.Status.Progress.ProvisionFailure = findingOf(err)
	member.Status.Progress.FailingSince = cmp.Or(member.Status.Progress.FailingSince, status.Now())
	status.OfVM(member).Fail(v1alpha1.ConditionProvisioned, err)
}

// ForgetProvisionFailure lets the creation or start of a VM be tried afresh.
func ForgetProvisionFailure(member *hub.Member) {
	member.Status.Progress.ProvisionFailure = v1alpha1.Finding{}
	member.Status.Progress.FailingSince = nil
}

func markCreated(member *hub.Member, place, note string) {
	story.NoteCreation(member, place)
	ForgetProvisionFailure(member)
	status.OfVM(member).Unknown(v1alpha1.ConditionProvisioned, "PoweringOn", note)
}

func markStarted(member *hub.Member, reason, note string) {
	member.Status.Record.PoweredOnAt = status.Now()
	ForgetProvisionFailure(member)
	status.OfVM(member).True(v1alpha1.ConditionProvisioned, reason, note)
}

// setTrouble records why a started VM does not run, or with nil that it does.
func setTrouble(member *hub.Member, trouble error) {
	found := findingOf(trouble)
	switch {
	case found.Reason == member.Status.Progress.Trouble.Reason:
	case trouble != nil:
		story.Note(member, v1alpha1.MilestoneStopped, found.Reason, found.Message)
	default:
		story.Note(member, v1alpha1.MilestoneRecovered, "", "the VM runs again")
	}
	member.Status.Progress.Trouble = found
	status.OfVM(member).Result(v1alpha1.ConditionVMRunning, trouble, "Running", "the VM is powered on")
}

// setUpkeep records why a VM lacks its tags or its marker, or with nil that it has them.
func setUpkeep(member *hub.Member, failure error) {
	finding := findingOf(failure)
	member.Status.Progress.UpkeepFailure = finding
	status.OfVM(member).While(v1alpha1.ConditionUpkeepFailing, plan.Finding(finding))
}

func failApproval(member *hub.Member, err error) {
	member.Status.Progress.AgentSetUp = false
	member.Status.Progress.ApprovalFailure = findingOf(err)
	status.OfVM(member).Fail(v1alpha1.ConditionAgentApproved, err)
}

func markAgentSetUp(member *hub.Member, reason, note string) {
	story.Note(member, v1alpha1.MilestoneAgentApproved, "", note)
	member.Status.Progress.AgentSetUp = true
	member.Status.Progress.ApprovalFailure = v1alpha1.Finding{}
	status.OfVM(member).True(v1alpha1.ConditionAgentApproved, reason, note)
}

func failRelease(member *hub.Member, err error) {
	release := &member.Status.Progress.Release
	release.Stage = cmp.Or(release.Stage, v1alpha1.ReleaseBegun)
	release.Failure = findingOf(err)
	status.OfVM(member).Fail(v1alpha1.ConditionReleasing, err)
}

func markReleaseWaiting(member *hub.Member, reason, note string) {
	release := &member.Status.Progress.Release
	release.Stage = cmp.Or(release.Stage, v1alpha1.ReleaseBegun)
	release.Failure = v1alpha1.Finding{}
	status.OfVM(member).True(v1alpha1.ConditionReleasing, reason, note)
}

func markDestroying(member *hub.Member) {
	member.Status.Progress.Release.Stage = v1alpha1.ReleaseDestroying
	status.OfVM(member).UnderWay(v1alpha1.ConditionReleasing, string(v1alpha1.ReleaseDestroying), "destroying the VM")
}

func markDestroyed(member *hub.Member, note string) {
	// A repeated step finds no VM, and must not forget what became of the volumes.
	if member.Status.Progress.Release.Stage == v1alpha1.ReleaseDestroyed {
		note = member.Status.Progress.Release.Result
	} else {
		story.Note(member, v1alpha1.MilestoneDestroyed, "", note)
	}
	member.Status.Progress.Release = v1alpha1.Release{Stage: v1alpha1.ReleaseDestroyed, Result: note}
	status.OfVM(member).True(v1alpha1.ConditionReleasing, string(v1alpha1.ReleaseDestroyed), note)
}
