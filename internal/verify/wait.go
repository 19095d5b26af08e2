package verify

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolforge/poolforge/internal/problem"
)

const (
	fastestPoll = 200 * time.Millisecond
	slowestPoll = 10 * time.Second
)

// until polls look, which returns what it still waits for, or nothing. It outlasts a fault that needs no person.
func (c *command) until(ctx context.Context, look func() (awaited string, err error)) error {
	return poll(ctx, growingPause(), func(ctx context.Context) (done bool, _ error) {
		awaited, err := look()
		switch {
		case err == nil && awaited == "":
			return true, nil
		case ctx.Err() != nil:
			return false, ctx.Err()
		case err != nil && problem.Of(err).NeedsPerson:
			return false, err
		case err != nil:
			awaited = problem.Of(err).Message
		}
		c.awaited = awaited
		c.say("%s", awaited)
		return false, nil
	})
}

// poll checks at once, even if the context has ended, and then again after each pause.
func poll(ctx context.Context, pause wait.DelayFunc, check wait.ConditionWithContextFunc) error {
	const immediate, sliding = true, true
	return pause.Until(ctx, immediate, sliding, check)
}

// growingPause grows with the wait, so that a long one is polled slowly and its end is still noticed within a tenth
// of its length.
func growingPause() wait.DelayFunc {
	began := time.Now()
	return func() time.Duration { return min(max(time.Since(began)/10, fastestPoll), slowestPoll) }
}

// retry repeats work for about half a minute while it fails in a way that needs no person.
func (c *command) retry(ctx context.Context, work func(context.Context) error) error {
	const maxAttempts = 7
	pause := wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Steps: maxAttempts}.DelayFunc()
	attempts := 0
	var failure error
	// The last failure says more than the end of the context does.
	_ = poll(ctx, pause, func(ctx context.Context) (done bool, _ error) {
		attempts++
		failure = work(ctx)
		if failure == nil || problem.Of(failure).NeedsPerson || attempts == maxAttempts {
			return true, nil
		}
		c.say("trying again after: %s", problem.Of(failure).Message)
		return false, nil
	})
	return failure
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// changeGrace is how long a change that is under way may go on after an interruption.
const changeGrace = time.Minute

// withGrace returns a context that ends some time after ctx does. A call that is cut off may take effect
// after the release has looked, so a change is given the time to end.
func withGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return graceful, func() {
		stop()
		cancel()
	}
}
