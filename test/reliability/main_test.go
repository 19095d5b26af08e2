// Package reliability breaks the real components, and judges the result by what vCenter and the API server hold.
package reliability

import (
	"testing"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m, sandbox.HubOptions{Temporal: rig.LeanTemporal()}) }
