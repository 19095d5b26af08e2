package vm

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
)

// restart undoes a release's power-off that has hit a VM in use.
func (j *job) restart(ctx context.Context, vm *platform.VM) error {
	if err := vm.PowerOn(ctx); err != nil {
		return err
	}
	j.Status.Events.Event(j.Pool.Object, corev1.EventTypeWarning, "VMRestarted",
		j.member.Name+": a Machine took the VM while its power-off was queued, so it was powered on again")
	return j.write(ctx, func(member *hub.Member) error {
		member.Status.Progress.PowerOffSentAt = nil
		setTrouble(member, nil)
		return nil
	})
}
