package reliability

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

// stage is a part of a pool's life: a cause, and a test for its whole effect.
type stage struct {
	name string
	// play calls await with that test, so that a killed process is restarted meanwhile.
	play func(s *site, await func(done func() bool))
}

func (s *site) settled(nodes int) bool {
	census, err := s.Census(s.T.Context())
	s.Must(err)
	return census == sandbox.Settled(nodes, 0)
}

func (s *site) onlyActiveISO() bool {
	status := s.Current().Status.ISO
	return len(status.History) == 1 && slices.Equal(s.files(isoRoot), []string{isoFile(status.Path)})
}

var life = []stage{
	{"first ISO", func(s *site, await func(func() bool)) {
		tag, err := s.VCenter.CreateTag(s.T.Context(), "env", "prod")
		s.Must(err)
		s.Tune(func(b *actors.Behavior) { b.HoldInstallation = true })
		s.Apply(func(p *pool) {
			p.Spec.VSphere.VMTags, p.Spec.ISO = []string{tag}, v1alpha1.ISOSpec{RetainVersions: 1, EjectAfterInstall: true}
		})
		await(s.onlyActiveISO)
		s.exact(0)
	}},
	{"ISO refresh", func(s *site, await func(func() bool)) {
		first := s.Current().Status.ISO.Path
		s.Must(s.RotateISO(s.T.Context()))
		await(func() bool { return s.Current().Status.ISO.Path != first && s.onlyActiveISO() })
		s.exact(0)
	}},
	{"provisioning and approval", func(s *site, await func(func() bool)) {
		s.scale(1)
		await(func() bool {
			members := s.Members()
			return len(members) == 1 && members[0].Status.VM.Phase == v1alpha1.PhaseBound && holds(&members[0], v1alpha1.ConditionAgentApproved)
		})
		vm := s.vmIn(v1alpha1.PhaseBound)
		tags, err := s.VCenter.Tags(s.T.Context(), vm)
		s.Must(err)
		require.Len(s.T, tags, 1)
		require.Equal(s.T, vm.Name, s.Agents()[0].Hostname())
	}},
	{"eject", func(s *site, await func(func() bool)) {
		s.Tune(func(b *actors.Behavior) { b.HoldInstallation = false })
		await(func() bool { return holds(&s.Members()[0], v1alpha1.ConditionISOEjected) })
		s.exact(1)
		vm := s.VCenter.VMs()[0]
		require.Empty(s.T, vm.ISO)
		require.False(s.T, vm.Question)
		s.running(vm)
	}},
	{"drain", func(s *site, await func(func() bool)) {
		s.Tune(func(b *actors.Behavior) { b.HoldDrain = true })
		s.scale(0)
		await(func() bool {
			return !s.Agents()[0].Spec.Approved && holds(&s.Members()[0], v1alpha1.ConditionReleasing)
		})
		s.running(s.VCenter.VMs()[0])
	}},
	{"release", func(s *site, await func(func() bool)) {
		vm := s.VCenter.VMs()[0]
		volume, err := s.VCenter.AttachVolume(s.T.Context(), vm)
		s.Must(err)
		s.Tune(func(b *actors.Behavior) { b.HoldDrain = false })
		await(func() bool { return s.settled(0) })
		s.exact(0)
		require.True(s.T, s.VCenter.HasFile(volume))
		require.False(s.T, s.VCenter.HasFile(vm.Disks()[0].File))
	}},
	{"pool deletion", func(s *site, await func(func() bool)) {
		s.remove(s.Current())
		await(func() bool { _, err := s.Pool(s.T.Context()); return err != nil })
		s.empty()
		require.Equal(s.T, 1, s.VCenter.Count(vcenter.Create))
	}},
}

// point is the nth write of a kind within a stage.
type point struct {
	kind string
	nth  int
}

// saboteur sees a process's writes, and kills it at one of them before the reply is sent.
type saboteur struct {
	product *sandbox.Product

	mu       sync.Mutex
	seen     []point
	target   point
	killedAt time.Time
}

func newSaboteur(s *site) *saboteur {
	k := &saboteur{product: s.product}
	s.VCenter.AfterWrite(k.wrote)
	s.product.API.AfterWrite(k.wrote)
	return k
}

