package vsphere

import (
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
)

// Config shows the external tests what the create call would send.
func (b *CreateSpec) Config() *types.VirtualMachineConfigSpec { return b.config }

// Driver is a pool's platform on a session that a test holds already.
func (s *Session) Driver(pool *hub.Pool) platform.Platform { return newPoolDriver(s, pool) }
