package vm

import (
	"context"
	"time"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/step"
)

// Start starts a VM that a worker of the first release has created.
func (l Lifecycle) Start(ctx context.Context, ref Ref) (string, error) {
	return l.provision(ctx, ref, (*job).locateAndStart)
}

func (j *job) locateAndStart(ctx context.Context) (string, error) {
	vm, err := j.locate(ctx)
	if err != nil {
		return "", err
	}
	if vm == nil {
		return "", step.Aborted{Cause: problem.Config(plan.ReasonVMMissing, "the VM is gone, and will be created again")}
	}
	return j.inTime(ctx, func(ctx context.Context) (string, error) { return j.start(ctx, vm) })
}

// start prepares the VM and powers it on.
func (j *job) start(ctx context.Context, vm *platform.VM) (string, error) {
	if err := vm.Prepare(ctx); err != nil {
		return "", err
	}
	if !vm.PoweredOn {
		if err := vm.PowerOn(ctx); err != nil {
			return "", j.orAnotherDomain(err)
		}
	}
	upkeepFailure := j.briefly(ctx, vm.Tag)
	// The platform's part is done, so the next VM need not wait for the API server.
	j.endTurn()
	note := "the VM " + vm.Name + " is powered on and boots the discovery ISO"
	err := j.write(ctx, func(member *hub.Member) error {
		markStarted(member, "PoweredOn", note)
		setUpkeep(member, upkeepFailure)
		return nil
	})
	if err != nil {
		return "", err
	}
	metrics.TimeToPowerOn.Observe(time.Since(j.member.CreationTimestamp.Time).Seconds())
	return note, nil
}
