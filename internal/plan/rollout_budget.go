package plan

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// successorPatience is how long after a retired Machine has gone an autoscaled NodePool is expected to replace it.
// The autoscaler may have shrunk the NodePool meanwhile, and nothing that the pool reads would say so.
const successorPatience = 2 * time.Minute

// isRetired reports whether the pool has deleted a Machine, whether or not the snapshot shows that yet.
func (p *planner) isRetired(machine string) bool {
	return slices.ContainsFunc(p.rollout.replacing, func(r v1alpha1.Replacement) bool { return r.Machine == machine })
}

// isUp reports whether a VM's Machine is a ready node.
func (p *planner) isUp(vm *VM) bool { return p.rollout.up[vm.Machine.Name] }

// recallReplacements takes over the retirements on record. One whose Machine was never deleted, as after a crash,
// is dropped, and its node is judged anew.
func (p *planner) recallReplacements() {
	for _, recorded := range p.Rollout.Replacing {
		untouched := slices.ContainsFunc(p.VMs, func(vm VM) bool {
			return vm.Machine != nil && vm.Machine.Name == recorded.Machine && vm.Machine.Own && !vm.Machine.Deleting
		})
		if untouched && p.confirmed() {
			continue
		}
		exists := slices.ContainsFunc(p.Claims, func(claim Claim) bool { return claim.Name == recorded.Machine })
		if !exists && recorded.GoneAt == nil && p.DemandKnown {
			recorded.GoneAt = new(metav1.NewTime(p.storedNow()))
		}
		p.rollout.replacing = append(p.rollout.replacing, recorded)
	}
}

// confirmed reports whether the snapshot is good enough to retire a node by, and otherwise asks for one that is.
func (p *planner) confirmed() bool {
	if p.FromCache {
		p.out.NeedsLiveNodes = true
		p.planAt(p.Now)
	}
	return !p.FromCache
}

// countUnavailable finds how many Machines the NodePool lacks. A MachineSet counts a Machine until it is gone, so a
// successor comes only after the drain, and until then there is a vacancy.
func (p *planner) countUnavailable() {
	r := &p.rollout
	r.up = map[string]bool{}
	going := 0
	for _, claim := range p.Claims {
		switch {
		case claim.Deleting || p.isRetired(claim.Name):
			going++
		case claim.Ready && claim.Running:
			r.up[claim.Name] = true
		default:
			r.unready = append(r.unready, claim)
		}
	}
	staying := len(p.Claims) - going
	r.machines = max(p.Policy.Replicas, staying)
	if p.Policy.Autoscaled && slices.ContainsFunc(r.replacing, p.mayGetSuccessor) {
		// The pods of a node that drains can make the autoscaler add a Machine, which is not that node's successor.
		draining := slices.DeleteFunc(slices.Clone(r.replacing), func(node v1alpha1.Replacement) bool { return node.GoneAt != nil })
		r.machines = max(r.machines, int(p.Rollout.Machines), staying+len(draining))
	}
	r.vacancies = r.machines - staying
	r.unavailable = len(r.unready) + max(r.vacancies, going)
}

func (p *planner) mayGetSuccessor(replacement v1alpha1.Replacement) bool {
	return replacement.GoneAt == nil || !p.reached(replacement.GoneAt.Add(successorPatience))
}

// endReplacements forgets those whose successor is a ready node, or is itself to be replaced.
func (p *planner) endReplacements() {
	r := &p.rollout
	r.replacing = slices.DeleteFunc(r.replacing, func(replacement v1alpha1.Replacement) bool {
		mayBeSuccessor := func(claim Claim) bool {
			return !claim.CreatedAt.Before(replacement.RetiredAt.Time) && !p.isDue(claim.Name)
		}
		return replacement.GoneAt != nil && r.vacancies == 0 && !slices.ContainsFunc(r.unready, mayBeSuccessor)
	})
	r.reserved = min(len(r.replacing), r.vacancies)
}

func (p *planner) isDue(machine string) bool {
	return slices.ContainsFunc(p.rollout.due, func(due retirement) bool { return p.VMs[due.vm].Machine.Name == machine })
}

// withinBudget returns those of the nodes that may be retired at once. One that is not ready makes nothing less
// available, but an outage that makes all of them look so must not have them all replaced.
func (p *planner) withinBudget(nodes []retirement) []retirement {
	r := &p.rollout
	unavailable := r.unavailable
	var batch []retirement
	for _, node := range nodes {
		costs := p.isUp(&p.VMs[node.vm])
		if len(r.replacing)+len(batch) >= p.Policy.MaxUnavailable || (costs && unavailable >= p.Policy.MaxUnavailable) {
			break
		}
		if costs {
			unavailable++
		}
		batch = append(batch, node)
	}
	return batch
}
