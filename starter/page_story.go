package starter

import (
	"cmp"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/story"
	"github.com/poolforge/poolforge/workflows"
)

// storyOf returns what a VM's page is to show. gone says that the record has been removed.
func storyOf(member *hub.Member, gone bool) activities.Story {
	told := story.Of(member)
	page := activities.Story{
		VM:            vmRef(member),
		Now:           status.OfVM(member).Get(v1alpha1.ConditionReady).Message,
		Phase:         string(cmp.Or(member.Status.VM.Phase, v1alpha1.PhaseProvisioning)),
		Machine:       told.Last(v1alpha1.MilestoneBound).Subject,
		FailureDomain: cmp.Or(member.Status.Record.FailureDomain, member.Annotations[v1alpha1.AnnotationFailureDomain]),
		Children:      childrenOf(member, told),
		Fault:         story.Failure(member),
	}
	for _, entry := range told {
		page.Lines = append(page.Lines, activities.StoryLine{Type: entry.Type, At: entry.At, After: entry.After, Text: entry.Text})
	}
	if gone {
		page.Gone = true
		page.Retained = story.Retained(member)
		page.Now = cmp.Or(member.Status.Progress.Release.Result, "the record was removed, and the VM, if any, was left as it is")
	}
	return page
}

// childrenOf names the kinds of workflow that have had work for the VM.
func childrenOf(member *hub.Member, told story.Story) []string {
	var kinds []string
	if status.OfVM(member).Get(v1alpha1.ConditionProvisioned).Reason != "Adopted" {
		kinds = append(kinds, workflows.KindProvision)
	}
	if told.Has(v1alpha1.MilestonePoweredOn) {
		kinds = append(kinds, workflows.KindApprove)
	}
	if member.Status.Progress.Release.Stage != "" {
		kinds = append(kinds, workflows.KindRelease)
	}
	return kinds
}

func vmRef(member *hub.Member) activities.VMRef {
	return activities.VMRef{Pool: poolRef(member.PoolKey()), Name: member.Name, UID: string(member.UID)}
}
