package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"
)

// One rule paces every workflow: work is tried when something about it changes, and otherwise after a back-off that
// doubles with each try that achieved nothing.

const longestBackoff = 5 * time.Minute

// backoff is the wait after a first try and that many more.
func backoff(first time.Duration, retries int) time.Duration {
	// Nine doublings take a second past the limit, and cannot overflow.
	return min(first<<min(retries, 9), longestBackoff)
}

// wakeUp is a time at which a pool plans without a signal. Its zero value is never.
type wakeUp struct {
	at time.Time
	// why says what happens then, such as "the pause ends".
	why string
}

func (w wakeUp) orSooner(other wakeUp) wakeUp {
	if w.at.IsZero() || (!other.at.IsZero() && other.at.Before(w.at)) {
		return other
	}
	return w
}

// alarm is the one timer with which a pool waits. Its summary in the Web UI says what the pool waits for.
type alarm struct {
	wakeUp
	cancel workflow.CancelFunc
}

// sameDeadline is how far apart two plans may put one deadline, since each gives it as a delay.
const sameDeadline = time.Second

// set replaces the timer, unless that is running for the same time already.
func (a *alarm) set(ctx workflow.Context, next wakeUp, ring func()) {
	if next.why == a.why && next.at.Sub(a.at).Abs() < sameDeadline {
		return
	}
	if !a.at.IsZero() {
		a.cancel()
	}
	a.wakeUp = next
	if next.at.IsZero() {
		return
	}
	ctx, a.cancel = workflow.WithCancel(ctx)
	options := workflow.TimerOptions{Summary: eventSummaryOf("Wait for a change, or until " + next.why)}
	timer := workflow.NewTimerWithOptions(ctx, max(next.at.Sub(workflow.Now(ctx)), time.Millisecond), options)
	workflow.Go(ctx, func(ctx workflow.Context) {
		if timer.Get(ctx, nil) == nil && a.wakeUp == next {
			a.wakeUp = wakeUp{}
			ring()
		}
	})
}
