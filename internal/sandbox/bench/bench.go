// Package bench measures the real binary, with its default settings, in the sandbox.
package bench

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/poolforge/poolforge/internal/sandbox/openstack"
)

// Options choose what to measure.
type Options struct {
	Runs int
	// Cases are names from Cases; empty means all.
	Cases []string
	// Idle is how long the idle and thousand cases watch.
	Idle time.Duration
	// Pools is how many pools the thousand case runs.
	Pools int
	// Postgres replaces Temporal's development server with the one of docs/temporal.md.
	Postgres bool
	// ProductArgs are extra flags, such as --pprof-bind-address.
	ProductArgs []string
	// OpenStack is where the case of that name runs.
	OpenStack openstack.Account
}

type benchCase struct {
	name string
	// quiet cases mostly sleep, so their runs go side by side.
	quiet bool
	// once is for a case that takes too long to repeat.
	once bool
	run  func(context.Context, Options, *figures) error
}

var cases = []benchCase{
	{name: "serial", run: serialBaseline, quiet: true},
	{name: "small", run: small},
	{name: "static", run: static},
	{name: "large", run: large},
	{name: "fleet", run: fleet},
	{name: "iso", run: largeISO},
	{name: "idle", run: idle, quiet: true},
	{name: "broken", run: broken, quiet: true},
	{name: "thousand", run: thousand, once: true},
	{name: "openstack", run: onOpenStack},
}

// Cases returns the names of the cases.
func Cases() (names []string) {
	for _, c := range cases {
		names = append(names, c.name)
	}
	return names
}

// Run measures, and prints the medians and how they stand to the targets.
func Run(ctx context.Context, options Options, out io.Writer) error {
	for _, name := range options.Cases {
		if !slices.Contains(Cases(), name) {
			return fmt.Errorf("there is no case %q; choose from %v", name, Cases())
		}
	}
	if options.Runs < 1 {
		return fmt.Errorf("--runs must be at least 1")
	}
	if options.Idle <= 0 {
		return fmt.Errorf("--idle must be longer than zero")
	}
	if options.Pools < growingPools {
		return fmt.Errorf("--pools must be at least %d", growingPools)
	}
	all := &figures{out: out}
	for _, c := range cases {
		if len(options.Cases) > 0 && !slices.Contains(options.Cases, c.name) {
			continue
		}
		runs := options.Runs
		if c.once {
			runs = 1
		}
		atOnce := 1
		if c.quiet {
			atOnce = runs
		}
		if err := parallel(runs, atOnce, func(int) error { return c.run(ctx, options, all) }); err != nil {
			return fmt.Errorf("case %s: %w", c.name, err)
		}
	}
	all.report(targets(options))
	return nil
}
