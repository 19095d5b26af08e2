package plan

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/calendar"
	"github.com/poolforge/poolforge/internal/platform"
)

// cluster is a pool under RollingUpdate in which every bound VM is a ready node.
func cluster(vms ...VM) Snapshot {
	s := snapshot(vms...)
	s.Policy.RollOutdated = true
	for _, vm := range vms {
		if vm.Machine != nil {
			vm.Machine.Installed = true
			s.Policy.Replicas++
			s.Claims = append(s.Claims, Claim{Name: vm.Machine.Name, Selector: labels.Everything(), HasAgent: true, Ready: true, Running: true})
		}
	}
	return s
}

func requested(vm VM) VM { vm.ReplaceRequested = true; return vm }
func protected(vm VM) VM { vm.DoNotDisrupt = true; return vm }

func handMade(name string) VM { return with(available(name), func(vm *VM) { vm.Manual = true }) }

func in(domain string, vm VM) VM { vm.Domain = domain; return vm }

func inDomains(s *Snapshot) { s.Policy.Domains = []Domain{{"x", "new"}, {"y", "new"}} }

func window(schedule, duration string) calendar.Window {
	parsed, err := calendar.Parse(v1alpha1.Window{Schedule: schedule, Duration: v1alpha1.Duration(duration)})
	if err != nil {
		panic(err)
	}
	return parsed
}

func tonight(s *Snapshot) { s.Policy.Windows = calendar.Windows{window("0 22 * * *", "2h")} }

// checked is a pool at its ceiling whose template has passed the check for retiring the node "a".
func checked(s *Snapshot) {
	s.Policy.MaxSize = len(s.VMs)
	s.TemplateCheck.Request.VM = "a"
}

// limited is a VM that the platform's quota has refused for some minutes.
func limited(name string) VM {
	return with(refused(name), func(vm *VM) { vm.ProvisionFailure.Reason = "Nova" + platform.QuotaSuffix })
}

func retired(p Plan) (vms []string) {
	for _, node := range p.Retire {
		vms = append(vms, node.VM)
	}
	return vms
}

