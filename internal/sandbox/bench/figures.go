package bench

import (
	"fmt"
	"io"
	"slices"
	"sync"
)

// Names of the figures that a target refers to.
const (
	serial50      = "Baseline: 50 VMs one after another (s)"
	parallel50    = "Baseline: 50 VMs, 32 at once (s)"
	bare1         = "Baseline: 1 VM (s)"
	one           = "0 → 1: until powered on (s)"
	burstCalls    = "0 → 50: vCenter calls per VM"
	burstLogins   = "0 → 50: logins"
	releaseCalls  = "50 → 0: vCenter calls per VM"
	spareCalls    = "Spare: vCenter calls between the Machine's creation and its bind"
	oneInBurst    = "0 → 1 during another pool's 0 → 500 (s)"
	idleWrites    = "Idle: API writes other than iso.checkedAt"
	idleBytes     = "Idle: ISO bytes"
	idleCalls     = "Idle: vCenter calls per pool and minute"
	isoMemory     = "1 GiB ISO: extra peak memory (MiB)"
	isoDownloads  = "1 GiB ISO: downloads for 3 pools"
	fifty         = "0 → 50"
	fiveHundred   = "0 → 500"
	hundredPools  = "100 pools of 5"
	untilOn       = ": until powered on (s)"
	untilRunning  = ": until all Machines run (s)"
	productCPU    = ": Poolforge CPU (s)"
	temporalCPU   = ": Temporal CPU (s)"
	apiRequests   = ": API requests"
	peakMemory    = ": peak memory (MiB)"
	callsPerVM    = ": vCenter calls per VM"
	loginsInBurst = ": logins"
)

// target bounds a figure, or its ratio to another.
type target struct {
	figure, per string
	atMost      float64
}

func targets() []target {
	all := []target{
		{fifty + untilOn, serial50, 1.0 / 8}, {fifty + untilOn, parallel50, 1.5}, {one, bare1, 1.4},
		{burstCalls, "", 12}, {burstLogins, "", 0}, {releaseCalls, "", 8}, {spareCalls, "", 0}, {fifty + peakMemory, "", 150},
	}
	for _, scale := range []string{fiveHundred, hundredPools} {
		for _, cost := range []string{untilOn, productCPU, apiRequests} {
			all = append(all, target{scale + cost, fifty + cost, 12})
		}
		all = append(all, target{scale + peakMemory, "", 300})
	}
	return append(all, target{oneInBurst, one, 3}, target{idleWrites, "", 0}, target{idleBytes, "", 0}, target{idleCalls, "", 1},
		target{isoMemory, "", 64}, target{isoDownloads, "", 1})
}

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

func (f *figures) report() {
	f.say("\n| Figure | Median | Least | Most |\n|---|---|---|---|")
	for _, name := range f.order {
		f.say("| %s | %.2f | %.2f | %.2f |", name, f.median(name), slices.Min(f.values[name]), slices.Max(f.values[name]))
	}
	f.say("\n| Target | At most | Measured | |\n|---|---|---|---|")
	for _, t := range targets() {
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
