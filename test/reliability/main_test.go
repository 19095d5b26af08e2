// Package reliability breaks the real components, and judges the result by what vCenter and the API server hold.
package reliability

import (
	"log"
	"os"
	"testing"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/test/rig"
)

// lean spares the server the upkeep of four partitions for each of every test's task queues.
func lean(settings ...string) sandbox.TemporalOptions {
	options := sandbox.TemporalOptions{Headless: true}
	for _, setting := range append(settings, "matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1") {
		options.Args = append(options.Args, "--dynamic-config-value="+setting)
	}
	return options
}

func TestMain(m *testing.M) {
	// The servers and dozens of short-lived products inherit this, and trade memory for the scarcer CPU.
	if err := os.Setenv("GOGC", "300"); err != nil {
		log.Fatal(err)
	}
	rig.Main(m, sandbox.HubOptions{Temporal: lean()})
}
