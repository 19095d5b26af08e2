package plan

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
)

const (
	// domainRest is how long a failure domain is avoided after a capacity fault.
	domainRest = 2 * time.Minute
	// domainPatience is how long a VM's creation may keep failing before another failure domain is tried.
	domainPatience = time.Minute
	// startPatience is how long a VM that may exist can fail to start before another is made in its place.
	startPatience = 30 * time.Minute
	maxBackoff    = time.Hour
)

// trackFailures updates the back-off and the full domains from the VMs that have just failed or succeeded.
func (p *planner) trackFailures() {
	p.out.Backoff = p.Backoff
	for _, full := range p.FullDomains {
		if !p.reached(full.Until.Time) {
			p.out.FullDomains = append(p.out.FullDomains, full)
		}
	}
	recovered := p.count(func(vm *VM, state State) bool {
		return p.inNewRound(vm) && (state.Phase == v1alpha1.PhaseAvailable || state.Phase == v1alpha1.PhaseBound)
	})
	if recovered > 0 {
		p.out.Backoff = nil
	}
	for _, i := range p.vmsWhere(justFailed) {
		vm := &p.VMs[i]
		state := p.out.States[i]
		if blamesDomain(state) {
			p.avoidDomain(vm.Domain)
			continue
		}
		p.countFailedRound(vm, state)
		// A domain whose network is down makes VMs that never register, so the replacement is tried elsewhere.
		if state.Reason == ReasonDiscoveryTimeout && len(p.openDomains()) > 1 {
			p.avoidDomain(vm.Domain)
		}
	}
}

func blamesDomain(state State) bool {
	return state.Reason == ReasonDomainFull || state.Reason == ReasonDomainDown
}

// keepsFailing reports whether a VM's creation or start has failed for that long, for no cause that the whole pool shares.
func (p *planner) keepsFailing(vm *VM, patience time.Duration) bool {
	reason := vm.ProvisionFailure.Reason
	stopsAnyVM := reason == ReasonISOMissing || reason == platform.ReasonRateLimited || platform.IsQuota(reason)
	getsAnotherSlot := reason == ReasonNoAddress && vm.Stage != Creating
	poolWide := p.Blocked != "" || p.Policy.Frozen() || stopsAnyVM || getsAnotherSlot
	return vm.failing() && !poolWide && p.reached(vm.FailingSince.Add(patience))
}

func (vm *VM) failing() bool {
	return vm.Stage != Started && vm.ProvisionFailure.Reason != "" && !vm.FailingSince.IsZero()
}

// replaceable reports whether a failing VM may be given up for another. One that is only slow may not, because the
// next would be as slow and none would ever be finished.
func (vm *VM) replaceable() bool {
	return vm.failing() && !vm.Manual && vm.ProvisionFailure.Reason != ReasonCreateSlow
}

// domainIsDown reports whether it is time to try another failure domain for a VM.
func (p *planner) domainIsDown(vm *VM) bool {
	if !vm.replaceable() || !p.hasAnotherDomain(vm) {
		return false
	}
	return vm.Reason == ReasonDomainDown || p.keepsFailing(vm, domainPatience)
}

// cannotStart reports whether it is time to replace a VM that was made and does not start, as on a host that has died.
// A lack of capacity would stop the next VM too.
func (p *planner) cannotStart(vm *VM) bool {
	reason := vm.ProvisionFailure.Reason
	if !vm.replaceable() || vm.Stage != Creating || reason == platform.ReasonNoCapacity {
		return false
	}
	patience := startPatience
	if slices.Contains(unusable, reason) {
		patience = domainPatience
	}
	return vm.Reason == reasonCannotStart || p.keepsFailing(vm, patience)
}

// outOfDevices reports whether a pool whose VMs need devices has found no room for a new one anywhere.
func (p *planner) outOfDevices() bool {
	if !p.Policy.NeedsDevices || p.Blocked != "" || len(p.activeDomains()) == 0 {
		return false
	}
	refused := p.count(func(vm *VM, state State) bool {
		return p.fresh(vm, state) && vm.ProvisionFailure.Reason == platform.ReasonNoCapacity && p.keepsFailing(vm, domainPatience)
	})
	return refused > 0 || len(p.openDomains()) == 0
}

// waitsForPerson reports whether a failing VM is one that the pool may not give up. No Machine should wait for it.
func (p *planner) waitsForPerson(vm *VM) bool {
	return (vm.Manual || vm.Stage == Unknown) && p.keepsFailing(vm, domainPatience)
}

// storedNow is the time as the API server will store it.
func (p *planner) storedNow() time.Time { return p.Now.Truncate(time.Second) }

// inNewRound reports whether the VM was made after the last failure. An earlier one belongs to that failure's round,
// and says nothing new.
func (p *planner) inNewRound(vm *VM) bool {
	return p.out.Backoff == nil || !vm.CreatedAt.Before(p.out.Backoff.LastFailure.Time)
}

func (p *planner) avoidDomain(domain string) {
	if !p.isFull(domain) {
		p.out.FullDomains = append(p.out.FullDomains, v1alpha1.FullDomain{Name: domain, Until: metav1.NewTime(p.storedNow().Add(domainRest))})
	}
}

func (p *planner) countFailedRound(vm *VM, state State) {
	now := p.storedNow()
	failures := int32(1)
	if p.out.Backoff != nil {
		if !p.inNewRound(vm) || !now.After(p.out.Backoff.LastFailure.Time) {
			return
		}
		failures += p.out.Backoff.Failures
	}
	p.out.Backoff = &v1alpha1.Backoff{
		Failures:    failures,
		LastFailure: metav1.NewTime(now),
		RetryAt:     metav1.NewTime(now.Add(p.delay(failures))),
		Message:     vm.Name + ": " + state.Message,
	}
}

func justFailed(vm *VM, s State) bool {
	return s.Phase == v1alpha1.PhaseOrphaned && (vm.Phase == v1alpha1.PhaseProvisioning || vm.Phase == "")
}

// delay replaces the first failure at once, and then doubles.
func (p *planner) delay(failures int32) time.Duration {
	if failures < 2 {
		return 0
	}
	first := min(cmp.Or(p.Policy.DiscoveryTimeout, time.Minute), time.Minute)
	return doubled(first, failures-2, maxBackoff)
}

// doubled doubles a delay some number of times, up to a limit.
func doubled(first time.Duration, times int32, limit time.Duration) time.Duration {
	// Twelve doublings pass every limit that is used, and cannot overflow.
	return min(first<<min(times, 12), limit)
}

// TriesAnotherDomain reports whether a VM that finds its failure domain full is given up for one elsewhere.
// With only one active domain, waiting is all there is.
func TriesAnotherDomain(activeDomains int) bool { return activeDomains > 1 }