func TestRollout(t *testing.T) {
	oldA, oldB := old(bound("a")), old(bound("b"))
	for name, c := range map[string]struct {
		vms             []VM
		edit            func(*Snapshot)
		create          []string
		retire, release []string
		says            string
	}{
		"the replacement is made first":   {vms: []VM{oldA, oldB}, create: []string{""}, says: "2 outdated"},
		"and waited for":                  {vms: []VM{oldA, booting("n")}, says: "the Agent of the replacement n"},
		"then the node goes":              {vms: []VM{oldA, oldB, available("n")}, retire: []string{"a"}, says: "draining a"},
		"OnDelete makes none":             {vms: []VM{oldA}, edit: func(s *Snapshot) { s.Policy.RollOutdated = false }},
		"a spare is kept for its purpose": {vms: []VM{oldA, available("s")}, edit: func(s *Snapshot) { s.Policy.Spares = 1 }, create: []string{""}},
		"a waiting Machine comes first": {vms: []VM{oldA, available("n")}, create: []string{""}, edit: func(s *Snapshot) {
			s.Claims = append(s.Claims, waiting(1)...)
			s.Policy.MaxUnavailable = 2
		}},
		"an outdated spare goes before a successor can take it": {vms: []VM{oldA, old(available("s")), available("n")}, release: []string{"s"}},
		"a budget of two": {vms: []VM{oldA, oldB, old(bound("c")), available("m"), available("n")},
			edit: func(s *Snapshot) { s.Policy.MaxUnavailable = 2 }, retire: []string{"a", "b"}},
		"no node goes by a cache alone": {vms: []VM{oldA, available("n")}, edit: func(s *Snapshot) { s.FromCache = true }},

		"an unready Machine uses up the budget": {vms: []VM{oldA, bound("b")}, edit: func(s *Snapshot) { s.Claims[1].Running = false }, says: "ready: m-b"},
		"and the replacement is kept meanwhile": {vms: []VM{oldA, bound("b"), available("n")}, edit: func(s *Snapshot) { s.Claims[1].Running = false }},
		"but it may itself be replaced":         {vms: []VM{oldA, oldB, available("n")}, edit: func(s *Snapshot) { s.Claims[1].Running = false }, retire: []string{"b"}},
		"beside another that is not ready": {vms: []VM{requested(bound("a")), bound("b"), available("n")}, retire: []string{"a"},
			edit: func(s *Snapshot) { s.Claims[0].Running, s.Claims[1].Running = false, false }},
		"an outage does not replace all at once": {vms: []VM{oldA, oldB, handMade("m"), handMade("n")}, retire: []string{"a"},
			edit: func(s *Snapshot) { s.Claims[0].Running, s.Claims[1].Running = false, false }},
		"causes share the budget": {vms: []VM{oldA, requested(bound("b")), available("n")}, retire: []string{"b"}},

		"at the ceiling a spare is given up": {vms: []VM{oldA, available("s")}, retire: []string{"a"},
			edit: func(s *Snapshot) { s.Policy.Spares, s.Policy.MaxSize = 1, 2 }},
		"an outdated one makes room": {vms: []VM{oldA, old(available("s"))}, release: []string{"s"},
			edit: func(s *Snapshot) { s.Policy.Spares, s.Policy.MaxSize = 1, 2 }},
		"with none the template is checked": {vms: []VM{oldA, oldB}, edit: func(s *Snapshot) { s.Policy.MaxSize = 2 }, says: "being checked"},
		"and then one node goes":            {vms: []VM{oldA, oldB}, edit: func(s *Snapshot) { checked(s); s.Policy.MaxUnavailable = 2 }, retire: []string{"a"}},
		"unless the check has failed": {vms: []VM{oldA}, says: "too small",
			edit: func(s *Snapshot) {
				checked(s)
				s.TemplateCheck.Failure = v1alpha1.Finding{Reason: "BelowMinimum", Message: "too small"}
			}},
		"or a copy of the ISO is missing": {vms: []VM{oldA}, edit: func(s *Snapshot) { checked(s); s.ISOProven = false }, says: "ISO is in place"},
		"or another pool's Machine waits for the quota": {vms: []VM{oldA}, says: "another pool waits",
			edit: func(s *Snapshot) { s.TemplateCheck.Request.VM, s.Quota = "a", &Quota{ForMachines: 1, Contested: true} }},
		"or was of an earlier spec": {vms: []VM{oldA}, edit: func(s *Snapshot) { checked(s); s.Generation++ }, says: "being checked"},
		"or another is not ready": {vms: []VM{oldA, bound("b")}, says: "every other Machine is a ready node",
			edit: func(s *Snapshot) { checked(s); s.Policy.MaxUnavailable = 2; s.Claims[1].Running = false }},
		"or a new VM has failed": {vms: []VM{oldA, with(booting("n"), func(vm *VM) {
			vm.Phase, vm.StartedAt, vm.PhaseSince = v1alpha1.PhaseOrphaned, epoch.Add(-time.Hour), epoch
		})},
			edit: func(s *Snapshot) { checked(s); s.Policy.HoldOnFailure = time.Hour }, says: "another VM fails"},
		"or the pool is above its ceiling": {vms: []VM{oldA, oldB}, edit: func(s *Snapshot) { checked(s); s.Policy.MaxSize = 1 }, says: "maxSize"},
		"a quota is a limit":               {vms: []VM{oldA, limited("n")}, edit: func(s *Snapshot) { s.TemplateCheck.Request.VM = "a" }, retire: []string{"a"}},
		"so are devices": {vms: []VM{oldA, refused("n")}, retire: []string{"a"},
			edit: func(s *Snapshot) {
				s.TemplateCheck.Request, s.Policy.NeedsDevices = v1alpha1.CheckRequest{VM: "a", ForDevices: true}, true
			}},
		"a spare that holds the quota goes, however many are wanted": {vms: []VM{oldA, old(available("s")), limited("l"), limited("m"), limited("n"), limited("o")},
			edit: func(s *Snapshot) { s.Policy.Spares = 3 }, release: []string{"s"}},
		"a node that frees too little does not hold up the next": {retire: []string{"a"},
			vms:  []VM{with(requested(bound("small")), func(vm *VM) { vm.FreesTooLittle = true }), oldA},
			edit: func(s *Snapshot) { s.TemplateCheck.Request.VM, s.Quota = "a", &Quota{} }},
		"an outage is no reason to go first": {vms: []VM{oldA, oldB}, says: "every other Machine is a ready node",
			edit: func(s *Snapshot) { checked(s); s.Claims[0].Running, s.Claims[1].Running = false, false }},
		"a platform that refuses the template is none": {vms: []VM{oldA, refused("n")}, says: "cannot be made",
			edit: func(s *Snapshot) { s.TemplateCheck.Request.VM = "a" }},

		"a closed window makes no VM":   {vms: []VM{oldA}, edit: tonight, says: "opens at 2026-01-01T22:00:00Z"},
		"an open one lets the node go":  {vms: []VM{oldA, available("n")}, edit: func(s *Snapshot) { tonight(s); s.Now = epoch.Add(10 * time.Hour) }, retire: []string{"a"}},
		"a request ignores it":          {vms: []VM{oldA, requested(bound("b")), available("n")}, edit: tonight, retire: []string{"b"}},
		"an invalid one holds all back": {vms: []VM{oldA}, edit: func(s *Snapshot) { s.Policy.WindowInvalid = true }, says: "invalid"},
		"but a request":                 {vms: []VM{requested(bound("a")), available("n")}, edit: func(s *Snapshot) { s.Policy.WindowInvalid = true }, retire: []string{"a"}},

		"do-not-disrupt beats a request": {vms: []VM{protected(requested(oldA))}, says: "kept: a (it has the annotation"},
		"and holds up no other":          {vms: []VM{protected(oldA), oldB, available("n")}, retire: []string{"b"}},
		"Retain makes no VM":             {vms: []VM{requested(bound("a"))}, edit: func(s *Snapshot) { s.Policy.Retain = true }, says: "cleanupPolicy to Delete"},
		"nor does a missing right":       {vms: []VM{oldA}, edit: func(s *Snapshot) { s.Forbidden = "no" }, says: "rollouts.enabled"},
		"a spare is replaced on request": {vms: []VM{requested(available("s"))}, edit: func(s *Snapshot) { s.Policy.Spares = 1 }, create: []string{""}},

		"a cordon keeps what is there": {vms: []VM{in("x", bound("a")), in("x", available("s")), in("y", bound("b")), in("y", bound("c")), in("y", bound("d"))},
			edit: func(s *Snapshot) { inDomains(s); s.Policy.Cordoned, s.Policy.Spares = []string{"x"}, 2 }, create: []string{"y"}},
		"and gives up what is not made yet": {vms: []VM{{Name: "p", Stage: Pending, Domain: "x"}}, create: []string{"y"}, release: []string{"p"},
			edit: func(s *Snapshot) { inDomains(s); s.Policy.Cordoned, s.Policy.Spares = []string{"x"}, 1 }},
		"draining replaces elsewhere": {vms: []VM{in("x", bound("a")), in("y", bound("b")), in("y", bound("c"))},
			edit: func(s *Snapshot) { inDomains(s); s.Policy.Draining = []string{"x"} }, create: []string{"y"}},
		"with nowhere to go nothing goes": {vms: []VM{in("x", bound("a"))}, says: "cordoned or draining",
			edit: func(s *Snapshot) {
				inDomains(s)
				checked(s)
				s.Policy.Draining, s.Policy.Cordoned = []string{"x"}, []string{"y"}
			}},
		"rebalancing fills the emptier domain": {vms: []VM{in("x", bound("a")), in("x", bound("b"))},
			edit: func(s *Snapshot) { inDomains(s); s.Policy.Rebalance = true }, create: []string{"y"}},
		"a difference of one is even": {vms: []VM{in("x", bound("a"))}, edit: func(s *Snapshot) { inDomains(s); s.Policy.Rebalance = true }},
		"no node moves to a cordoned domain": {vms: []VM{in("x", bound("a")), in("x", bound("b"))},
			edit: func(s *Snapshot) { inDomains(s); s.Policy.Rebalance, s.Policy.Cordoned = true, []string{"y"} }},
	} {
		t.Run(name, func(t *testing.T) {
			s := cluster(c.vms...)
			if c.edit != nil {
				c.edit(&s)
			}
			p := Make(s)
			assert.Equal(t, c.create, p.Create)
			assert.Equal(t, c.retire, retired(p))
			assert.Equal(t, c.release, released(s, p))
			assert.Contains(t, p.Rollout.Message, c.says)
		})
	}
}

