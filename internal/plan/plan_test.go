package plan

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
)

var epoch = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func snapshot(vms ...VM) Snapshot {
	return Snapshot{Now: epoch, Since: epoch, DemandKnown: true, ISOProven: true, VMs: vms, Policy: Policy{
		MaxSize: 2000, MaxConcurrent: 50, MaxUnavailable: 1, DiscoveryTimeout: 30 * time.Minute, Approve: true,
		Domains: []Domain{{"", "new"}}, ISOHash: "iso",
	}}
}

func waiting(n int) (claims []Claim) {
	for i := range n {
		claims = append(claims, Claim{Name: fmt.Sprint("waiting-", i), CreatedAt: epoch, Selector: labels.Everything(), Servable: true, Waiting: true})
	}
	return claims
}

func booting(name string) VM {
	started := epoch.Add(-time.Minute)
	return VM{Name: name, CreatedAt: started, Stage: Started, StartedAt: started, PhaseSince: started,
		Phase: v1alpha1.PhaseProvisioning, TemplateHash: "new", ISOHash: "iso"}
}

func available(name string) VM {
	vm := booting(name)
	vm.Phase, vm.HadAgent, vm.ApprovalRecorded = v1alpha1.PhaseAvailable, true, true
	vm.Agent = &Agent{Configured: true, Configurable: true, Free: true, Healthy: true}
	return vm
}

func bound(name string) VM {
	vm := available(name)
	vm.Phase, vm.HadMachine = v1alpha1.PhaseBound, true
	vm.Agent, vm.Machine = &Agent{Labelled: true, InCluster: true, Healthy: true}, &Machine{Name: "m-" + name, Own: true}
	return vm
}

func with(vm VM, edit func(*VM)) VM { edit(&vm); return vm }

func old(vm VM) VM { vm.TemplateHash = "old"; return vm }

// refused is a VM for which the platform has had no room for some minutes.
func refused(name string) VM {
	return VM{Name: name, CreatedAt: epoch.Add(-time.Hour), Stage: Pending, Phase: v1alpha1.PhaseProvisioning,
		ProvisionFailure: Finding{Reason: platform.ReasonNoCapacity}, FailingSince: epoch.Add(-5 * time.Minute)}
}

func sparesWithDevices(spares int) func(*Snapshot) {
	return func(s *Snapshot) { s.Policy.Spares, s.Policy.NeedsDevices = spares, true }
}

func released(s Snapshot, p Plan) (names []string) {
	for _, task := range p.Tasks {
		if task.Kind == Release && task.Due {
			names = append(names, s.VMs[task.VM].Name)
		}
	}
	return names
}

