package pool

import (
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/story"
)

// measure adds to the histograms what a pass has just recorded of a VM. Demand begins with the Machine's creation,
// so a Machine that finds a spare has waited for no Agent.
func measure(seen observe.Member, judged *hub.Member) {
	if seen.Machine == nil || seen.Machine.NotGranted != nil {
		return
	}
	demandAt := seen.Machine.CreatedAt()
	told := story.Of(judged)
	if seen.Status.VM.MachineRef == nil {
		metrics.TimeToBind.Observe(time.Since(seen.CreationTimestamp.Time).Seconds())
		usableAt := told.Last(v1alpha1.MilestoneUsable).At
		metrics.DemandToAgent.Observe(max(usableAt.Sub(demandAt), 0).Seconds())
	}
	joinedAt := told.Last(v1alpha1.MilestoneJoined).At
	joinedBefore := story.Of(seen.Member).Last(v1alpha1.MilestoneJoined).At
	if joinedAt.After(joinedBefore) {
		metrics.DemandToNode.Observe(max(joinedAt.Sub(demandAt), 0).Seconds())
	}
}
