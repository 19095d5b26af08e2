package plan

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
)

// model is a pool with everything around it. Plans are carried out in part and in any order with other events.
type model struct {
	t *rapid.T
	Snapshot
	serial int
}

func (m *model) name(prefix string) string {
	m.serial++
	return fmt.Sprintf("%s-%04d", prefix, m.serial)
}

func (m *model) vmOf(machine string) *VM {
	i := slices.IndexFunc(m.VMs, func(vm VM) bool { return vm.Machine != nil && vm.Machine.Name == machine })
	if i >= 0 {
		return &m.VMs[i]
	}
	return nil
}

func (m *model) deleteMachine(name string) {
	m.Claims[slices.IndexFunc(m.Claims, func(c Claim) bool { return c.Name == name })].Deleting = true
	vm := m.vmOf(name)
	if vm != nil {
		vm.Machine.Deleting = true
		vm.Machine.Draining = true
	}
}

// scale plays Cluster API.
func (m *model) scale() {
	live := slices.DeleteFunc(slices.Clone(m.Claims), func(c Claim) bool { return c.Deleting })
	for _, claim := range live[min(len(live), m.Policy.Replicas):] {
		m.deleteMachine(claim.Name)
	}
	// A MachineSet counts a Machine until it is gone.
	for range m.Policy.Replicas - len(m.Claims) {
		m.Claims = append(m.Claims, Claim{Name: m.name("machine"), CreatedAt: m.Now, Selector: labels.Everything(), Servable: true, Waiting: true})
	}
}

// drain lets deleted Machines go. Their Agents are free again unless they were unapproved in time.
func (m *model) drain() {
	m.Claims = slices.DeleteFunc(m.Claims, func(c Claim) bool {
		vm := m.vmOf(c.Name)
		if c.Deleting && vm != nil {
			vm.Machine = nil
			vm.Agent = &Agent{Healthy: true, Configurable: true, Configured: !vm.ReleaseBegun, Free: !vm.ReleaseBegun}
		}
		return c.Deleting
	})
}

func (m *model) boot() {
	for i := range m.VMs {
		vm := &m.VMs[i]
		if vm.Stage == Started && vm.Agent == nil && !vm.HadAgent && vm.Trouble.Reason == "" {
			vm.Agent = &Agent{Healthy: true, Configurable: true}
		}
	}
}

// bind plays the agent provider, which takes any free Agent whatever Poolforge means to do with it.
func (m *model) bind() {
	for i := range m.Claims {
		claim := &m.Claims[i]
		claim.Ready, claim.Running = claim.HasAgent, claim.HasAgent
		if vm := m.vmOf(claim.Name); vm != nil {
			vm.Machine.Installed = claim.Ready
		}
		free := slices.IndexFunc(m.VMs, func(vm VM) bool { return vm.Agent != nil && vm.Agent.Free })
		if claim.Waiting && !claim.Deleting && free >= 0 {
			claim.Waiting, claim.HasAgent = false, true
			m.VMs[free].Agent, m.VMs[free].Machine = &Agent{Labelled: true, InCluster: true, Healthy: true}, &Machine{Name: claim.Name, Own: true}
		}
	}
}

// pass plans, records, and carries out the tasks that runs lets through. It reports whether there was work.
func (m *model) pass(runs func() bool) bool {
	m.Now = m.Now.Add(time.Second)
	p := Make(m.Snapshot)
	m.Since, m.Backoff, m.FullDomains = p.Announced, p.Backoff, p.FullDomains
	requireSafeRollout(m.t, m.Snapshot, p)
	m.Rollout = p.RolloutStatus
	m.TemplateCheck.Request = p.RolloutStatus.CheckRequest
	for i, s := range p.States {
		vm := &m.VMs[i]
		if vm.Phase != s.Phase {
			vm.PhaseSince = m.Now
		}
		vm.Phase, vm.Reason, vm.ReleaseBegun = s.Phase, s.Reason, vm.ReleaseBegun && s.Phase != v1alpha1.PhaseBound
		vm.HadAgent, vm.HadMachine = vm.HadAgent || vm.Agent != nil, vm.HadMachine || vm.Machine != nil
	}
	var destroyed []string
	for _, task := range p.Tasks {
		vm := &m.VMs[task.VM]
		switch {
		case !runs():
		case task.Kind == Provision:
			vm.Stage = Started
			vm.StartedAt = m.Now
			vm.TemplateHash = m.Policy.Domains[0].TemplateHash
			vm.ISOHash = m.Policy.ISOHash
		case task.Kind == Approve && task.Due:
			vm.ApprovalRecorded = true
			if vm.Machine == nil {
				require.False(m.t, vm.HadMachine, "approves a host that has served a Machine")
				vm.Agent.Configured, vm.Agent.Free = true, true
			}
		case task.Kind == Release && task.Due:
			require.Nil(m.t, vm.Machine, "destroys a VM in use")
			destroyed = append(destroyed, vm.Name)
		case task.Kind == Release:
			vm.ReleaseBegun = true
		}
	}
	m.VMs = slices.DeleteFunc(m.VMs, func(vm VM) bool { return slices.Contains(destroyed, vm.Name) })
	for _, domain := range p.Create {
		m.VMs = append(m.VMs, VM{Name: m.name("vm"), CreatedAt: m.Now, Stage: Pending, Domain: domain})
	}
	for _, node := range p.Retire {
		if runs() {
			m.deleteMachine(node.Machine)
		}
	}
	require.LessOrEqual(m.t, len(m.VMs), m.Policy.MaxSize)
	return len(p.Tasks)+len(p.Create)+len(p.Retire) > 0
}

