package chaos

import (
	"context"
	"slices"
	"time"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// targetPatience is how long a fault waits for something to aim at.
const targetPatience = 3 * time.Second

// vmFault is done to a running VM that Poolforge made, while Poolforge's own changes to that VM wait.
//
// Poolforge must power a running VM off and look at it again before a destroy. So it can always know what the fault
// did, even if its power-off is already in the queue. Once a destroy has been sent, nothing could save a new volume.
type vmFault func(*run, context.Context, vcenter.VM) error

func onVM(do vmFault) func(*run, context.Context) error {
	return onVMWhere(func(vm vcenter.VM) bool { return vm.PoweredOn }, do)
}

// onPlainVM leaves out the VMs with a snapshot, whose files the sandbox cannot move.
func onPlainVM(do vmFault) func(*run, context.Context) error {
	return onVMWhere(func(vm vcenter.VM) bool { return vm.PoweredOn && !vm.HasSnapshot }, do)
}

func onVMWhere(suits func(vcenter.VM) bool, do vmFault) func(*run, context.Context) error {
	return func(r *run, ctx context.Context) error {
		target, err := awaitTarget(ctx, r, targetPatience, r.ledger.ownVMs, suits)
		if err != nil {
			return err
		}
		vm, release, ok := r.VCenter.Reserve(target)
		if !ok {
			return errNoTarget
		}
		defer release()
		if !suits(vm) || vm.Question {
			return errNoTarget
		}
		return do(r, ctx, vm)
	}
}

// awaitTarget picks one of the listed things that suit, and waits up to the limit if there is none.
func awaitTarget[T any](ctx context.Context, r *run, limit time.Duration, list func() []T, suits func(T) bool) (target T, err error) {
	err = sandbox.Eventually(ctx, limit, func() error {
		suitable := slices.DeleteFunc(list(), func(candidate T) bool { return !suits(candidate) })
		target, err = pick(r, suitable)
		return err
	})
	return target, err
}

// reread returns a VM as it is now.
func (r *run) reread(vm vcenter.VM) vcenter.VM {
	return byInstanceUUID(r.VCenter.VMs())[vm.InstanceUUID]
}

func (r *run) powerOff(ctx context.Context, vm vcenter.VM) error { return r.VCenter.PowerOff(ctx, vm) }

func (r *run) destroyVM(ctx context.Context, vm vcenter.VM) error {
	// What Poolforge may have erased before must not be put down to this.
	if err := r.ledger.checkVolumes(); err != nil {
		return err
	}
	defer r.ledger.forgetErased(vm)
	return r.VCenter.Destroy(ctx, vm)
}
