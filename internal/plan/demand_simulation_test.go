package plan

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

var demandSeeds = flag.Uint64("demand-seeds", 5, "on how many draws of each kind of demand the spares are measured")

// The simulated site. The demand is synthetic.
const (
	bootTime     = 6 * time.Minute
	installTime  = 15 * time.Minute
	simulatedDay = 24 * time.Hour
	// The pool begins with no history, and is measured once it has had two weeks to learn.
	learningDays = 2 * 7
	measuredDays = 6 * 7
	mostSpares   = 10
)

// monday is when the simulation begins.
var monday = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

// burst is some Machines that come at once.
type burst struct {
	at       time.Time
	machines int
}

func between(dice *rand.Rand, least, most int) int { return least + dice.IntN(most-least+1) }

// around is a time of a day, give or take some minutes.
func around(dice *rand.Rand, day time.Time, hour, minutes int) time.Time {
	return day.Add(time.Duration(hour)*time.Hour + time.Duration(between(dice, -minutes, minutes))*time.Minute)
}

// officeHours has a rush on each working morning, a smaller one after lunch, and single Machines through the day.
func officeHours(dice *rand.Rand, day time.Time) []burst {
	if day.Weekday() == time.Saturday || day.Weekday() == time.Sunday {
		return nil
	}
	bursts := []burst{{around(dice, day, 8, 30), between(dice, 4, 8)}, {around(dice, day, 13, 30), between(dice, 2, 4)}}
	for range between(dice, 2, 6) {
		bursts = append(bursts, burst{around(dice, day, 13, 240), 1})
	}
	return bursts
}

func nightlyBatch(dice *rand.Rand, day time.Time) []burst {
	return []burst{{around(dice, day, 2, 10), between(dice, 6, 10)}}
}

// randomBursts come at any time, three a day on average.
func randomBursts(dice *rand.Rand, day time.Time) []burst {
	gap := func() time.Duration {
		return time.Duration(dice.ExpFloat64() * float64(8*time.Hour)).Truncate(time.Second)
	}
	var bursts []burst
	for at := gap(); at < simulatedDay; at += gap() {
		bursts = append(bursts, burst{day.Add(at), between(dice, 1, 6)})
	}
	return bursts
}

func noDemand(*rand.Rand, time.Time) []burst { return nil }

// outcome is what a way of keeping spares has cost and achieved.
type outcome struct {
	machines, waited, idleHours float64
}

func (o *outcome) add(other outcome, weight float64) {
	o.machines += weight * other.machines
	o.waited += weight * other.waited
	o.idleHours += weight * other.idleHours
}

func (o outcome) waitShare() float64 { return 100 * o.waited / max(o.machines, 1) }

func (o outcome) String() string {
	return fmt.Sprintf("%5.1f%% wait, %4.0f idle VM-hours a week", o.waitShare(), o.idleHours/(measuredDays/7))
}

// site runs the planner whenever a Machine comes, a VM has booted, or the last plan has asked for it.
// A VM that a Machine has taken leaves the pool's books, since the ceiling plays no part.
type site struct {
	Snapshot
	outcome
	demand []burst
	serial int
	// foresees makes the pool keep as many spares as Machines will come within one boot.
	foresees bool
}

func simulateDemand(demand []burst, setUp func(*site)) outcome {
	s := &site{Snapshot: snapshot(), demand: demand}
	s.Now = monday
	setUp(s)
	s.runFor(learningDays)
	s.outcome = outcome{}
	s.runFor(measuredDays)
	return s.outcome
}

func (s *site) runFor(days int) {
	for end := s.Now.AddDate(0, 0, days); s.Now.Before(end); {
		s.boot()
		s.arrive()
		next := slices.MinFunc(append(s.plan(), end), time.Time.Compare)
		for _, vm := range s.VMs {
			if vm.Agent != nil {
				s.idleHours += next.Sub(s.Now).Hours()
			}
		}
		s.Now = next
	}
}

func (s *site) boot() {
	for i, vm := range s.VMs {
		if vm.Agent == nil && !s.Now.Before(vm.StartedAt.Add(bootTime)) {
			s.VMs[i].Agent = available("").Agent
		}
	}
}

// arrive adds the Machines that come now, binds all that it can, and forgets those that are installed.
func (s *site) arrive() {
	for ; len(s.demand) > 0 && !s.demand[0].at.After(s.Now); s.demand = s.demand[1:] {
		for range s.demand[0].machines {
			s.Claims = append(s.Claims, Claim{CreatedAt: s.Now, Selector: labels.Everything(), Servable: true})
		}
	}
	for i := range s.Claims {
		claim := &s.Claims[i]
		if claim.HasAgent {
			continue
		}
		free := slices.IndexFunc(s.VMs, func(vm VM) bool { return vm.Agent != nil })
		switch {
		case free >= 0:
			s.VMs = slices.Delete(s.VMs, free, free+1)
			s.machines++
			claim.HasAgent = true
		case !claim.Waiting:
			s.waited++
			claim.Waiting = true
		}
	}
	s.Claims = slices.DeleteFunc(s.Claims, func(claim Claim) bool { return claim.HasAgent && s.Now.Sub(claim.CreatedAt) > installTime })
}

