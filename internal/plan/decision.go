package plan

import (
	"fmt"
	"strings"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// describeDemand says who wants a VM, and what there is for them.
func (p *planner) describeDemand() string {
	waiting := int(p.out.Counts.WaitingAgentMachines)
	available := p.count(func(_ *VM, s State) bool { return s.Phase == v1alpha1.PhaseAvailable })
	coming := p.count(func(_ *VM, s State) bool { return s.Phase == v1alpha1.PhaseProvisioning })
	bound := p.count(isBound)

	var parts phrases
	if waiting == 0 {
		parts = phrases{"No Machine waits"}
	}
	parts.add(waiting, "%d Machine waits", "%d Machines wait")
	parts.add(available, "%d spare", "%d spares")
	parts.add(coming, "%d VM on its way", "%d VMs on their way")
	parts.add(bound, "%d VM in use", "%d VMs in use")
	return strings.Join(parts, ", ")
}

// describeDecision says what the plan changes. It is empty if the plan only waits, or goes on with earlier work.
func (p *planner) describeDecision() string {
	approvals := 0
	for _, task := range p.out.Tasks {
		if task.Kind == Approve && task.Due {
			approvals++
		}
	}
	entering := func(phase v1alpha1.Phase) int {
		return p.count(func(vm *VM, s State) bool { return s.Phase == phase && vm.Phase != phase })
	}
	var parts phrases
	parts.add(len(p.out.Create), "create %d", "create %d")
	parts.add(approvals, "approve %d Agent", "approve %d Agents")
	parts.add(entering(v1alpha1.PhaseOrphaned), "give up %d VM that failed", "give up %d VMs that failed")
	parts.add(entering(v1alpha1.PhaseReleased), "release %d", "release %d")
	parts.add(len(p.out.Retire), "roll %d Machine", "roll %d Machines")
	return strings.Join(parts, ", ")
}

type phrases []string

// add appends the phrase for a count, unless that is zero.
func (p *phrases) add(count int, one, many string) {
	switch {
	case count == 1:
		*p = append(*p, fmt.Sprintf(one, count))
	case count > 1:
		*p = append(*p, fmt.Sprintf(many, count))
	}
}
