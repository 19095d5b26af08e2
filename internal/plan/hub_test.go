package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

func TestVMGoesOnceItsMachineHasLetGo(t *testing.T) {
	for name, c := range map[string]struct {
		edit    func(*Snapshot)
		release []string
	}{
		"let go":             {func(*Snapshot) {}, []string{"a"}},
		"still draining":     {func(s *Snapshot) { s.VMs[0].Machine.LetGo = false }, nil},
		"Retain":             {func(s *Snapshot) { s.Policy.Retain = true }, nil},
		"paused":             {func(s *Snapshot) { s.Policy.Paused = true }, nil},
		"observing":          {func(s *Snapshot) { s.Policy.ObserveOnly = true }, nil},
		"deletions disabled": {func(s *Snapshot) { s.Policy.NoDeletions = true }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			vm := bound("a")
			vm.Agent = &Agent{Returning: true}
			vm.Machine = &Machine{Name: "m", Draining: true, LetGo: true}
			s := snapshot(vm)
			c.edit(&s)
			assert.Equal(t, c.release, released(s, Make(s)))
		})
	}
}

func TestSilentProviderIsNamedOnceItIsLate(t *testing.T) {
	s := snapshot()
	s.Claims = []Claim{{Name: "m", CreatedAt: epoch, Silence: "the cause"}}
	fresh := Make(s)
	assert.False(t, fresh.Capacity.OK)
	assert.Equal(t, ReasonProvisioning, fresh.Capacity.Reason)

	s.Now = fresh.Next
	late := Make(s)
	assert.Equal(t, "ProviderSilent", late.Capacity.Reason)
	assert.Contains(t, late.Capacity.Message, "the cause")
	assert.Empty(t, late.Create)

	s.Claims[0].Deleting = true
	assert.True(t, Make(s).Capacity.OK)
}

func TestFreeAgentsThatNoMachineTakesAreReported(t *testing.T) {
	s := snapshot(available("a"))
	s.Claims = waiting(1)
	fresh := Make(s)
	assert.Equal(t, ReasonProvisioning, fresh.Capacity.Reason)
	s.Now = fresh.Next
	assert.Equal(t, "AgentsNotTaken", Make(s).Capacity.Reason)
	s.VMs[0].Phase = v1alpha1.PhaseProvisioning
	assert.Equal(t, ReasonProvisioning, Make(s).Capacity.Reason, "the Agent has only just become free")
}

func TestBoundHostsThatWillNeverBeNodes(t *testing.T) {
	for name, c := range map[string]struct {
		edit   func(*VM)
		reason string
	}{
		"in error":               {func(vm *VM) { vm.Agent.InstallationFailed = true }, "InstallationFailed"},
		"stripped":               {func(vm *VM) { vm.Agent.InCluster = false }, "BindingLost"},
		"a bind not seen in all": {func(vm *VM) { vm.Agent.InCluster, vm.PhaseSince = false, epoch }, "AgentBound"},
		"an unbind seen early":   {func(vm *VM) { vm.Agent.InCluster, vm.Machine.Installed = false, true }, "AgentBound"},
	} {
		t.Run(name, func(t *testing.T) {
			p := Make(snapshot(with(bound("a"), c.edit)))
			assert.Equal(t, v1alpha1.PhaseBound, p.States[0].Phase)
			assert.Equal(t, c.reason, p.States[0].Reason)
			assert.Equal(t, c.reason != "AgentBound", p.States[0].Alarming)
			assert.Empty(t, p.Tasks)
		})
	}
}

func TestALaterDateAloneKeepsAYoungISO(t *testing.T) {
	rules := ISO{Status: &v1alpha1.ISOStatus{}}
	*rules.Status = v1alpha1.ISOStatus{SizeBytes: 100, UploadedAt: new(metav1.NewTime(epoch))}
	assert.Empty(t, rules.Superseded(100, epoch.Add(23*time.Hour)))
	assert.Empty(t, rules.Superseded(-1, epoch.Add(time.Hour)), "an unknown size is no other size")
	assert.NotEmpty(t, rules.Superseded(200, epoch.Add(time.Hour)))
	assert.NotEmpty(t, rules.Superseded(100, epoch.Add(24*time.Hour)))
}
