package openstack

import (
	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// DiskProblem says that the root volume is below the installer's minimum, if so.
func DiskProblem(template *v1alpha1.OpenStackTemplateSpec) error {
	return platform.CheckMinimum("diskGiB", template.DiskGiB, platform.MinimumDiskGiB)
}

// Problem says that the flavor is below the installer's minimum, if so.
func (f Flavor) Problem() error {
	if f.CPUs >= platform.MinimumCPUs && f.MemoryMiB >= platform.MinimumMemoryMiB {
		return nil
	}
	return problem.Config(platform.ReasonBelowMinimum, "spec.openstack.flavorID or flavorName: the installer refuses a host with the %d CPUs and %d MiB of "+
		"the flavor %s; choose one with at least %d and %d", f.CPUs, f.MemoryMiB, f.Name, platform.MinimumCPUs, platform.MinimumMemoryMiB)
}
