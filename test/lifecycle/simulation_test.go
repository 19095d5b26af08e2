package lifecycle

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

var (
	sequences  = flag.Uint64("sequences", 1000, "how many sequences of events the simulation runs")
	mostEvents = flag.Int("events", 3, "how many events at most happen to a pool before it is deleted")
	firstSeed  = flag.Uint64("seed", 0, "the seed of the simulation's first sequence")
)

// TestSimulation takes pools through seeded sequences of events and faults. No node may be stopped, nothing of
// anybody else's may be harmed, no address or MAC may be on two VMs, and when the pool has gone, none of its VMs or disks may be left unreported.
func TestSimulation(t *testing.T) {
	var faults, vms atomic.Int64
	shards := uint64(runtime.GOMAXPROCS(0))
	t.Run("shard", func(t *testing.T) {
		for shard := range shards {
			t.Run(fmt.Sprint(shard), func(t *testing.T) {
				t.Parallel()
				for seed := *firstSeed + shard; seed < *firstSeed+*sequences; seed += shards {
					run(t, func(w *world) {
						s := newSimulation(w, seed)
						s.run()
						faults.Add(int64(s.faults))
						vms.Add(int64(len(s.made)))
					})
				}
			})
		}
	})
	t.Logf("%d sequences, %d faults, %d VMs", *sequences, faults.Load(), vms.Load())
}

// simulation is one sequence.
type simulation struct {
	*world
	seed uint64
	dice *rand.Rand
	// story lists what has happened, for a failure's message.
	story  []string
	faults int

	// faulty turns on the faults between calls.
	faulty bool
	// inHook keeps the calls that a fault makes from meeting faults of their own.
	inHook bool
	// braked says that the pool was paused or set to Retain before the product could last have looked.
	braked bool

	// made are the VMs that the pool has made, and ownDisks the disks that they were made with.
	made     []*fake.VM
	ownDisks []*fake.Disk
	// foreign and foreignDisks must come to no harm.
	foreign      []*fake.VM
	foreignDisks []*fake.Disk
	// mayRebind says that the pool has been in a setting under which a host can be bound twice.
	mayRebind bool
	// static says that the pool has static addresses. firstSlots is a backup from its beginning.
	static     bool
	firstSlots []*hub.NMStateConfig
}

func newSimulation(w *world, seed uint64) *simulation {
	s := &simulation{world: w, seed: seed, dice: rand.New(rand.NewPCG(seed, 0))}
	w.api.Before = func(memory.Request) error { return s.beforeCall() }
	w.api.After = func(memory.Request) error { return s.afterWrite() }
	w.cloud.Before = s.beforePlatformCall
	w.cloud.After = s.afterPlatformChange
	return s
}

func (s *simulation) oneIn(n int) bool { return s.dice.IntN(n) == 0 }

func (s *simulation) fault(what string) {
	s.faults++
	s.story = append(s.story, what)
}

func (s *simulation) run() {
	defer func() {
		if s.t.Failed() || len(s.harm) > 0 {
			s.t.Logf("run it again with -seed %d -sequences 1: %s", s.seed, strings.Join(s.story, "; "))
		}
	}()
	s.begin()
	s.faulty = true
	for range 1 + s.dice.IntN(*mostEvents) {
		events := simulatedEvents
		if s.static && s.oneIn(2) {
			events = addressEvents
		}
		s.happen(events[s.dice.IntN(len(events))])
		s.faultyRound()
		// New slots take some rounds to reach a VM.
		for i := 0; s.static && i < 3; i++ {
			s.faultyRound()
		}
	}
	s.mend()
	s.scale(0)
	s.api.Delete(s.pool())
	// The faults go on into the deletion, where most VMs are destroyed.
	for range 3 {
		s.faultyRound()
	}
	s.faulty = false
	s.mend()
	s.scale(0)
	s.until("the pool is gone", func() bool {
		s.tellCopiesApart()
		return s.removeRival() && s.pool() == nil
	})
	s.checkWhatIsLeft()
}

// begin makes a pool with random settings, and lets it get some way into its first scale-up.
func (s *simulation) begin() {
	edits := []func(*poolResource){spares(s.dice.Int32N(2)), atOnce(1 + s.dice.Int32N(3))}
	held := func(pool *poolResource) { pool.Spec.Agent.HoldOnFailure = "1m" }
	for _, option := range []func(*poolResource){inTwoDomains, rollingUpdate, withDataDisk, held} {
		if s.oneIn(3) {
			edits = append(edits, option)
		}
	}
	if s.oneIn(5) {
		s.autoApprove(nil)
		s.mayRebind = true
	}
	if s.oneIn(4) {
		edits = append(edits, s.useStaticAddresses())
	}
	s.create(newPool(poolName, edits...))
	s.scale(1 + s.dice.Int32N(2))
	for range 2 + s.dice.IntN(6) {
		s.round()
	}
	if s.static {
		s.firstSlots = s.configs()
		// The slots and their ISO have taken the first rounds.
		s.pass(3 * roundLength)
	}
	// The pool has had an undisturbed look at these. A host that is installed later may be unbound before the next.
	for _, agent := range s.agents() {
		s.hub.seenAsNode[agent.UID] = agent.Installed()
	}
}

func (s *simulation) faultyRound() {
	if s.oneIn(5) {
		s.fault("stale cache")
		s.api.HoldCache()
		defer s.api.ReleaseCache()
	}
	s.round()
}

func (s *simulation) happen(event simulatedEvent) {
	var target *fake.VM
	living := slices.DeleteFunc(s.cloud.VMs(), func(vm *fake.VM) bool { return slices.Contains(s.foreign, vm) })
	if len(living) > 0 {
		target = living[s.dice.IntN(len(living))]
	}
	switch {
	case event.toPool != nil:
		s.story = append(s.story, event.name)
		event.toPool(s)
	case target != nil:
		s.fault(event.name + " " + target.Name)
		event.toVM(s, target)
	}
}

// mend does what the conditions ask of a person.
func (s *simulation) mend() {
	s.releaseBrake()
	s.hub.holdDrain = false
	s.network.holdConfigs = false
	clear(s.cloud.Full)
	for _, vm := range s.cloud.VMs() {
		vm.Trouble = ""
		vm.InSnapshot = nil
	}
}

// tellCopiesApart is the remedy for a release that is held because a copy may be the VM of a lost create call.
func (s *simulation) tellCopiesApart() {
	for _, restored := range s.foreign {
		member := s.memberOf(restored)
		if member != nil && member.Status.Progress.Release.Failure.Reason == plan.ReasonIdentityUnproven {
			s.changeBIOSUUID(restored)
		}
	}
}

func (s *simulation) checkWhatIsLeft() {
	for _, vm := range s.foreign {
		assert.True(s.t, s.exists(vm), "the foreign VM %s is gone", vm.Name)
	}
	for _, disk := range s.foreignDisks {
		assert.False(s.t, disk.Erased, "the foreign disk %s was erased", disk.File)
	}
	for _, vm := range s.cloud.VMs() {
		assert.True(s.t, slices.Contains(s.foreign, vm), "the VM %s was leaked", vm.Name)
	}
	for _, disk := range s.ownDisks {
		assert.True(s.t, disk.Erased || strings.Contains(s.events.messages("DisksKept"), disk.File), "the disk %s was leaked", disk.File)
	}
	assert.Empty(s.t, s.members())
	s.checkSlotsLeft()
	if !s.mayRebind {
		assert.Empty(s.t, s.hub.rebound, "a host that had been a node was bound again")
	}
}
