package plan

import (
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// A refused ejection is repeated after firstEjectDelay, and then after twice as long each time, up to lastEjectDelay.
const (
	firstEjectDelay = 30 * time.Second
	lastEjectDelay  = 30 * time.Minute
)

// EjectDelay is the wait after that many refused ejections in a row.
func EjectDelay(failures int32) time.Duration {
	return doubled(firstEjectDelay, failures-1, lastEjectDelay)
}

// UpkeepDelay is the wait between two surveys, after that many in a row have left the same upkeep undone.
func UpkeepDelay(repeats int) time.Duration {
	return doubled(5*time.Second, int32(repeats), 5*time.Minute)
}

// EjectDue reports whether the discovery ISO is to be taken out of the VM now.
func EjectDue(policy Policy, vm *VM, now time.Time) bool {
	wanted := policy.EjectISO || vm.EjectBegun
	if !wanted || policy.Frozen() || vm.ISOEjected || now.Before(vm.EjectRetryAt) {
		return false
	}
	installed := vm.Agent != nil && vm.Agent.Installed && !vm.Agent.Elsewhere
	staying := vm.Phase == v1alpha1.PhaseBound && vm.Machine != nil && !vm.Machine.Deleting && vm.Machine.Unread.Reason == ""
	return installed && staying && vm.Trouble.Reason == ""
}
