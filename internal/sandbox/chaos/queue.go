package chaos

import (
	"context"
	"time"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

const (
	usualTask = 300 * time.Millisecond
	// callPatience is how long a fault waits for the call that it has provoked.
	callPatience = 8 * time.Second
)

var usualDelays = vcenter.Delays{Create: usualTask, PowerOn: usualTask, PowerOff: usualTask, Destroy: usualTask}

func (r *run) queueCreate(ctx context.Context) error {
	delays := usualDelays
	delays.Create = r.lag()
	if err := r.queue(ctx, "CreateVM_Task", delays); err != nil {
		return err
	}
	// The VM is no longer wanted by the time that it appears.
	return r.scale(ctx, r.replicas-1)
}

func (r *run) queuePowerOff(ctx context.Context) error {
	delays := usualDelays
	delays.PowerOff = r.lag()
	if err := r.queue(ctx, "PowerOffVM_Task", delays); err != nil {
		return err
	}
	// New Machines look for a host while this one is still up.
	return r.scale(ctx, maxReplicas)
}

func (r *run) queueDestroy(ctx context.Context) error {
	delays := usualDelays
	delays.Destroy = r.lag()
	return r.queue(ctx, "Destroy_Task", delays)
}

// queue returns once a call of that method has started a slow task, which then waits through the next faults.
// It has a Machine replaced, since that takes a create, a power-off and a destroy.
func (r *run) queue(ctx context.Context, method string, delays vcenter.Delays) error {
	if r.replicas == 0 {
		if err := r.scale(ctx, 1); err != nil {
			return err
		}
	}
	r.VCenter.SetDelays(delays)
	defer r.VCenter.SetDelays(usualDelays)
	earlier := r.VCenter.Calls()
	if err := r.replaceNode(ctx); err != nil {
		return err
	}
	return sandbox.Eventually(ctx, callPatience, func() error {
		if r.VCenter.Calls().Since(earlier).Total("soap "+method) == 0 {
			return errNoTarget
		}
		// A call is counted just before its task reads the delays.
		time.Sleep(usualTask)
		return nil
	})
}

// replaceNode deletes a Machine that has a host. Without one, the scaling that is under way has to bring the call.
func (r *run) replaceNode(ctx context.Context) error {
	for _, machine := range r.Machines() {
		if machine.Spec.ProviderID != "" && !machine.Deleting() {
			return r.deleteMachine(ctx, machine.Name)
		}
	}
	return nil
}
