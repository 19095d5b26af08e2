package chaos

import (
	"log"
	"maps"
	"slices"
	"time"
)

// tally is what the report counts.
type tally struct {
	// faults and remedies are counts by name.
	faults, remedies map[string]int
	// created and removed count Poolforge's VMs.
	created, removed int
	// slowest is the longest convergence.
	slowest time.Duration
}

func newTally() *tally { return &tally{faults: map[string]int{}, remedies: map[string]int{}} }

func (t *tally) add(other *tally) {
	for name, count := range other.faults {
		t.faults[name] += count
	}
	for name, count := range other.remedies {
		t.remedies[name] += count
	}
	t.created += other.created
	t.removed += other.removed
	t.slowest = max(t.slowest, other.slowest)
}

// print also lists the faults that never struck, so that a gap shows.
func (t *tally) print(lines *log.Logger) {
	for _, k := range catalog {
		sum := 0
		for _, f := range k.faults {
			sum += t.faults[f.name]
		}
		lines.Printf("%4d  %s", sum, k.name)
		for _, f := range k.faults {
			lines.Printf("      %4d  %s", t.faults[f.name], f.name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.remedies)) {
		lines.Printf("Remedies: %d times %s", t.remedies[name], name)
	}
}
