package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const sampleCRD = `
metadata: {name: pools.example.com}
spec:
  names: {kind: Pool, shortNames: [po]}
  versions:
  - name: v1
    served: true
    schema:
      openAPIV3Schema:
        type: object
        required: [size]
        properties:
          size: {type: integer, default: 4, minimum: 1, maximum: 64}
          mode: {type: string, enum: [Delete, Retain]}
          labels: {type: object, additionalProperties: {type: string, maxLength: 63}}
          disks: {type: array, items: {type: object, properties: {path: {type: string}}}}
`

func TestCRDs(t *testing.T) {
	const file = "deploy/crds/pools.yaml"
	for _, e := range []edit{
		{"added field", "path: {type: string}", "path: {type: string}, more: {type: string, maxLength: 1}", nil},
		{"wider enum", "Retain]", "Retain, Keep]", nil},
		{"wider bounds", "minimum: 1, maximum: 64", "minimum: 0", nil},
		{"no longer required", "[size]", "[]", nil},
		{"removed CRD", "pools.example.com", "other.example.com", []string{"pools.example.com: removed"}},
		{"removed version", "served: true", "served: false", []string{"Pool/v1: is no longer served"}},
		{"removed short name", "[po]", "[]", []string{"Pool: lost the short name po"}},
		{"removed field", "path:", "file:", []string{"Pool/v1.disks[].path: removed"}},
		{"changed type", "type: integer", "type: string", []string{`Pool/v1.size: the type changed from "integer" to "string"`}},
		{"newly required", "[size]", "[size, mode]", []string{"Pool/v1.mode: is newly required"}},
		{"narrower enum", "Delete, Retain", "Delete", []string{`Pool/v1.mode: no longer takes "Retain"`}},
		{"new enum", "path: {", "path: {enum: [a], ", []string{"Pool/v1.disks[].path: is newly limited to a list of values"}},
		{"higher minimum", "minimum: 1", "minimum: 2", []string{"Pool/v1.size: minimum is narrower"}},
		{"lower maximum", "maxLength: 63", "maxLength: 62", []string{"Pool/v1.labels.*: maxLength is narrower"}},
		{"new bound", "type: array", "type: array, maxItems: 8", []string{"Pool/v1.disks: maxItems is narrower"}},
		{"changed default", "default: 4", "default: 8", []string{"Pool/v1.size: the default changed from 4 to 8"}},
		{"new pattern", "path: {", "path: {pattern: ^a, ", []string{`Pool/v1.disks[].path: has the new pattern "^a"`}},
		{"new rule", "default: 4", "default: 4, x-kubernetes-validations: [{rule: self > 2}]", []string{`Pool/v1.size: has the new rule "self > 2"`}},
	} {
		t.Run(e.name, func(t *testing.T) {
			before := files{file: sampleCRD}
			after := files{file: e.apply(t, sampleCRD)}
			found, err := crdBreaks(t.Context(), before.write(t), after.write(t))
			require.NoError(t, err)
			require.Equal(t, e.want, found)
		})
	}
}
