package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

func (p *planner) countDemand() {
	counts := &p.out.Counts
	var servable, others []Claim
	for _, claim := range p.Claims {
		if claim.Deleting {
			continue
		}
		counts.AgentMachines++
		if claim.Ready {
			continue
		}
		counts.UnreadyAgentMachines++
		if claim.HasAgent {
			continue
		}
		counts.AgentMachinesWithoutAgent++
		if claim.Waiting {
			counts.WaitingAgentMachines++
			p.lastWaiting = later(p.lastWaiting, claim.CreatedAt)
		} else {
			p.silent = append(p.silent, claim)
		}
		if claim.Reselect && p.DemandKnown {
			p.out.Reselect = append(p.out.Reselect, claim.Name)
			p.act(v1alpha1.ActionPatchAgentMachine, claim.Name, "its selector is pinned, or admits another pool's Agents")
		}
		switch {
		case !claim.Waiting || claim.Paused:
			p.undecided++
		case claim.Servable:
			servable = append(servable, claim)
		default:
			others = append(others, claim)
		}
	}
	counts.DesiredReplicas = counts.AgentMachines
	counts.VMs = int32(len(p.VMs))

	// Machines that no VM can serve get the first pick of the free hosts.
	hosts := freeHosts{left: slices.Clone(p.FreeHosts), exhausted: map[string]bool{}}
	for _, claim := range others {
		if !hosts.take(claim.Selector) {
			p.unservable = append(p.unservable, claim.Name)
		}
	}
	for _, claim := range servable {
		if !hosts.take(claim.Selector) {
			p.needed++
		}
	}
}

type freeHosts struct {
	left []labels.Set
	// exhausted saves a large NodePool from searching once for each Machine.
	exhausted map[string]bool
}

func (h *freeHosts) take(selector labels.Selector) bool {
	if len(h.left) == 0 || h.exhausted[selector.String()] {
		return false
	}
	i := slices.IndexFunc(h.left, func(host labels.Set) bool { return selector.Matches(host) })
	if i < 0 {
		h.exhausted[selector.String()] = true
		return false
	}
	h.left = slices.Delete(h.left, i, i+1)
	return true
}

func (p *planner) setTarget() {
	if !p.DemandKnown {
		return
	}
	if p.Policy.Deleting {
		p.out.Backoff = nil
		return
	}
	p.wanted = p.needed + p.spares
	withReplacements := p.wanted + p.replacementsWanted()
	p.quotaShare.asked = min(withReplacements, p.Policy.MaxSize-p.count(isBound))
	p.target = min(withReplacements, p.roomForUnbound())
	// With no VM wanted there is nothing to space out, and the next demand deserves a try at once.
	if withReplacements == 0 {
		p.out.Backoff = nil
	}
}
