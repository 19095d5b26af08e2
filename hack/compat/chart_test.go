package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// sampleChart holds the values and, after the separator, their schema.
const sampleChart = `
worker: {replicas: 2}
---
{
  "properties": {"worker": {"type": "object", "properties": {"replicas": {"$ref": "#/definitions/count"}}}},
  "definitions": {"count": {"type": "integer", "minimum": 0}}
}`

func chartFiles(sample string) files {
	defaults, valuesSchema, _ := strings.Cut(sample, "---")
	return files{"deploy/chart/values.yaml": defaults, "deploy/chart/values.schema.json": valuesSchema}
}

func TestChart(t *testing.T) {
	const replicas = "values.worker.replicas: "
	for _, e := range []edit{
		{"added value", "replicas: 2", "replicas: 2, more: true", nil},
		{"renamed definition", "count", "number", nil},
		{"renamed value", "replicas", "pods", []string{replicas + "lost its default", replicas + "removed"}},
		{"changed default", "replicas: 2", "replicas: 3", []string{replicas + "the default changed from 2 to 3"}},
		{"narrower definition", `"minimum": 0`, `"minimum": 1`, []string{replicas + "minimum is narrower"}},
		{"closed object", `"type": "object"`, `"type": "object", "additionalProperties": false`, []string{"values.worker: no longer takes other keys"}},
	} {
		t.Run(e.name, func(t *testing.T) {
			found, err := chartBreaks(t.Context(), chartFiles(sampleChart).write(t), chartFiles(e.apply(t, sampleChart)).write(t))
			require.NoError(t, err)
			require.Equal(t, e.want, found)
		})
	}
}
