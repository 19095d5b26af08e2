package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

// DestroyVM proves once more that the VM is ours and unused, powers it off, detaches foreign disks and destroys it.
func (a *Activities) DestroyVM(ctx context.Context, ref VMRef) (Outcome, error) {
	return a.step(ctx, ref, v1alpha1.ConditionReleasing, func(j *job) (_ Outcome, failure error) {
		defer func() {
			if isDead(failure) {
				failure = errors.Join(failure, j.freeMachine(ctx))
			}
		}()
		if err := j.load(ctx); err != nil {
			return Outcome{}, err
		}
		if j.leftInPlace() {
			return done("the VM is left as it is")
		}
		leave, err := j.enter(ctx, a.Hub.Live)
		var vm *vsphere.VM
		if err == nil {
			defer leave()
			if err = j.mayDestroy(j.va); err == nil {
				vm, err = j.settle(ctx)
			}
		}
		// Where no create call was ever sent, vCenter is asked only if it can be.
		if _, stopped := errors.AsType[halt](err); stopped || (err != nil && observe.Stage(j.Pool, j.va) != plan.Pending) {
			return Outcome{}, err
		}
		note := "there is no VM"
		if vm != nil {
			note, err = j.destroy(ctx, vm)
		} else {
			_, err = j.prove(ctx)
		}
		if err != nil {
			return Outcome{}, err
		}
		looked := j.va.Status.Record
		return Outcome{Done, note}, j.write(ctx, func(va *vmResource) error {
			if now := va.Status.Record; vm == nil && (now.ID != looked.ID || !now.CreatingSince.Equal(looked.CreatingSince)) {
				return problem.Transient("CreateUnsettled", "the VM is being created after all")
			}
			if err := j.mayDestroy(va); vm == nil && err != nil {
				return err
			}
			status.OfVM(va).True(v1alpha1.ConditionReleasing, observe.ReasonDestroyed, note)
			return nil
		})
	})
}

func (j *job) mayDestroy(va *vmResource) error {
	if j.NoDeletions {
		return kept("--disable-deletions is set")
	}
	return j.givenUp(va)
}

// commit records that the VM is being destroyed, and sorts its disks.
func (j *job) commit(ctx context.Context, vm *vsphere.VM) (teardown *vsphere.Teardown, err error) {
	var held error
	err = j.write(ctx, func(va *vmResource) error {
		j.recordVM(va, vm)
		record := &va.Status.Record
		if teardown, held = vm.PlanTeardown(record.Disks); record.Restored {
			held = kept("it was adopted by its notes alone")
			// It was given up in the belief that it had no VM, so the pool must judge it afresh.
			if va.Status.VM.Phase == v1alpha1.PhaseReleased {
				status.SetState(va, plan.Initial)
			}
		}
		if held != nil {
			return nil
		}
		// Recorded first: after the detach, a retry could not tell any more.
		record.KeepDirectory = record.KeepDirectory || teardown.KeepDirectory
		teardown.KeepDirectory = record.KeepDirectory
		if status.OfVM(va).Failure(v1alpha1.ConditionReleasing).Reason == "" {
			status.OfVM(va).Unknown(v1alpha1.ConditionReleasing, observe.ReasonDestroying, "destroying the VM")
		}
		return j.mayDestroy(va)
	})
	return teardown, errors.Join(err, held)
}

func (j *job) destroy(ctx context.Context, vm *vsphere.VM) (string, error) {
	teardown, err := j.commit(ctx, vm)
	if err != nil {
		return "", err
	}
	if _, err := j.prove(ctx); err != nil {
		return "", err
	}
	note := "destroyed the VM " + vm.Name
	if !vm.Stopped() {
		if vm, err = j.stop(ctx, vm); err != nil || vm == nil {
			return note, err
		}
		// The power-off may have queued behind a volume's attach, so only the disks after it count.
		if teardown, err = j.commit(ctx, vm); err != nil {
			return "", err
		}
	}
	if len(teardown.Detached) > 0 {
		note += " after detaching " + problem.List(teardown.Detached)
	}
	if paths, why := teardown.LeftBehind(); len(paths) > 0 {
		left := fmt.Sprintf("%s stays on the datastore, because %s", strings.Join(paths, ", "), why)
		note += "; " + left
		// Said first, because nothing remembers the files once the VM is gone.
		j.Status.Events.Event(j.Pool, corev1.EventTypeWarning, "FilesLeftBehind", j.va.Name+": "+left)
	}
	return note, j.vcenter.Destroy(ctx, teardown)
}

// stop powers the VM off, proves again that nothing uses it, and returns the VM as it is then.
func (j *job) stop(ctx context.Context, vm *vsphere.VM) (*vsphere.VM, error) {
	if err := j.vcenter.PowerOff(ctx, vm); err != nil {
		return nil, err
	}
	// Meanwhile an Agent may have registered, or a dying AgentMachine may have stripped the fence.
	if _, err := j.prove(ctx); err != nil {
		if vm.PoweredOn {
			err = errors.Join(err, j.vcenter.PowerOn(ctx, vm.ID))
		}
		return nil, err
	}
	return j.vcenter.Get(ctx, vm.ID)
}

// isDead reports whether a release is held by a VM that will not come back to its Machine's provider either.
func isDead(failure error) bool {
	reasons := []string{vsphere.ReasonInaccessible, vsphere.ReasonHostDisconnected, vsphere.ReasonOrphaned, vsphere.ReasonSuspended, vsphere.ReasonQuestion}
	return failure != nil && slices.Contains(reasons, problem.Of(failure).Reason)
}

// freeMachine deletes the Agent of a held VM if a Machine that has let go waits for its reclaim.
func (j *job) freeMachine(ctx context.Context) error {
	usage, err := j.Hub.LiveUsage(ctx, j.Host(j.va))
	if err != nil || !usage.LetGo {
		return err
	}
	return j.deleteAgent(ctx)
}
