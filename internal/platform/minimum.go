package platform

import "github.com/poolforge/poolforge/internal/problem"

// These are assisted-service's minimum for a worker, below which an Agent never validates.
const (
	MinimumCPUs      = 2
	MinimumMemoryMiB = 8192
	// MinimumDiskGiB is just over 100 GB.
	MinimumDiskGiB = 94
)

// ReasonBelowMinimum says that the installer would refuse the pool's hosts.
const ReasonBelowMinimum = "BelowMinimum"

// CheckMinimum judges a field of spec.template.
func CheckMinimum(field string, value, minimum int32) error {
	if value >= minimum {
		return nil
	}
	return problem.Config(ReasonBelowMinimum, "spec.template.%s: the installer refuses a host with %d; raise it to at least %d", field, value, minimum)
}