// draining is a pool whose node "a" is retired, and has no successor yet.
func draining(others ...VM) Snapshot {
	node := with(bound("a"), func(vm *VM) { vm.Machine.Deleting, vm.Machine.Draining = true, true })
	s := cluster(append([]VM{node}, others...)...)
	s.Claims[0].Deleting = true
	s.Rollout.Replacing = []v1alpha1.Replacement{{VM: "a", Machine: "m-a", RetiredAt: metav1.NewTime(epoch)}}
	return s
}

func TestTheSuccessorKeepsItsVMDuringTheDrain(t *testing.T) {
	replacement := old(available("n"))
	for name, c := range map[string]struct {
		vms     []VM
		edit    func(*Snapshot)
		release []string
	}{
		"although an edit has made it outdated": {vms: []VM{replacement}},
		"at the ceiling too":                    {vms: []VM{replacement}, edit: func(s *Snapshot) { s.Policy.MaxSize = 2 }},
		"and if it holds the last device":       {vms: []VM{replacement, refused("m")}, edit: func(s *Snapshot) { s.Policy.NeedsDevices = true }},
		"beside an outdated hand-made one":      {vms: []VM{available("n"), old(handMade("pet"))}},
		"which is no stand-in for it":           {vms: []VM{replacement, old(handMade("pet"))}},
		"until a new one is usable":             {vms: []VM{replacement, available("m")}, release: []string{"n"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := draining(c.vms...)
			if c.edit != nil {
				c.edit(&s)
			}
			assert.Equal(t, c.release, released(s, Make(s)))
		})
	}
}

