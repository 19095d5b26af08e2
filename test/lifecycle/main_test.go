package lifecycle

import (
	"runtime/debug"
	"testing"
)

func TestMain(m *testing.M) {
	// The worlds are tiny and make much garbage, so at the usual pace the collector would take a third of the time.
	debug.SetGCPercent(8000)
	debug.SetMemoryLimit(1 << 30)
	m.Run()
}
