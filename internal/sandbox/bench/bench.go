// Package bench measures the real binary, with its default settings, in the sandbox.
package bench

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"
)

// Options choose what to measure.
type Options struct {
	Runs int
	// Cases are names from Cases; empty means all.
	Cases []string
	// Idle is how long the idle case watches.
	Idle time.Duration
	// ProductArgs are extra flags, such as --pprof-bind-address.
	ProductArgs []string
}

type benchCase struct {
	name string
	// quiet cases mostly sleep, so their runs go side by side.
	quiet bool
	run   func(context.Context, Options, *figures) error
}

var cases = []benchCase{
	{"serial", true, serialBaseline},
	{"small", false, small},
	{"large", false, large},
	{"fleet", false, fleet},
	{"iso", false, largeISO},
	{"idle", true, idle},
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
	all := &figures{out: out}
	for _, c := range cases {
		if len(options.Cases) > 0 && !slices.Contains(options.Cases, c.name) {
			continue
		}
		atOnce := 1
		if c.quiet {
			atOnce = options.Runs
		}
		if err := parallel(options.Runs, atOnce, func(int) error { return c.run(ctx, options, all) }); err != nil {
			return fmt.Errorf("case %s: %w", c.name, err)
		}
	}
	all.report()
	return nil
}