func TestAnAutoscaledPoolKeepsTheReplacementOnlyWhileASuccessorMayCome(t *testing.T) {
	s := cluster(bound("b"), available("n"))
	s.Policy.Autoscaled = true
	s.Rollout = v1alpha1.RolloutStatus{Machines: 2, Replacing: []v1alpha1.Replacement{{VM: "a", Machine: "m-a", RetiredAt: metav1.NewTime(epoch)}}}

	kept := Make(s)
	assert.Empty(t, released(s, kept))

	s.Rollout = kept.RolloutStatus
	s.Now = kept.Next
	ended := Make(s)
	assert.Equal(t, []string{"n"}, released(s, ended))
	assert.Empty(t, ended.RolloutStatus.Replacing)
}

func TestAMachineThatTheAutoscalerAddsDuringADrainIsNoSuccessor(t *testing.T) {
	s := draining(bound("b"), bound("added"))
	s.Policy.Autoscaled = true
	s.Policy.Replicas = 2
	s.Rollout.Machines = 2

	assert.Len(t, Make(s).Create, 1)
}

func TestNoRoomIsKeptForASuccessorThatCannotFit(t *testing.T) {
	s := cluster(bound("b"))
	s.Claims = append(s.Claims, waiting(1)...)
	s.Rollout.Replacing = []v1alpha1.Replacement{{VM: "a", Machine: "m-a", RetiredAt: metav1.NewTime(epoch)}}

	s.Quota = &Quota{}
	assert.Zero(t, Make(s).Standing.Successors)
	s.Quota = &Quota{Attainable: 1}
	assert.EqualValues(t, 1, Make(s).Standing.Successors)
}

