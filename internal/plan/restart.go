package plan

import (
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
)

// longestQueuedPowerOff is how long after it was sent a power-off is still taken for ours. A later one is a person's.
const longestQueuedPowerOff = time.Hour

// RestartDue reports whether a VM that is in use was stopped by a release's power-off, which was waiting in the
// platform's queue when the VM was taken. Nothing can recall such a call, so it is undone.
func RestartDue(policy Policy, vm *VM, now time.Time) bool {
	stoppedInUse := vm.Phase == v1alpha1.PhaseBound && vm.Trouble.Reason == platform.ReasonPoweredOff
	return stoppedInUse && !policy.Frozen() && now.Before(vm.PowerOffSentAt.Add(longestQueuedPowerOff))
}
