package plan

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
)

// TestMain fixes the seed. -rapid.seed and -rapid.checks still override it.
func TestMain(m *testing.M) {
	if flag.Set("rapid.seed", "20260101") != nil || flag.Set("rapid.checks", "1000") != nil {
		os.Exit(2)
	}
	m.Run()
}

func oneIn(t *rapid.T, n int, what string) bool { return rapid.IntRange(1, n).Draw(t, what) == n }

func anyPolicy(t *rapid.T) Policy {
	policy := snapshot().Policy
	policy.Spares, policy.MaxSize = rapid.IntRange(0, 3).Draw(t, "spares"), rapid.IntRange(0, 12).Draw(t, "maxSize")
	policy.MaxConcurrent, policy.MaxUnavailable = rapid.IntRange(1, 4).Draw(t, "maxConcurrent"), rapid.IntRange(1, 3).Draw(t, "maxUnavailable")
	policy.RollOutdated = !oneIn(t, 3, "OnDelete")
	policy.Rebalance = oneIn(t, 2, "rebalance")
	if oneIn(t, 2, "domains") {
		policy.Domains = []Domain{{"a", "new"}, {"b", "new"}, {"c", "new"}}
	}
	return policy
}

// anySnapshot includes combinations that only stale or broken caches produce.
func anySnapshot(t *rapid.T) Snapshot {
	s := snapshot()
	s.Policy, s.DemandKnown = anyPolicy(t), !oneIn(t, 8, "demand unknown")
	for _, switched := range []*bool{&s.Policy.Retain, &s.Policy.ObserveOnly, &s.Policy.Paused, &s.Policy.NoDeletions, &s.Policy.Deleting} {
		*switched = oneIn(t, 8, "switch")
	}
	if oneIn(t, 8, "blocked") {
		s.Blocked = "blocked"
	}
	s.Claims = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Claim {
		return Claim{Selector: labels.Everything(), Servable: !oneIn(t, 6, "unservable"), Waiting: oneIn(t, 2, "waiting"), HasAgent: oneIn(t, 2, "has Agent"),
			Ready: oneIn(t, 2, "ready"), Running: oneIn(t, 2, "running"), Deleting: oneIn(t, 6, "deleting")}
	}), 0, 6).Draw(t, "claims")
	phases := []v1alpha1.Phase{"", v1alpha1.PhaseProvisioning, v1alpha1.PhaseAvailable, v1alpha1.PhaseBound, v1alpha1.PhaseReleased, v1alpha1.PhaseOrphaned}
	for i := range rapid.IntRange(0, 8).Draw(t, "VMs") {
		vm := booting(fmt.Sprint("vm-", i))
		vm.Stage, vm.Phase = Stage(rapid.IntRange(0, 3).Draw(t, "stage")), rapid.SampledFrom(phases).Draw(t, "phase")
		vm.StartedAt = epoch.Add(-time.Duration(rapid.IntRange(0, 60).Draw(t, "age")) * time.Minute)
		vm.Domain, vm.TemplateHash = s.Policy.Domains[0].Name, rapid.SampledFrom([]string{"new", "old"}).Draw(t, "template")
		vm.Trouble.Reason = rapid.SampledFrom([]string{"", "", ReasonVMMissing, platform.ReasonPoweredOff}).Draw(t, "trouble")
		for _, fact := range []*bool{&vm.Manual, &vm.Restored, &vm.Deleting, &vm.Destroying, &vm.HadAgent, &vm.HadMachine, &vm.ReplaceRequested, &vm.DoNotDisrupt} {
			*fact = oneIn(t, 5, "fact")
		}
		vm.Agent, vm.Machine = rapid.Ptr(rapid.Make[Agent](), true).Draw(t, "Agent"), rapid.Ptr(anyMachine(vm.Name), true).Draw(t, "Machine")
		s.VMs = append(s.VMs, vm)
	}
	return s
}

func TestAnyPlanKeepsTheInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anySnapshot(t)
		p, policy := Make(s), s.Policy
		require.Equal(t, p, Make(s), "the planner is a pure function")
		operations := 0
		for _, task := range p.Tasks {
			vm := s.VMs[task.VM]
			// Under these policies, and for a VM that only its marker vouches for, a release only drops the record.
			unproven := vm.Restored && vm.Agent == nil && vm.Machine == nil
			abandons := task.Kind == Release && (policy.KeepsVMs() || unproven) && (vm.Deleting || policy.Deleting)
			destroys := task.Kind == Release && task.Due && !abandons
			require.False(t, policy.Paused || (policy.ObserveOnly && !abandons), "a frozen pool acts")
			if destroys {
				require.True(t, vm.Machine == nil || (vm.Machine.Draining && vm.Machine.LetGo), "destroys a VM that a Machine uses")
				require.False(t, vm.Agent != nil && vm.Agent.InCluster, "destroys a VM whose Agent is bound")
				require.False(t, policy.NoDeletions || (policy.Retain && vm.Stage != Pending), "destroys against the policy")
			}
			if (destroys || task.Kind == Provision) && !vm.Stuck(task.Kind) {
				operations++
			}
		}
		require.LessOrEqual(t, operations, policy.MaxConcurrent)
		if len(p.Create) > 0 {
			require.LessOrEqual(t, len(s.VMs)+len(p.Create), policy.MaxSize)
			require.LessOrEqual(t, len(p.Create), int(p.Counts.WaitingAgentMachines)+policy.Spares+replacementsAtMost(s, p))
			require.False(t, policy.Frozen() || policy.Deleting || !s.DemandKnown || s.Blocked != "", "creates when it may not")
		}
		requireSafeRollout(t, s, p)
		for i, vm := range s.VMs {
			if vm.Machine != nil && !vm.Machine.Draining {
				require.Equal(t, v1alpha1.PhaseBound, p.States[i].Phase)
			}
		}
	})
}

func anyMachine(vm string) *rapid.Generator[Machine] {
	return rapid.Custom(func(t *rapid.T) Machine {
		machine := Machine{Name: "m-" + vm, Rival: rapid.SampledFrom([]string{"", "rival"}).Draw(t, "rival")}
		for _, fact := range []*bool{&machine.Deleting, &machine.Draining, &machine.LetGo, &machine.Installed, &machine.Own} {
			*fact = rapid.Bool().Draw(t, "fact")
		}
		return machine
	})
}

func replacementsAtMost(s Snapshot, p Plan) int {
	return min(s.Policy.MaxUnavailable, int(p.RolloutStatus.Due)+len(p.Retire))
}

func requireSafeRollout(t *rapid.T, s Snapshot, p Plan) {
	if len(p.Retire) == 0 {
		return
	}
	policy := s.Policy
	require.LessOrEqual(t, len(p.RolloutStatus.Replacing), policy.MaxUnavailable)
	require.False(t, policy.Frozen() || policy.NoDeletions || policy.Retain || s.Blocked != "" || s.FromCache, "retires when it may not")

	up := map[string]bool{}
	for _, claim := range s.Claims {
		if claim.Ready && claim.Running && !claim.Deleting {
			up[claim.Name] = true
		}
	}
	upBefore := len(up)
	for _, node := range p.Retire {
		vm := s.VMs[slices.IndexFunc(s.VMs, func(vm VM) bool { return vm.Name == node.VM })]
		require.False(t, vm.DoNotDisrupt || !vm.Machine.Own, "retires a node that is protected or not ours")
		delete(up, node.Machine)
	}
	if len(up) < upBefore {
		require.LessOrEqual(t, policy.Replicas-len(up), policy.MaxUnavailable, "overdraws the budget")
	}

	usable := 0
	for i, vm := range s.VMs {
		if p.States[i].Phase == v1alpha1.PhaseAvailable && vm.TemplateHash == policy.Domains[0].TemplateHash {
			usable++
		}
	}
	goesFirst := len(s.VMs) == policy.MaxSize && len(p.RolloutStatus.Replacing) == 1 && s.TemplateCheck.Request.VM != ""
	require.True(t, usable >= len(p.Retire) || goesFirst, "retires a node that has no replacement")
}

// Few arbitrary snapshots are healthy enough to roll, so these have only outdated nodes, most of them ready, and spares.
func TestAnyRolloutKeepsTheInvariants(t *testing.T) {
	rollouts := 0
	rapid.Check(t, func(t *rapid.T) {
		var vms []VM
		for i := range rapid.IntRange(1, 4).Draw(t, "nodes") {
			vms = append(vms, with(old(bound(fmt.Sprint("node-", i))), func(vm *VM) { vm.DoNotDisrupt = oneIn(t, 6, "protected") }))
		}
		for i := range rapid.IntRange(0, 4).Draw(t, "spares") {
			vms = append(vms, available(fmt.Sprint("spare-", i)))
		}
		s := cluster(vms...)
		replicas := s.Policy.Replicas
		s.Policy = anySnapshot(t).Policy
		s.Policy.Replicas = replicas
		s.Policy.Domains = snapshot().Policy.Domains
		s.FromCache = oneIn(t, 8, "cached")
		for i := range s.Claims {
			s.Claims[i].Running = !oneIn(t, 6, "unready")
		}
		p := Make(s)
		requireSafeRollout(t, s, p)
		rollouts += min(len(p.Retire), 1)
	})
	require.Greater(t, rollouts, 30)
}
