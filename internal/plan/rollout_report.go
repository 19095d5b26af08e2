package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/problem"
)

// reportRollout fills in the plan's account of the rollout. wait is what the next node waits for, if anything.
func (p *planner) reportRollout(wait Verdict) {
	r := &p.rollout
	var waiting []retirement
	for _, node := range r.due {
		if !p.isRetired(p.VMs[node.vm].Machine.Name) {
			waiting = append(waiting, node)
		}
	}
	p.out.RolloutStatus = v1alpha1.RolloutStatus{
		Due:             int32(len(waiting)),
		WindowOpenUntil: stored(r.window.OpenUntil),
		NextWindow:      stored(r.window.Next),
		NextRenewal:     stored(r.nextRenewal),
		DoNotDisrupt:    p.names(p.vmsWhere(func(vm *VM, state State) bool { return vm.DoNotDisrupt && !GivenUp(state.Phase) })),
		CheckRequest:    r.checkRequest,
	}
	if len(r.replacing) > 0 {
		p.out.RolloutStatus.Replacing = r.replacing
		p.out.RolloutStatus.Machines = int32(r.machines)
	}

	sentences := slices.DeleteFunc([]string{p.describeDue(waiting), wait.Message, p.describeReplacing(), p.describeExempt()}, isEmpty)
	if len(sentences) == 0 {
		return
	}
	reason := "NodesKept"
	if len(r.replacing) > 0 || len(waiting) > 0 {
		reason = "Replacing"
	}
	p.out.Rollout = Verdict{OK: wait.OK || wait.Reason == "", Finding: Finding{cmp.Or(wait.Reason, reason), strings.Join(sentences, "; ")}}
}

func isEmpty(text string) bool { return text == "" }

func stored(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t}
}

func (p *planner) describeDue(nodes []retirement) string {
	if len(nodes) == 0 {
		return ""
	}
	counts := map[v1alpha1.RetirementCause]int{}
	for _, node := range nodes {
		counts[node.cause]++
	}
	var parts phrases
	parts.add(counts[v1alpha1.CauseRequested], "%d on request", "%d on request")
	parts.add(counts[v1alpha1.CauseDraining], "%d in a draining failure domain", "%d in draining failure domains")
	parts.add(counts[v1alpha1.CauseOutdated], "%d outdated", "%d outdated")
	parts.add(counts[v1alpha1.CauseMaxAge], "%d for its age", "%d for their age")
	parts.add(counts[v1alpha1.CauseRebalance], "%d to even out the failure domains", "%d to even out the failure domains")
	return "nodes to replace: " + strings.Join(parts, ", ")
}

func (p *planner) describeReplacing() string {
	var draining, gone []string
	for _, replacement := range p.rollout.replacing {
		if replacement.GoneAt == nil {
			draining = append(draining, replacement.VM)
		} else {
			gone = append(gone, replacement.VM)
		}
	}
	var parts []string
	if len(draining) > 0 {
		parts = append(parts, "draining "+problem.List(draining))
	}
	if len(gone) > 0 {
		parts = append(parts, "waiting for the successor of "+problem.List(gone)+" to be a ready node")
	}
	return strings.Join(parts, "; ")
}

func (p *planner) describeExempt() string {
	var kept []string
	for _, node := range p.rollout.exempt {
		vm := &p.VMs[node.vm]
		kept = append(kept, vm.Name+" ("+vm.Exemption(node.cause)+")")
	}
	if len(kept) == 0 {
		return ""
	}
	return "due, but kept: " + problem.List(kept)
}

// names returns those of the VMs with the indexes.
func (p *planner) names(vms []int) []string {
	var names []string
	for _, i := range vms {
		names = append(names, p.VMs[i].Name)
	}
	return names
}
