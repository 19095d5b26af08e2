package verify

import (
	"context"
	"time"

	"github.com/poolforge/poolforge/internal/problem"
)

const (
	fastestPoll = 200 * time.Millisecond
	slowestPoll = 10 * time.Second
)

// until polls look, which returns what it still waits for, or nothing. It outlasts a fault that needs no person.
func (c *command) until(ctx context.Context, look func() (awaited string, err error)) error {
	began := time.Now()
	for {
		awaited, err := look()
		switch {
		case err == nil && awaited == "":
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && problem.Of(err).NeedsPerson:
			return err
		case err != nil:
			awaited = problem.Of(err).Message
		}
		c.awaited = awaited
		c.say("%s", awaited)
		if err := sleep(ctx, pollPause(began)); err != nil {
			return err
		}
	}
}

// pollPause grows with the wait, so that a long one is polled slowly and its end is still noticed within a tenth
// of its length.
func pollPause(began time.Time) time.Duration {
	return min(max(time.Since(began)/10, fastestPoll), slowestPoll)
}

// retry repeats work for about half a minute while it fails in a way that needs no person.
func (c *command) retry(ctx context.Context, work func(context.Context) error) error {
	const longestPause = 16 * time.Second
	for pause := 500 * time.Millisecond; ; pause *= 2 {
		err := work(ctx)
		if err == nil || problem.Of(err).NeedsPerson || pause > longestPause {
			return err
		}
		c.say("trying again after: %s", problem.Of(err).Message)
		if sleep(ctx, pause) != nil {
			return err
		}
	}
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
