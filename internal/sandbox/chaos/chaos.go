// Package chaos mixes scaling with faults, in an order that a seed fixes, and checks Poolforge's
// invariants against the simulator's inventory. Timing is real, so a seed repeats the faults, not the races.
package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"sync"
	"time"
)

// Options bound a run.
type Options struct {
	Seed   uint64
	Faults int
	// Runs share the faults. They go side by side, each with a hub of its own and the next seed. Zero means one.
	Runs int
	// Round is how many faults overlap before the world is left to converge. Zero means DefaultRound.
	Round int
}

// DefaultRound suits a short run. Convergence takes most of a run's time, so a long one wants more.
const DefaultRound = 10

// Run returns an error if an invariant broke, or if a pool did not converge after a round of faults.
func Run(ctx context.Context, options Options, out io.Writer) error {
	runs := make([]*run, max(1, options.Runs))
	failures := make([]error, len(runs))
	// A logger keeps the lines of several runs whole.
	lines := log.New(out, "", 0)
	start := time.Now()
	var running sync.WaitGroup
	for i := range runs {
		runs[i] = newRun(options.Seed+uint64(i), lines)
		share := options.Faults / len(runs)
		if i < options.Faults%len(runs) {
			share++
		}
		running.Go(func() { failures[i] = runs[i].execute(ctx, share, cmp.Or(options.Round, DefaultRound)) })
	}
	running.Wait()

	total := newTally()
	for _, r := range runs {
		total.add(r.tally)
	}
	total.print(lines)
	if err := errors.Join(failures...); err != nil {
		return err
	}
	seeds := fmt.Sprint("Seed ", options.Seed)
	if len(runs) > 1 {
		seeds = fmt.Sprintf("Seeds %d to %d", options.Seed, runs[len(runs)-1].seed)
	}
	lines.Printf("%s: %d faults in %v; %d VMs created and %d destroyed; slowest convergence %v; no invariant broken",
		seeds, options.Faults, time.Since(start).Round(time.Second), total.created, total.removed, total.slowest.Round(time.Second))
	return nil
}
