package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const samplePackage = `package steps

import "example.com/m/internal/hub"

const Queue = "main"

type Ref struct{ Name string }

type Steps struct {
	Hub   *hub.Client
	Limit int
}

func (*Steps) Run(Ref) {}

func (*Steps) Use(*hub.Client) {}

var _ hub.Client
`

func sampleModule(steps string) files {
	return files{
		"go.mod":         "module example.com/m\n\ngo 1.26\n",
		"steps/steps.go": steps,
		"flows/flows.go": "package flows\n\nimport \"example.com/m/steps\"\n\ntype Input struct{ Ref steps.Ref }\n",
		"internal/hub/hub.go": `package hub
type Client struct{}
type Other struct{}
type Moved struct{ Name, Kind string }
type Shrunk struct{ Kind string }
`,
	}
}

func TestAPI(t *testing.T) {
	const steps = "example.com/m/steps: "
	before, err := loadAPI(t.Context(), sampleModule(samplePackage).write(t).Dir)
	require.NoError(t, err)
	for _, e := range []edit{
		{"added field", "Limit int", "Limit, More int", nil},
		{"changed internal type", "*hub.Client", "*hub.Other", nil},
		{"removed field of an internal type", "Hub   *hub.Client", "", nil},
		{"moved type", "Ref struct{ Name string }", "Ref = hub.Moved", nil},
		{"moved type that lost a field", "Ref struct{ Name string }", "Ref = hub.Shrunk", []string{steps + "Ref.Name: removed"}},
		{"removed field", "Limit int", "", []string{steps + "Steps.Limit: removed"}},
		{"field that became internal", "Limit int", "Limit hub.Other", []string{steps + "Steps.Limit: changed from int to example.com/m/internal/hub.Other"}},
		{"changed parameter", "Run(Ref)", "Run(string)", []string{steps + "(*Steps).Run: changed from func(Ref) to func(string)"}},
		{"changed constant", `"main"`, `"other"`, []string{steps + `Queue: value changed from "main" to "other"`}},
	} {
		t.Run(e.name, func(t *testing.T) {
			after, err := loadAPI(t.Context(), sampleModule(e.apply(t, samplePackage)).write(t).Dir)
			require.NoError(t, err)
			require.Equal(t, e.want, compareAPIs(before, after))
		})
	}
}

func TestOnlyPublicPackagesMustStay(t *testing.T) {
	before := sampleModule(samplePackage)
	before["public/public.go"] = "package public\n"
	before["internal/old/old.go"] = "package old\n"
	before["test/rig/rig.go"] = "package rig\n"

	found, err := apiBreaks(t.Context(), before.write(t), sampleModule(samplePackage).write(t))

	require.NoError(t, err)
	require.Equal(t, []string{"example.com/m/public: removed"}, found)
}