func (k *saboteur) wrote(description string) (dropReply bool) {
	// What follows the verb and the resource names objects, and differs from run to run.
	words := strings.Fields(description)
	kind := strings.Join(words[:2], " ")
	if words[0] == "api" {
		kind += " " + words[2]
	}
	// Whether a Lease is renewed depends on how long its holder takes.
	if strings.HasSuffix(kind, " events") || kind == "api update leases" {
		return false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	now := point{kind, 1}
	for _, earlier := range k.seen {
		if earlier.kind == kind {
			now.nth++
		}
	}
	k.seen = append(k.seen, now)
	if now != k.target {
		return false
	}
	k.product.Kill()
	k.killedAt = time.Now()
	return true
}

// aim begins a stage, and returns what happened in the one before.
func (k *saboteur) aim(target point) (seen []point, killedAt time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	seen, killedAt = k.seen, k.killedAt
	k.seen, k.target, k.killedAt = nil, target, time.Time{}
	return seen, killedAt
}

// play runs a stage with a kill at target, if that write comes.
func (k *saboteur) play(s *site, st stage, target point) (seen []point, killedAt time.Time) {
	k.aim(target)
	st.play(s, func(done func() bool) {
		s.Until(fmt.Sprintf("the %s is done after a kill at %v", st.name, target), func() bool {
			if !s.product.Running() {
				s.Must(s.product.Start(s.T.Context()))
			}
			return done()
		})
		// A stage's last status writes trail its effect.
		if st.name != life[len(life)-1].name && s.product.Running() {
			s.Until("the status has caught up", func() bool { return !s.product.Running() || s.statusCurrent() })
		}
		seen, killedAt = k.aim(point{})
		s.Must(s.product.Start(s.T.Context()))
	})
	return seen, killedAt
}

func (s *site) statusCurrent() bool {
	members, owned := s.Members(), s.Current().Status.OwnedVMs
	return slices.EqualFunc(members, owned, func(va member, vm v1alpha1.VMStatus) bool { return va.Status.VM.Phase == vm.Phase })
}

// TestKillAfterEveryWriteToVCenter learns the writes of a pool's life from a clean run, and then repeats that life
// with a kill at each write to vCenter, and at one of each kind to the API server. The packages test/lifecycle and
// internal/images try all the others.
func TestKillAfterEveryWriteToVCenter(t *testing.T) {
	// Before the other tests start, so that the repeats need not queue behind all of them.
	var plans []map[string]point
	require.True(t, t.Run("clean", func(t *testing.T) {
		s := siteOn(rig.On(t, rig.Hub, sandbox.ClusterOptions{}), rig.Hub.Temporal)
		k := newSaboteur(s)
		var writes [][]point
		for _, st := range life {
			seen, _ := k.play(s, st, point{})
			require.NotEmpty(t, seen, st.name)
			t.Logf("%s: %v", st.name, seen)
			writes = append(writes, seen)
		}
		plans = deal(sample(writes))
	}))
	t.Parallel()

	var mu sync.Mutex
	var recoveries []time.Duration
	t.Cleanup(func() {
		if len(recoveries) > 0 {
			t.Logf("%d kills; the slowest convergence took %v", len(recoveries), slices.Max(recoveries).Round(100*time.Millisecond))
		}
	})
	for i, plan := range plans {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			s := newSite(t)
			k := newSaboteur(s)
			for _, st := range life {
				target, aimed := plan[st.name]
				_, killedAt := k.play(s, st, target)
				if !killedAt.IsZero() {
					t.Logf("%s, killed at %v: converged in %v", st.name, target, time.Since(killedAt).Round(100*time.Millisecond))
					mu.Lock()
					recoveries = append(recoveries, time.Since(killedAt))
					mu.Unlock()
				} else if aimed {
					require.Failf(t, "a write of the clean run did not come", "%s: %v", st.name, target)
				}
			}
		})
	}
}

// sample keeps each stage's writes to vCenter, and of those to the API server the first of each kind in the life.
func sample(writes [][]point) [][]point {
	sampled := make([][]point, len(writes))
	seen := map[string]bool{}
	for i, points := range writes {
		for _, p := range points {
			if !strings.HasPrefix(p.kind, "api ") || !seen[p.kind] {
				sampled[i] = append(sampled[i], p)
			}
			seen[p.kind] = true
		}
	}
	return sampled
}

// deal spreads each stage's points evenly over as few lives as can take them, one point to a stage.
func deal(writes [][]point) []map[string]point {
	plans := make([]map[string]point, len(slices.MaxFunc(writes, func(a, b []point) int { return len(a) - len(b) })))
	for i := range plans {
		plans[i] = map[string]point{}
	}
	next := 0
	for i, points := range writes {
		for _, p := range points {
			plans[next%len(plans)][life[i].name] = p
			next++
		}
	}
	return plans
}