func TestScaling(t *testing.T) {
	for name, c := range map[string]struct {
		vms      []VM
		edit     func(*Snapshot)
		create   int
		release  []string
		capacity string
	}{
		"waiting Machines less VMs on their way": {[]VM{booting("a")}, func(s *Snapshot) { s.Claims = waiting(3) }, 2, nil, "Provisioning"},
		"free hosts come first": {nil, func(s *Snapshot) {
			s.Claims, s.FreeHosts = waiting(3), []labels.Set{{}, {}}
		}, 1, nil, "Provisioning"},
		"a host that does not match is no help": {nil, func(s *Snapshot) {
			s.Claims, s.FreeHosts = waiting(1), []labels.Set{{"rack": "b"}}
			s.Claims[0].Selector = labels.SelectorFromSet(labels.Set{"rack": "a"})
		}, 1, nil, "Provisioning"},
		"no VM for a selector that it cannot match": {nil, func(s *Snapshot) { s.Claims = waiting(1); s.Claims[0].Servable = false }, 0, nil, "SelectorMismatch"},
		"the ceiling counts every VM": {[]VM{bound("a")}, func(s *Snapshot) {
			s.Claims, s.Policy.Spares, s.Policy.MaxSize = waiting(2), 2, 3
		}, 2, nil, "MaxSizeReached"},
		"the least advanced surplus goes":        {[]VM{available("a"), booting("b")}, func(s *Snapshot) { s.Policy.Spares = 1 }, 0, []string{"b"}, "Satisfied"},
		"no Agent goes while a Machine has none": {[]VM{available("a"), available("b")}, func(s *Snapshot) { s.Claims = waiting(1) }, 0, nil, "Provisioning"},
		"a hand-made VM is never surplus":        {[]VM{with(available("a"), func(vm *VM) { vm.Manual = true })}, nil, 0, nil, "Satisfied"},
		"unknown demand gives nothing up":        {[]VM{available("a")}, func(s *Snapshot) { s.DemandKnown = false }, 0, nil, "DemandUnknown"},
		"new before old":                         {[]VM{old(available("a"))}, func(s *Snapshot) { s.Policy.Spares = 1 }, 1, nil, "Satisfied"},
		"old waits until new is usable":          {[]VM{old(available("a")), booting("b")}, func(s *Snapshot) { s.Policy.Spares = 1 }, 0, nil, "Satisfied"},
		"old goes after new":                     {[]VM{old(available("a")), available("b")}, func(s *Snapshot) { s.Policy.Spares = 1 }, 0, []string{"a"}, "Satisfied"},
		"old stays while new has no room":        {[]VM{old(available("a")), refused("b")}, func(s *Snapshot) { s.Policy.Spares = 1 }, 0, nil, "Satisfied"},
		"one old VM gives up its devices": {[]VM{old(available("a")), old(available("b")), refused("c"), refused("d")},
			sparesWithDevices(2), 0, []string{"a"}, "Provisioning"},
		"the next keeps them until that has helped": {[]VM{old(available("b")), refused("c"), refused("d")},
			sparesWithDevices(2), 0, nil, "Provisioning"},
		"an old VM gives up its devices when all domains are full": {[]VM{old(available("a"))}, func(s *Snapshot) {
			sparesWithDevices(1)(s)
			s.FullDomains = []v1alpha1.FullDomain{{Until: metav1.NewTime(epoch.Add(time.Minute))}}
		}, 0, []string{"a"}, "InsufficientCapacity"},
		"a deleted pool keeps its nodes": {[]VM{bound("a"), available("b")}, func(s *Snapshot) { s.Policy.Deleting = true }, 0, []string{"b"}, "PoolDeleted"},
		"a VM with no Agent in time is replaced": {[]VM{booting("a")}, func(s *Snapshot) {
			s.Claims, s.Now = waiting(1), epoch.Add(time.Hour)
		}, 1, []string{"a"}, "Provisioning"},
		"a failed VM is held, and its replacement does not wait": {[]VM{booting("a")}, func(s *Snapshot) {
			s.Claims, s.Now, s.Policy.HoldOnFailure = waiting(1), epoch.Add(time.Hour), time.Hour
		}, 1, nil, "Provisioning"},
		"a person may take any time to approve": {[]VM{with(booting("a"), func(vm *VM) { vm.Agent = &Agent{Configured: true, Healthy: true} })},
			func(s *Snapshot) { s.Claims, s.Now, s.Policy.Approve = waiting(1), epoch.Add(time.Hour), false }, 0, nil, "Provisioning"},
	} {
		t.Run(name, func(t *testing.T) {
			s := snapshot(c.vms...)
			if c.edit != nil {
				c.edit(&s)
			}
			p := Make(s)
			assert.Len(t, p.Create, c.create)
			assert.Equal(t, c.release, released(s, p))
			assert.Equal(t, c.capacity, p.Capacity.Reason)
		})
	}
}

func TestBackoffGrowsByRound(t *testing.T) {
	s := snapshot()
	s.Claims = waiting(2)
	var delays []time.Duration
	for range 4 {
		s.VMs = nil
		for _, name := range []string{"a", "b"} {
			s.VMs = append(s.VMs, with(booting(name), func(vm *VM) { vm.CreatedAt, vm.StartedAt = s.Now, s.Now }))
		}
		s.Now = s.Now.Add(time.Hour)
		s.Backoff = Make(s).Backoff
		require.NotNil(t, s.Backoff)
		delays = append(delays, s.Backoff.RetryAt.Sub(s.Now))
	}
	assert.Equal(t, []time.Duration{0, time.Minute, 2 * time.Minute, 4 * time.Minute}, delays)
	s.VMs = []VM{with(available("c"), func(vm *VM) { vm.CreatedAt = s.Now })}
	assert.Nil(t, Make(s).Backoff, "a success ends it")
}
