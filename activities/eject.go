package activities

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/status"
)

// A refused ejection is repeated after firstEjectDelay, and then after twice as long each time, up to lastEjectDelay.
const (
	firstEjectDelay = 30 * time.Second
	lastEjectDelay  = 30 * time.Minute
)

func ejectDelay(failures int32) time.Duration {
	// The shift is bounded so that it cannot overflow.
	return min(firstEjectDelay<<min(failures-1, 10), lastEjectDelay)
}

func ejectDue(pool *poolResource, m observe.Member) bool {
	va := m.Resource
	conditions := status.OfVM(va)
	retryAt := va.Status.Record.EjectRetryAt
	switch {
	case !pool.Spec.ISO.EjectAfterInstall || conditions.Get(v1alpha1.ConditionISOEjected).Status == metav1.ConditionTrue:
		return false
	case retryAt != nil && time.Now().Before(retryAt.Time):
		return false
	case m.Agent == nil || !m.Agent.Installed() || m.Machine == nil || m.Machine.Deleting():
		return false
	}
	return va.Status.VM.Phase == v1alpha1.PhaseBound && conditions.Failure(v1alpha1.ConditionVMRunning).Reason == ""
}

// eject takes the ISO out of the VM, and records the result. Only the API server's errors are returned.
func (j *job) eject(ctx context.Context, vm *vsphere.VM) error {
	failure := j.vcenter.Eject(ctx, vm, j.va.Status.Record.ISOPath)
	return j.write(ctx, func(va *vmResource) error {
		record := &va.Status.Record
		if failure == nil {
			record.EjectFailures = 0
			record.EjectRetryAt = nil
			status.OfVM(va).True(v1alpha1.ConditionISOEjected, "Ejected", "the host is installed, and the discovery ISO was ejected")
			return nil
		}
		record.EjectFailures++
		delay := ejectDelay(record.EjectFailures)
		record.EjectRetryAt = new(metav1.NewTime(time.Now().Add(delay)))
		status.OfVM(va).Fail(v1alpha1.ConditionISOEjected, fmt.Errorf("%w; it is tried again after %s", failure, delay))
		return nil
	})
}