func (m *model) onVM(edit func(*VM)) func(*rapid.T) {
	return func(t *rapid.T) {
		if len(m.VMs) > 0 {
			edit(&m.VMs[rapid.IntRange(0, len(m.VMs)-1).Draw(t, "VM")])
		}
	}
}

func TestAnySequenceOfEventsConverges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{t: t, Snapshot: snapshot()}
		m.Policy = anyPolicy(t)
		m.Policy.MaxSize, m.Policy.HoldOnFailure = max(m.Policy.MaxSize, 6), time.Duration(rapid.IntRange(0, 1).Draw(t, "hold"))*time.Hour
		t.Repeat(map[string]func(*rapid.T){
			"scale":   func(t *rapid.T) { m.Policy.Replicas = rapid.IntRange(0, 6).Draw(t, "replicas"); m.scale() },
			"plan":    func(t *rapid.T) { m.pass(func() bool { return !oneIn(t, 4, "crash") }) },
			"work":    func(*rapid.T) { m.pass(func() bool { return true }); m.boot() },
			"bind":    func(*rapid.T) { m.bind() },
			"drain":   func(*rapid.T) { m.drain(); m.scale() },
			"wait":    func(*rapid.T) { m.Now = m.Now.Add(20 * time.Minute) },
			"pause":   func(*rapid.T) { m.Policy.Paused = !m.Policy.Paused },
			"new ISO": func(*rapid.T) { m.Policy.ISOHash = m.name("iso") },
			"new template": func(*rapid.T) {
				hash := m.name("template")
				for i := range m.Policy.Domains {
					m.Policy.Domains[i].TemplateHash = hash
				}
			},
			"drain a domain": func(t *rapid.T) {
				m.Policy.Draining = nil
				if len(m.Policy.Domains) > 1 && oneIn(t, 2, "draining") {
					m.Policy.Draining = []string{rapid.SampledFrom(m.Policy.Domains).Draw(t, "domain").Name}
				}
			},
			"replace":             m.onVM(func(vm *VM) { vm.ReplaceRequested = true }),
			"delete VsphereAgent": m.onVM(func(vm *VM) { vm.Deleting = true }),
			"delete Agent":        m.onVM(func(vm *VM) { vm.Agent = nil }),
			"power off": m.onVM(func(vm *VM) {
				if vm.Stage == Started {
					vm.Trouble.Reason = platform.ReasonPoweredOff
				}
			}),
		})

		m.Policy.Paused = false
		for round, quiet := 0, 0; quiet < 3 || m.Rollout.Due > 0 || len(m.Rollout.Replacing) > 0; round++ {
			if round == 400 {
				t.Fatalf("the pool never comes to rest: %s", Make(m.Snapshot).Rollout.Message)
			}
			m.scale()
			m.boot()
			if quiet++; m.pass(func() bool { return true }) {
				quiet = 0
			} else {
				m.Now = m.Now.Add(2 * time.Hour) // past any hold or back-off
			}
			m.drain()
			m.bind()
		}
		var nodes, spares int
		nodesIn := map[string]int{}
		for _, vm := range m.VMs {
			require.False(t, vm.ReplaceRequested || slices.Contains(m.Policy.Draining, vm.Domain), "%s was not replaced", vm.Name)
			if vm.Machine != nil {
				nodes++
				nodesIn[vm.Domain]++
				require.True(t, !m.Policy.RollOutdated || vm.TemplateHash == m.Policy.Domains[0].TemplateHash, "the rollout is unfinished")
				continue
			}
			spares++
			require.Equal(t, v1alpha1.PhaseAvailable, vm.Phase, "leaked %s", vm.Name)
			require.Equal(t, []string{m.Policy.Domains[0].TemplateHash, m.Policy.ISOHash}, []string{vm.TemplateHash, vm.ISOHash}, "a spare is outdated")
		}
		require.Equal(t, m.Policy.Replicas, nodes)
		if m.Policy.Rebalance {
			var counts []int
			for _, domain := range (&planner{Snapshot: m.Snapshot}).activeDomains() {
				counts = append(counts, nodesIn[domain])
			}
			require.LessOrEqual(t, slices.Max(counts)-slices.Min(counts), 1, "the domains are uneven")
		}
		require.Equal(t, min(m.Policy.Spares, m.Policy.MaxSize-nodes), spares)
	})
}