// plan carries a plan out, and returns the times at which something will happen.
func (s *site) plan() (events []time.Time) {
	if len(s.demand) > 0 {
		events = append(events, s.demand[0].at)
	}
	if s.foresees {
		events = append(events, s.foresee()...)
	}
	p := Make(s.Snapshot)
	s.DemandHistory = p.DemandHistory
	if !p.Next.IsZero() {
		events = append(events, p.Next)
	}

	var kept []VM
	for i, vm := range s.VMs {
		vm.Phase = p.States[i].Phase
		if vm.Phase != v1alpha1.PhaseReleased {
			kept = append(kept, vm)
		}
	}
	for range p.Create {
		s.serial++
		kept = append(kept, VM{Name: fmt.Sprint(s.serial), CreatedAt: s.Now, StartedAt: s.Now, Stage: Started, ApprovalRecorded: true})
	}
	s.VMs = kept
	for _, vm := range s.VMs {
		if vm.Agent == nil {
			events = append(events, vm.StartedAt.Add(bootTime))
		}
	}
	return events
}

func (s *site) foresee() (events []time.Time) {
	s.Policy.Spares = 0
	for _, coming := range s.demand {
		if coming.at.After(s.Now.Add(bootTime)) {
			return []time.Time{coming.at.Add(-bootTime)}
		}
		s.Policy.Spares += coming.machines
	}
	return nil
}

// drawDemand draws the demand of one site for each seed.
func drawDemand(ofDay func(*rand.Rand, time.Time) []burst) [][]burst {
	var draws [][]burst
	for seed := range *demandSeeds {
		dice := rand.New(rand.NewPCG(seed, 0))
		var demand []burst
		for day := range learningDays + measuredDays {
			demand = append(demand, ofDay(dice, monday.AddDate(0, 0, day))...)
		}
		slices.SortFunc(demand, func(a, b burst) int { return a.at.Compare(b.at) })
		draws = append(draws, demand)
	}
	return draws
}

// simulateAll returns the mean outcome of the draws.
func simulateAll(draws [][]burst, setUp func(*site)) outcome {
	var mean outcome
	for _, demand := range draws {
		mean.add(simulateDemand(demand, setUp), 1/float64(len(draws)))
	}
	return mean
}

// fixedAtCost mixes the two fixed numbers of spares whose costs lie on either side of a cost. It is the same mix for
// all draws, because one that fitted each draw would know its demand beforehand.
func fixedAtCost(draws [][]burst, idleHours float64) outcome {
	fixed := func(spares int) outcome { return simulateAll(draws, func(s *site) { s.Policy.Spares = spares }) }
	spares := int(math.Floor(idleHours / (measuredDays * 24)))
	fewer, more := fixed(spares), fixed(spares+1)
	for more.idleHours < idleHours {
		spares++
		fewer, more = more, fixed(spares+1)
	}
	share := (idleHours - fewer.idleHours) / (more.idleHours - fewer.idleHours)
	var mixed outcome
	mixed.add(fewer, 1-share)
	mixed.add(more, share)
	return mixed
}

// TestLearnedSparesOnSyntheticDemand prints, with -v, the table of docs/capacity.md.
func TestLearnedSparesOnSyntheticDemand(t *testing.T) {
	halves := func(t *testing.T, learned, fixed outcome) { assert.Less(t, learned.waited, fixed.waited/2) }
	for name, c := range map[string]struct {
		ofDay func(*rand.Rand, time.Time) []burst
		judge func(t *testing.T, learned, fixed outcome)
	}{
		"office hours":  {officeHours, halves},
		"nightly batch": {nightlyBatch, halves},
		// Nothing can beat fixed spares here but by luck, so one Machine in a hundred is allowed for the draw.
		"random bursts": {randomBursts, func(t *testing.T, learned, fixed outcome) { assert.Less(t, learned.waitShare(), fixed.waitShare()+1) }},
		"none":          {noDemand, func(t *testing.T, learned, _ outcome) { assert.Zero(t, learned.idleHours) }},
	} {
		t.Run(name, func(t *testing.T) {
			draws := drawDemand(c.ofDay)
			learned := simulateAll(draws, func(s *site) { s.Policy.MaxSpares = new(mostSpares) })
			fixed := fixedAtCost(draws, learned.idleHours)
			foreseen := simulateAll(draws, func(s *site) { s.foresees = true })
			t.Logf("\nlearned:  %v\nfixed:    %v\nforeseen: %v", learned, fixed, foreseen)
			c.judge(t, learned, fixed)
		})
	}
}
