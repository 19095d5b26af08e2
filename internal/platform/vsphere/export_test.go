package vsphere

import "github.com/vmware/govmomi/vim25/types"

// Config shows the external tests what the create call would send.
func (b *CreateSpec) Config() *types.VirtualMachineConfigSpec { return b.config }
