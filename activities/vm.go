package activities

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/vm"
)

// CreateVM places and creates the VM, unless it exists, and starts it.
func (a *Activities) CreateVM(ctx context.Context, ref VMRef) (Outcome, error) {
	outcome, err := onVM(ctx, ref, a.vms().Create)
	outcome.PoweredOn = outcome.Result == Done
	return outcome, err
}

// PowerOnVM starts a VM that the first release's CreateVM has left powered off.
func (a *Activities) PowerOnVM(ctx context.Context, ref VMRef) (Outcome, error) {
	return onVM(ctx, ref, a.vms().Start)
}

// SetUpAgent gives the VM's Agent its hostname, role, labels and approval in one write.
func (a *Activities) SetUpAgent(ctx context.Context, ref VMRef) (Outcome, error) {
	return onVM(ctx, ref, a.vms().Approve)
}

// FenceAgent withdraws the Agent's approval while its Machine goes, and then puts it out of any Machine's reach.
func (a *Activities) FenceAgent(ctx context.Context, ref VMRef) (Outcome, error) {
	return onVM(ctx, ref, a.vms().Fence)
}

// DestroyVM proves once more that the VM is ours and unused, powers it off, detaches foreign disks and destroys it.
func (a *Activities) DestroyVM(ctx context.Context, ref VMRef) (Outcome, error) {
	return onVM(ctx, ref, a.vms().Destroy)
}

// RemoveRecords deletes the Agent of a destroyed VM, and then the VM's record.
func (a *Activities) RemoveRecords(ctx context.Context, ref VMRef) (Outcome, error) {
	return onVM(ctx, ref, a.vms().RemoveRecords)
}

// onVM runs a step of a VM's lifecycle, and logs what it did.
func onVM(ctx context.Context, ref VMRef, run func(context.Context, vm.Ref) (string, error)) (Outcome, error) {
	outcome, err := onPool(ctx, ref.Pool, func(ctx context.Context, key hub.PoolKey) (string, error) {
		return run(ctx, vm.Ref{Pool: key, Name: ref.Name, UID: types.UID(ref.UID)})
	})
	if err == nil {
		log.FromContext(ctx).Info(outcome.Note, "result", outcome.Result)
	}
	return outcome, err
}
