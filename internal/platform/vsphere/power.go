package vsphere

import (
	"context"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/metrics"
)

// PowerOn starts a VM. One that runs already is no error. Where DRS does not move a VM off a host that is
// full or has gone into maintenance, another host is named.
func (s *Session) PowerOn(ctx context.Context, id string) error {
	err := s.powerOnAt(ctx, id, nil)
	if is[*types.InvalidState](err) || is[*types.InvalidHostState](err) || isShortage(err) {
		other, searchErr := s.otherHost(ctx, id)
		if searchErr != nil {
			err = searchErr
		} else if other != nil {
			err = s.powerOnAt(ctx, id, &other.ref)
		}
	}
	if alreadyIn(err, types.VirtualMachinePowerStatePoweredOn) {
		return nil
	}
	return s.explain("powering on", metrics.VMOperations.Count("power_on", err))
}

func isShortage(err error) bool {
	_, ok := faultOf(err).(types.BaseInsufficientResourcesFault)
	return ok
}

func (s *Session) powerOnAt(ctx context.Context, id string, host *moRef) error {
	return s.run(ctx, func() (*object.Task, error) {
		answer, err := methods.PowerOnVM_Task(ctx, s.vim, &types.PowerOnVM_Task{This: vmRef(id), Host: host})
		if err != nil {
			return nil, err
		}
		return object.NewTask(s.vim, answer.Returnval), nil
	})
}

// Stopped reports whether there is nothing for PowerOff to do.
func (vm *VM) Stopped() bool {
	return vm.orphaned() || (!vm.PoweredOn && !vm.suspended && vm.question == nil)
}

// PowerOff stops a VM that is running, suspended or halted on a question. One that is off already is no error.
func (s *Session) PowerOff(ctx context.Context, vm *VM) error {
	if vm.Stopped() {
		return nil
	}
	if err := s.dismissQuestion(ctx, vm); err != nil {
		return err
	}
	err := s.run(ctx, func() (*object.Task, error) { return s.object(vm.ID).PowerOff(ctx) })
	// Not every vCenter powers off a suspended VM. It can still be destroyed, unless a disk must be detached.
	if alreadyIn(err, types.VirtualMachinePowerStatePoweredOff) || alreadyIn(err, types.VirtualMachinePowerStateSuspended) {
		return nil
	}
	return s.explain("powering off", metrics.VMOperations.Count("power_off", err))
}
