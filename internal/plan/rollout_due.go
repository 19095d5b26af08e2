package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// This file says which nodes are to be replaced. rollout.go says when.

// retirement is a node that is to be replaced.
type retirement struct {
	// vm indexes the snapshot's VMs.
	vm    int
	cause v1alpha1.RetirementCause
}

// causes are in the order of their urgency.
var causes = []v1alpha1.RetirementCause{
	v1alpha1.CauseRequested, v1alpha1.CauseDraining, v1alpha1.CauseOutdated, v1alpha1.CauseMaxAge, v1alpha1.CauseRebalance,
}

// Because gives a cause in words.
func Because(cause v1alpha1.RetirementCause) string {
	return map[v1alpha1.RetirementCause]string{
		v1alpha1.CauseRequested: "a person asked for it",
		v1alpha1.CauseDraining:  "its failure domain is draining",
		v1alpha1.CauseOutdated:  "its VM is outdated",
		v1alpha1.CauseMaxAge:    "it is near spec.rollout.maxAge",
		v1alpha1.CauseRebalance: "its failure domain has too many nodes",
	}[cause]
}

// isNode reports whether a VM serves a Machine that is here to stay.
func (p *planner) isNode(vm *VM, state State) bool {
	return state.Phase == v1alpha1.PhaseBound && vm.Machine != nil && !vm.Machine.Deleting && !p.isRetired(vm.Machine.Name)
}

// Exemption says why Poolforge never retires a VM's node. It is empty if it may.
func (vm *VM) Exemption(cause v1alpha1.RetirementCause) string {
	switch {
	case vm.DoNotDisrupt:
		return "it has the annotation " + v1alpha1.AnnotationDoNotDisrupt
	case vm.Machine != nil && !vm.Machine.Own:
		return "its Machine is not of the pool's NodePool"
	case vm.Retained:
		return "its VM is never destroyed"
	case vm.Manual && (cause != v1alpha1.CauseRequested || vm.Machine == nil):
		return "it was made by hand"
	}
	return ""
}

// findDue sorts the nodes that have a cause to be replaced into those that may be and those that are exempt.
func (p *planner) findDue() {
	r := &p.rollout
	var staying []int
	for _, i := range p.vmsWhere(p.isNode) {
		vm := &p.VMs[i]
		cause := p.causeToRetire(vm)
		// A hand-made VM follows no template, so that it is left out of a rollout is no news.
		isNews := vm.DoNotDisrupt || cause == v1alpha1.CauseRequested || cause == v1alpha1.CauseDraining
		switch {
		case cause == "":
		case vm.Exemption(cause) == "":
			r.due = append(r.due, retirement{i, cause})
			continue
		case isNews:
			r.exempt = append(r.exempt, retirement{i, cause})
		}
		staying = append(staying, i)
	}
	// Any other replacement goes to the emptiest domain, which may be all the evening out that is needed.
	if len(r.due) == 0 {
		p.rebalance(staying)
	}
	slices.SortStableFunc(r.due, p.byUrgency)
}

func (p *planner) causeToRetire(vm *VM) v1alpha1.RetirementCause {
	switch {
	case vm.ReplaceRequested:
		return v1alpha1.CauseRequested
	case p.isDraining(vm):
		return v1alpha1.CauseDraining
	case p.Policy.RollOutdated && p.templateChanged(vm):
		return v1alpha1.CauseOutdated
	case p.isTooOld(vm):
		return v1alpha1.CauseMaxAge
	}
	return ""
}

// byUrgency is a fixed order, so that one plan after another picks the same nodes.
func (p *planner) byUrgency(a, b retirement) int {
	first, second := &p.VMs[a.vm], &p.VMs[b.vm]
	// A node that is not ready costs nothing to replace, and uses up budget until it is.
	readiness := func(vm *VM) int {
		if p.isUp(vm) {
			return 1
		}
		return 0
	}
	return cmp.Or(readiness(first)-readiness(second), slices.Index(causes, a.cause)-slices.Index(causes, b.cause),
		first.CreatedAt.Compare(second.CreatedAt), cmp.Compare(first.Name, second.Name))
}

// isTooOld also notes when the next node falls due.
func (p *planner) isTooOld(vm *VM) bool {
	// An installation that takes longer than maxAge must not be cut short time after time.
	if p.Policy.MaxAge == 0 || !vm.Machine.Installed {
		return false
	}
	due := p.renewalOf(vm)
	if p.reached(due) {
		return true
	}
	next := &p.rollout.nextRenewal
	if vm.Exemption(v1alpha1.CauseMaxAge) == "" && (next.IsZero() || due.Before(*next)) {
		*next = due
	}
	return false
}

// renewalSpread is the share of maxAge over which nodes that were made together fall due.
const renewalSpread = 0.2

// renewalOf is when a node falls due for its age. A spare's time of waiting does not count, since a host gets its
// system only when a Machine takes it.
func (p *planner) renewalOf(vm *VM) time.Time {
	hash := sha256.Sum256([]byte(vm.Name))
	early := renewalSpread * float64(binary.BigEndian.Uint32(hash[:])) / (1 << 32)
	age := time.Duration(float64(p.Policy.MaxAge) * (1 - early))
	return later(vm.CreatedAt, vm.Machine.CreatedAt).Add(age).Truncate(time.Second)
}

// toBeAvoided reports whether a Machine that took this unbound VM would have to be replaced in its turn.
func (p *planner) toBeAvoided(vm *VM) bool {
	return p.templateChanged(vm) || p.displaced(vm)
}

// displaced reports whether an unbound VM is to make way for another although it is not outdated.
func (p *planner) displaced(vm *VM) bool {
	receivers := p.rollout.receivers
	inCrowdedDomain := len(receivers) > 0 && !slices.Contains(receivers, vm.Domain)
	return vm.ReplaceRequested || p.isDraining(vm) || inCrowdedDomain
}
