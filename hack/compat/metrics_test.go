package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/sandbox"
)

const sampleScrape = `# TYPE agent_forge_pool_vms gauge
agent_forge_pool_vms{pool="workers",phase="Bound"} 1
agent_forge_pool_vms{pool="workers",phase="Available"} 0
# TYPE go_threads gauge
go_threads 9
`

func TestMetrics(t *testing.T) {
	const vms = "agent_forge_pool_vms: "
	for _, e := range []edit{
		{"another pool", "workers", "storage", nil},
		{"added label", "{", `{kind="vsphere",`, nil},
		{"a library's metric", "go_threads", "go_fibers", nil},
		{"renamed metric", "pool_vms", "pool_machines", []string{vms + "removed"}},
		{"changed type", "vms gauge", "vms counter", []string{vms + "the type changed from GAUGE to COUNTER"}},
		{"renamed label", "pool=", "name=", []string{vms + "lost the label pool"}},
		{"renamed value of a fixed label", "Bound", "Used", []string{vms + "lost the label phase=Bound"}},
	} {
		t.Run(e.name, func(t *testing.T) {
			found, err := compareScrapes(sampleScrape, sandbox.Metrics(e.apply(t, sampleScrape)))
			require.NoError(t, err)
			require.Equal(t, e.want, found)
		})
	}
}
