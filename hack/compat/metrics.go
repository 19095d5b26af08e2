package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/released"
)

const (
	ownPrefix = "agent_forge_"
	// queueLatency is the one metric of a library that the docs name. Others come and go with what a process has done.
	queueLatency = "temporal_activity_schedule_to_start_latency_seconds"
)

// fixedLabels have the same values in every scrape, so queries select by them.
var fixedLabels = []string{"api", "operation", "phase", "result", "state"}

func metricBreaks(ctx context.Context, before, after released.Tree) ([]string, error) {
	hub, err := sandbox.StartHub(ctx, sandbox.HubOptions{Temporal: sandbox.TemporalOptions{Headless: true}})
	if err != nil {
		return nil, err
	}
	defer hub.Close()
	oldScrape, err := scrape(ctx, hub, before.Binary, lenient)
	if err != nil {
		return nil, err
	}
	// A scrape that came too early would leave little to compare, and so would pass.
	for _, name := range []string{ownPrefix + "pool_vms", queueLatency + "_count"} {
		_, found := oldScrape.Sum(name)
		if !found {
			return nil, fmt.Errorf("the scrape of the release lacks %s", name)
		}
	}
	newScrape, err := scrape(ctx, hub, after.Binary, strict)
	if err != nil {
		return nil, err
	}
	return compareScrapes(oldScrape, newScrape)
}

func compareScrapes(before, after sandbox.Metrics) ([]string, error) {
	oldFamilies, err := parseScrape(before)
	if err != nil {
		return nil, err
	}
	newFamilies, err := parseScrape(after)
	if err != nil {
		return nil, err
	}
	var found findings
	for name, oldFamily := range oldFamilies {
		if strings.HasPrefix(name, ownPrefix) || name == queueLatency {
			compareFamily(&found, oldFamily, newFamilies[name])
		}
	}
	return found.sorted(), nil
}

func parseScrape(text sandbox.Metrics) (map[string]*dto.MetricFamily, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(strings.NewReader(string(text)))
}

func compareFamily(found *findings, before, after *dto.MetricFamily) {
	name := before.GetName()
	if after == nil {
		found.add(name, "removed")
		return
	}
	if before.GetType() != after.GetType() {
		found.add(name, "the type changed from %s to %s", before.GetType(), after.GetType())
	}
	newLabels := labelsOf(after)
	for _, label := range labelsOf(before) {
		if !slices.Contains(newLabels, label) {
			found.add(name, "lost the label %s", label)
		}
	}
}

// labelsOf lists a metric's labels: a fixed one as name=value for each of its values, and any other by its name.
func labelsOf(family *dto.MetricFamily) []string {
	var labels []string
	for _, series := range family.Metric {
		for _, pair := range series.Label {
			label := pair.GetName()
			if slices.Contains(fixedLabels, label) {
				label += "=" + pair.GetValue()
			}
			labels = append(labels, label)
		}
	}
	slices.Sort(labels)
	return slices.Compact(labels)
}
