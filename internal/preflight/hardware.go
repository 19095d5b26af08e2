package preflight

import (
	"errors"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/problem"
)

// These are assisted-service's minimum for a worker, below which an Agent never validates.
const (
	minimumCPUs      = 2
	minimumMemoryMiB = 8192
	// minimumDiskGiB is just over 100 GB.
	minimumDiskGiB = 94
)

func hardwareProblem(template *v1alpha1.TemplateSpec) error {
	return errors.Join(
		checkMinimum("numCPUs", template.NumCPUs, minimumCPUs),
		checkMinimum("memoryMiB", template.MemoryMiB, minimumMemoryMiB),
		checkMinimum("diskGiB", template.DiskGiB, minimumDiskGiB),
	)
}

func checkMinimum(field string, value, minimum int32) error {
	if value >= minimum {
		return nil
	}
	return problem.Config("BelowMinimum", "spec.template.%s: the installer refuses a host with %d; raise it to at least %d", field, value, minimum)
}
