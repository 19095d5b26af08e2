// Compat compares the working tree with the released commit, and fails if something that users rely on has broken.
//
// With no arguments it makes every comparison. Arguments choose some: api, crds, chart, flags and metrics.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/released"
)

// comparison finds the breaks in one interface. Each is a line that names what broke, and how.
type comparison struct {
	name   string
	breaks func(ctx context.Context, before, after released.Tree) ([]string, error)
}

var comparisons = []comparison{
	{"api", apiBreaks},
	{"crds", crdBreaks},
	{"chart", chartBreaks},
	{"flags", flagBreaks},
	{"metrics", metricBreaks},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compat:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, names []string) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	after, err := workingTree()
	if err != nil {
		return err
	}
	before, err := released.Build(ctx, after.Dir)
	if err != nil {
		return err
	}
	compatible := true
	for _, c := range chosen {
		found, err := c.breaks(ctx, before, after)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		found = withoutAccepted(found, acceptedFile)
		report(c.name, found)
		if len(found) > 0 {
			compatible = false
		}
	}
	if !compatible {
		return errors.New("the working tree breaks with the release; if a finding above harms no user, add it to hack/compat/accepted.txt")
	}
	return nil
}

func choose(names []string) ([]comparison, error) {
	if len(names) == 0 {
		return comparisons, nil
	}
	var chosen []comparison
	for _, name := range names {
		index := slices.IndexFunc(comparisons, func(c comparison) bool { return c.name == name })
		if index < 0 {
			return nil, fmt.Errorf("there is no comparison %q; choose from api, crds, chart, flags and metrics", name)
		}
		chosen = append(chosen, comparisons[index])
	}
	return chosen, nil
}

func workingTree() (released.Tree, error) {
	root, err := sandbox.Root()
	if err != nil {
		return released.Tree{}, err
	}
	binary, err := sandbox.Binary()
	return released.Tree{Dir: root, Binary: binary}, err
}

func report(name string, found []string) {
	if len(found) == 0 {
		fmt.Printf("%s: compatible\n", name)
		return
	}
	fmt.Printf("%s: broken\n", name)
	for _, line := range found {
		fmt.Printf("  %s\n", line)
	}
}
