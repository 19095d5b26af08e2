package plan

import (
	"slices"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// Fate is what will become of a VM if nothing else changes.
type Fate struct {
	VM      string `json:"vm"`
	Machine string `json:"machine,omitempty"`
	// Goes is false for a VM that has a cause to go, but stays.
	Goes bool `json:"goes"`
	// ForAgeLater says that the node is not due yet, and only goes when maxAge has come.
	ForAgeLater bool `json:"forAgeLater,omitempty"`
	// NotBefore is zero if the VM waits for no window and no age.
	NotBefore time.Time `json:"notBefore,omitzero"`
	Why       string    `json:"why"`
	// When says in words when the VM goes, or what keeps it.
	When string `json:"when"`
}

// Preview says which VMs go and when: first the unbound ones, and then the nodes in their order.
func Preview(s Snapshot) []Fate {
	// A pause only puts things off, and the caller says so.
	s.Policy.Paused = false
	s.Policy.ObserveOnly = false
	p := newPlanner(s)
	p.planCapacity()
	return slices.Concat(p.fatesOfUnbound(), p.fatesOfDue(), p.fatesOfOthers())
}

func (p *planner) fatesOfUnbound() []Fate {
	var fates []Fate
	for i := range p.VMs {
		vm, state := &p.VMs[i], p.out.States[i]
		fate := Fate{VM: vm.Name, Goes: true, Why: p.whyUnwanted(vm).Message}
		switch {
		case state.Phase == v1alpha1.PhaseReleased && vm.Machine == nil && !GivenUp(vm.Phase):
			fate.When = "at once"
		case p.stale(vm, state):
			fate.When = "when its replacement is usable"
		default:
			continue
		}
		fates = append(fates, fate)
	}
	return fates
}

func (p *planner) fatesOfDue() []Fate {
	var fates []Fate
	for _, node := range p.rollout.due {
		fates = append(fates, p.fateOf(node, p.Now))
	}
	for _, node := range p.rollout.exempt {
		fates = append(fates, p.fateOf(node, p.Now))
	}
	return fates
}

// fatesOfOthers are those of the nodes that fall due later, and of outdated ones that nothing replaces.
func (p *planner) fatesOfOthers() []Fate {
	var fates []Fate
	for _, i := range p.vmsWhere(p.isNode) {
		vm := &p.VMs[i]
		isListed := p.isDue(vm.Machine.Name) || slices.ContainsFunc(p.rollout.exempt, func(node retirement) bool { return node.vm == i })
		switch {
		case isListed:
		case p.Policy.MaxAge > 0:
			fates = append(fates, p.fateOf(retirement{i, v1alpha1.CauseMaxAge}, p.renewalOf(vm)))
		case p.outdated(vm):
			why := Because(v1alpha1.CauseOutdated)
			fates = append(fates, Fate{VM: vm.Name, Machine: vm.Machine.Name, Why: why, When: "only the deletion of its Machine replaces it"})
		}
	}
	slices.SortStableFunc(fates, func(a, b Fate) int { return a.NotBefore.Compare(b.NotBefore) })
	return fates
}

func (p *planner) fateOf(node retirement, due time.Time) Fate {
	vm := &p.VMs[node.vm]
	fate := Fate{VM: vm.Name, Machine: vm.Machine.Name, Why: Because(node.cause)}
	byItself := node.cause != v1alpha1.CauseRequested
	switch {
	case vm.Exemption(node.cause) != "":
		fate.When = vm.Exemption(node.cause)
		return fate
	case p.refusal().Reason != "":
		fate.When = p.refusal().Message
		return fate
	case byItself && p.Policy.WindowInvalid:
		fate.When = "a window is invalid"
		return fate
	}

	fate.Goes = true
	fate.ForAgeLater = due.After(p.Now)
	fate.When = "in its turn, when its replacement is usable (or before, if a limit leaves no room for that)"
	if len(p.VMs) >= p.Policy.MaxSize && p.roomForUnbound() == 0 {
		fate.When = "in its turn and before its replacement is made, as spec.scaling.maxSize leaves no room"
	}
	window := p.Policy.Windows.At(due)
	switch {
	case byItself && !window.Next.IsZero() && !window.Open:
		fate.NotBefore = window.Next
		fate.When += ", from the window that opens at " + inWords(window.Next)
	case fate.ForAgeLater:
		fate.NotBefore = due
		fate.When += ", from " + inWords(due)
	}
	return fate
}
