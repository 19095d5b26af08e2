package bench

import (
	"fmt"
	"io"
	"slices"
	"sync"
)

// figures collects the runs' measurements.
type figures struct {
	out io.Writer

	mu     sync.Mutex
	order  []string
	values map[string][]float64
}

func (f *figures) say(format string, args ...any) { _, _ = fmt.Fprintf(f.out, format+"\n", args...) }

func (f *figures) add(name string, value float64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.values == nil {
		f.values = map[string][]float64{}
	}
	if f.values[name] == nil {
		f.order = append(f.order, name)
	}
	f.values[name] = append(f.values[name], value)
	f.say("%10.2f  %s", value, name)
}

func (f *figures) median(name string) float64 {
	sorted := slices.Sorted(slices.Values(f.values[name]))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (f *figures) report(targets []target) {
	f.say("\n| Figure | Median | Least | Most |\n|---|---|---|---|")
	for _, name := range f.order {
		f.say("| %s | %.2f | %.2f | %.2f |", name, f.median(name), slices.Min(f.values[name]), slices.Max(f.values[name]))
	}
	f.say("\n| Target | At most | Measured | |\n|---|---|---|---|")
	for _, t := range targets {
		if f.values[t.figure] == nil || (t.per != "" && f.values[t.per] == nil) {
			continue
		}
		name, value, verdict := t.figure, f.median(t.figure), "met"
		if t.per != "" {
			name, value = name+" ÷ "+t.per, value/f.median(t.per)
		}
		if value > t.atMost {
			verdict = "MISSED"
		}
		f.say("| %s | %.3g | %.3g | %s |", name, t.atMost, value, verdict)
	}
}
