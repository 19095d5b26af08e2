package workflows

import (
	"cmp"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/api/v1alpha1"
)

const (
	// longestWait limits a wait that has no deadline of its own. Giving up loses nothing, because the pool starts the
	// child again when there is work.
	longestWait = 30 * time.Minute
	// failureBackoff is the first wait after a failure that lasts.
	failureBackoff = 10 * time.Second
	// recheckBackoff is the first wait after a step that had to wait although the pool saw work for it.
	recheckBackoff = 2 * time.Second
)

// Changes since the first release. Each is asked about only where it makes a difference, because that costs a write.
const (
	changeBacksOff = "child-backs-off"
	changeFails    = "child-fails"
)

// vmRun is what the three workflows of a VM share: how they wait, and how they end.
type vmRun struct {
	vm      activities.VMRef
	signals workflow.ReceiveChannel
	// due says that the pool has seen work for this workflow. rechecks counts the waits since it last said so.
	due      bool
	rechecks int
	// fault is why the pool has given the VM up, if it has for one.
	fault v1alpha1.Finding
}

func newVMRun(ctx workflow.Context, in VMInput) *vmRun {
	return &vmRun{vm: in.VM, due: in.Due, signals: workflow.GetSignalChannel(ctx, SignalLookAgain)}
}

// step runs one of the VM's steps. After a failure that lasts, it waits for a change or a back-off and tries again.
func (r *vmRun) step(ctx workflow.Context, activity any) (activities.Outcome, error) {
	giveUp := workflow.Now(ctx).Add(longestWait)
	for retries := 0; ; retries++ {
		outcome, err := runStep(ctx, activity, r.vm)
		reason, lasts := activities.LastingFailure(err)
		if !lasts || !workflow.Now(ctx).Before(giveUp) || !isLive(ctx, changeBacksOff) {
			return outcome, err
		}
		pause := backoff(failureBackoff, retries)
		summary := fmt.Sprintf("%s: wait for a change to the pool or its Secret, or for a back-off of %v", reason, pause)
		if _, err := r.awaitSignal(ctx, pause, summary); err != nil {
			return outcome, err
		}
	}
}

// await waits until a step that had to wait is worth repeating, and reports false if the deadline comes first.
// The pool says only once that there is work. If the step could not see that work yet, the wait ends by itself.
func (r *vmRun) await(ctx workflow.Context, deadline time.Time, summary string) (bool, error) {
	timeLeft := deadline.Sub(workflow.Now(ctx))
	pause := backoff(recheckBackoff, r.rechecks)
	if !r.due || pause >= timeLeft || !isLive(ctx, changeBacksOff) {
		return r.awaitSignal(ctx, timeLeft, summary)
	}
	r.rechecks++
	_, err := r.awaitSignal(ctx, pause, summary)
	return err == nil, err
}

// awaitSignal reports whether SignalLookAgain has come within the time. The summary describes the wait in the Web UI.
func (r *vmRun) awaitSignal(ctx workflow.Context, timeout time.Duration, summary string) (bool, error) {
	signalled := func() bool { return r.signals.Len() > 0 }
	if timeout > 0 {
		if err := awaitAtMost(ctx, timeout, eventSummaryOf(summary), signalled); err != nil {
			return false, err
		}
	}
	if !signalled() {
		return false, nil
	}
	r.receive()
	r.due = true
	r.rechecks = 0
	return true, nil
}

func (r *vmRun) receive() {
	for _, fault := range receiveAll[v1alpha1.Finding](r.signals) {
		r.fault = cmp.Or(fault, r.fault)
	}
}

// end makes the workflow's status tell the truth: work that was stopped because of a fault has failed, and work that
// was no longer needed has not.
func (r *vmRun) end(ctx workflow.Context, outcome activities.Outcome, err error) (activities.Outcome, error) {
	r.receive()
	if err != nil || outcome.Result == activities.Done || r.fault.Reason == "" || !isLive(ctx, changeFails) {
		return outcome, err
	}
	return outcome, failure(r.fault)
}

// overdue is the outcome of a wait that has reached its deadline. It makes the workflow end as failed.
func (r *vmRun) overdue(outcome activities.Outcome, reason string) activities.Outcome {
	r.fault = cmp.Or(r.fault, v1alpha1.Finding{Reason: reason, Message: outcome.Note})
	return outcome
}

func failure(fault v1alpha1.Finding) error {
	return temporal.NewNonRetryableApplicationError(fault.Message, fault.Reason, nil)
}
