package plan

import (
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/problem"
)

// providerPatience is how long the agent provider may take to react before a person is told.
// Every new AgentMachine has no conditions at first, and the provider works through a burst one at a time.
const providerPatience = time.Minute

// silentTooLong returns the Machines about which the provider should have said something by now.
func (p *planner) silentTooLong() []Claim {
	var overdue []Claim
	for _, claim := range p.silent {
		if p.reached(claim.CreatedAt.Add(providerPatience)) {
			overdue = append(overdue, claim)
		}
	}
	return overdue
}

// offerIgnored reports whether the waiting Machines and the free Agents have all been there for too long.
func (p *planner) offerIgnored() bool {
	since := p.lastWaiting
	for _, i := range p.vmsWhere(func(_ *VM, s State) bool { return s.Phase == v1alpha1.PhaseAvailable }) {
		since = later(since, p.VMs[i].since(v1alpha1.PhaseAvailable, p.Now))
	}
	return p.reached(since.Add(providerPatience))
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func claimNames(claims []Claim) string {
	var names []string
	for _, claim := range claims {
		names = append(names, claim.Name)
	}
	return problem.List(names)
}
