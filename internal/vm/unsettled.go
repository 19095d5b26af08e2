package vm

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/step"
)

// A create call is unsettled while the record has its intent and nobody knows how it ended. The waits for one are
// measured on this worker's clock from when it saw the intent, because the clock that dated the intent may be wrong.

const (
	// inTransit is how long a call that was sent at the last moment usually takes to reach the platform.
	inTransit = 2 * time.Second
	// slowAcceptance is how long a platform in trouble may sit on a call before it begins the work.
	slowAcceptance = time.Minute
	// unsettledPoll is how often a release looks whether the VM has appeared.
	unsettledPoll = 5 * time.Second
)

func sendWindow(record *v1alpha1.VMRecord) time.Duration {
	return cmp.Or(time.Duration(record.SendWindowSeconds)*time.Second, usualSendWindow)
}

// locateAfterCreates is locate for a step that would create the VM. It lets an unsettled call run its course first.
// Should that call arrive later still, the platform refuses one of the two for its name.
func (j *job) locateAfterCreates(ctx context.Context) (*platform.VM, error) {
	record := &j.member.Status.Record
	if record.CreatingSince == nil {
		return j.locate(ctx)
	}
	receipt := step.LatestHeartbeat(ctx).Receipt
	if receipt != "" {
		if err := j.platform.Await(ctx, platform.Attempt{Receipt: receipt}); err != nil {
			return nil, err
		}
	}
	vm, err := j.locate(ctx)
	if err != nil || vm != nil {
		return vm, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(sendWindow(record) + inTransit):
	}
	return j.locateAfterScope(ctx)
}

// outwaitCreate is for a step that would record that there is no VM. Nothing would look for one after that, so it
// waits as long as an unsettled call can take, or until the attempt that sent it has recorded the outcome.
func (j *job) outwaitCreate(ctx context.Context) (*platform.VM, error) {
	intent := j.member.Status.Record.CreatingSince
	giveUp := time.Now().Add(sendWindow(&j.member.Status.Record) + slowAcceptance)
	var vm *platform.VM
	err := wait.PollUntilContextCancel(ctx, unsettledPoll, true, func(ctx context.Context) (done bool, err error) {
		lastLook := time.Now().After(giveUp)
		if err := j.load(ctx); err != nil {
			return false, err
		}
		current := j.member.Status.Record.CreatingSince
		if current == nil {
			vm, err = j.locate(ctx)
			return true, err
		}
		if !current.Equal(intent) {
			return false, problem.Transient(reasonCreateUnsettled, "the VM is being created after all")
		}
		vm, err = j.locateAfterScope(ctx)
		return vm != nil || lastLook, err
	})
	return vm, err
}

// locateAfterScope is locate, after every create call has ended that is running where the member's was sent.
func (j *job) locateAfterScope(ctx context.Context) (*platform.VM, error) {
	if err := j.platform.Await(ctx, platform.Attempt{Scope: j.member.Status.Record.Folder}); err != nil {
		return nil, err
	}
	return j.locate(ctx)
}
