package main

import (
	"bytes"
	"context"
	"encoding/json"
	"path/filepath"

	"github.com/poolforge/poolforge/internal/sandbox/released"
)

// values is one level of a chart's values.yaml.
type values map[string]json.RawMessage

// chart is what a user of the Helm chart may set, and what applies otherwise.
type chart struct {
	schema   schema
	defaults values
}

func chartBreaks(_ context.Context, before, after released.Tree) ([]string, error) {
	oldChart, err := readChart(before.ChartDir())
	if err != nil {
		return nil, err
	}
	newChart, err := readChart(after.ChartDir())
	if err != nil {
		return nil, err
	}
	c := schemaComparison{oldDefinitions: oldChart.schema.Definitions, newDefinitions: newChart.schema.Definitions}
	c.compare("values", oldChart.schema, newChart.schema)
	compareDefaults(&c.found, "values", oldChart.defaults, newChart.defaults)
	return c.found.sorted(), nil
}

func readChart(dir string) (chart, error) {
	valuesSchema, err := readYAML[schema](filepath.Join(dir, "values.schema.json"))
	if err != nil {
		return chart{}, err
	}
	defaults, err := readYAML[values](filepath.Join(dir, "values.yaml"))
	return chart{schema: valuesSchema, defaults: defaults}, err
}

func compareDefaults(found *findings, parent string, before, after values) {
	for key, oldValue := range before {
		path := parent + "." + key
		newValue, exists := after[key]
		oldLevel, wasLevel := asLevel(oldValue)
		newLevel, isLevel := asLevel(newValue)
		switch {
		case !exists:
			found.add(path, "lost its default")
		case wasLevel && isLevel:
			compareDefaults(found, path, oldLevel, newLevel)
		case !bytes.Equal(oldValue, newValue):
			found.add(path, "the default changed from %s to %s", oldValue, newValue)
		}
	}
}

// asLevel reports whether a value has keys of its own, and returns them.
func asLevel(value json.RawMessage) (values, bool) {
	var level values
	err := json.Unmarshal(value, &level)
	return level, err == nil && len(level) > 0
}