func TestAPausedPoolAsksForNoCheck(t *testing.T) {
	s := cluster(old(bound("a")))
	s.Policy.MaxSize = 1
	s.Policy.Paused = true

	p := Make(s)

	assert.Zero(t, p.RolloutStatus.CheckRequest)
	assert.Empty(t, p.Retire)
}

func TestNodesMadeTogetherFallDueApart(t *testing.T) {
	const maxAge = 30 * 24 * time.Hour
	var nodes []VM
	for i := range 50 {
		nodes = append(nodes, with(bound(fmt.Sprint("node-", i)), func(vm *VM) { vm.Machine.CreatedAt = epoch }))
	}
	s := cluster(nodes...)
	s.Policy.MaxAge = maxAge

	var ages []time.Duration
	for p := Make(s); p.RolloutStatus.NextRenewal != nil; p = Make(s) {
		require.Equal(t, len(ages), int(p.RolloutStatus.Due))
		require.Equal(t, p.RolloutStatus.NextRenewal.Time, p.Next)
		s.Now = p.Next
		ages = append(ages, s.Now.Sub(epoch))
	}

	require.Len(t, ages, len(nodes))
	assert.GreaterOrEqual(t, slices.Min(ages), maxAge*4/5)
	assert.LessOrEqual(t, slices.Max(ages), maxAge)
	assert.Greater(t, slices.Max(ages)-slices.Min(ages), 5*24*time.Hour)
}

func TestThePreviewSaysWhichVMsGoAndWhen(t *testing.T) {
	s := cluster(old(bound("a")), protected(old(bound("b"))), requested(bound("c")), bound("d"), old(available("s")))
	s.Policy.Spares = 1
	tonight(&s)

	var told []string
	for _, fate := range Preview(s) {
		told = append(told, fmt.Sprintln(fate.VM, fate.Goes, fate.NotBefore.Format(time.TimeOnly)))
	}

	assert.Equal(t, []string{"s true 00:00:00\n", "c true 00:00:00\n", "a true 22:00:00\n", "b false 00:00:00\n"}, told)
}

func TestThePreviewKnowsEachCause(t *testing.T) {
	node := with(in("x", bound("a")), func(vm *VM) { vm.Machine.CreatedAt = epoch })
	for name, c := range map[string]struct {
		edit        func(*Snapshot)
		cause       v1alpha1.RetirementCause
		goes, later bool
	}{
		"draining":    {edit: func(s *Snapshot) { s.Policy.Draining = []string{"x"} }, cause: v1alpha1.CauseDraining, goes: true},
		"rebalancing": {edit: func(s *Snapshot) { s.Policy.Rebalance = true }, cause: v1alpha1.CauseRebalance, goes: true},
		"age":         {edit: func(s *Snapshot) { s.Policy.MaxAge = time.Hour }, cause: v1alpha1.CauseMaxAge, goes: true, later: true},
		"Retain":      {edit: func(s *Snapshot) { s.Policy.Draining, s.Policy.Retain = []string{"x"}, true }, cause: v1alpha1.CauseDraining},
	} {
		t.Run(name, func(t *testing.T) {
			s := cluster(node, with(in("x", bound("b")), func(vm *VM) { vm.Machine.CreatedAt = epoch }))
			inDomains(&s)
			c.edit(&s)

			fates := Preview(s)

			require.NotEmpty(t, fates)
			assert.Equal(t, Because(c.cause), fates[0].Why)
			assert.Equal(t, c.goes, fates[0].Goes)
			assert.Equal(t, c.later, fates[0].ForAgeLater)
		})
	}
}

func TestTheLargestActiveScheduleSetsTheSpares(t *testing.T) {
	s := snapshot()
	s.Policy.Spares = 2
	s.Policy.Schedules = []SpareSchedule{{0, window("0 8 * * *", "10h"), 3}, {1, window("0 11 * * *", "2h"), 5}, {2, window("0 0 * * *", "23h"), 1}}

	var spares []int
	for range 3 {
		p := Make(s)
		spares = append(spares, len(p.Create))
		require.EqualValues(t, len(p.Create), p.Spares.Wanted)
		s.Now = p.Next
	}

	assert.Equal(t, []int{5, 3, 2}, spares)
}
