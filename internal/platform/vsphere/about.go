package vsphere

import (
	"context"
	"fmt"

	"github.com/vmware/govmomi/vim25/mo"
)

// About names vCenter's release and API version. The session must have connected.
func (s *Session) About() string {
	about := s.vim.ServiceContent.About
	return fmt.Sprintf("%s, API %s", about.FullName, about.ApiVersion)
}

// Runtime is what a VM runs on.
type Runtime struct {
	HardwareVersion string
	// Hypervisor is the release of the VM's host. It is empty if the account cannot see the host.
	Hypervisor string
}

// RuntimeOf reads what a VM runs on.
func (s *Session) RuntimeOf(ctx context.Context, id string) (Runtime, error) {
	var runtime Runtime
	vm, err := readOne[mo.VirtualMachine](ctx, s, vmRef(id), "config.version", "runtime.host")
	if err != nil {
		return runtime, s.explain("reading the VM", err)
	}
	if vm.Config != nil {
		runtime.HardwareVersion = vm.Config.Version
	}
	if vm.Runtime.Host == nil {
		return runtime, nil
	}
	host, err := readOne[mo.HostSystem](ctx, s, *vm.Runtime.Host, "summary.config.product")
	if err != nil {
		return runtime, s.explain("reading the VM's host", err)
	}
	if host.Summary.Config.Product != nil {
		runtime.Hypervisor = host.Summary.Config.Product.FullName
	}
	return runtime, nil
}
