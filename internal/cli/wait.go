package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"
)

const pollInterval = 500 * time.Millisecond

// waitFlags are --wait and --timeout.
type waitFlags struct {
	enabled bool
	timeout time.Duration
}

func (w *waitFlags) bind(cmd *cobra.Command, timeout time.Duration) {
	cmd.Flags().BoolVar(&w.enabled, "wait", true, "Wait until it is done")
	cmd.Flags().DurationVar(&w.timeout, "timeout", timeout, "How long to wait; 0 means for ever")
}

// until polls look, which returns what it still waits for, or nothing. It outlasts an API server's restart.
// The timeout does not cut a look short, so that its message can say what the last one found.
func (w *waitFlags) until(ctx context.Context, look func() (pending string, err error)) error {
	limited := ctx
	if w.timeout != 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, w.timeout)
		defer cancel()
	}
	var pending string
	var failure error
	err := wait.PollUntilContextCancel(limited, pollInterval, true, func(context.Context) (done bool, _ error) {
		pending, failure = look()
		if isTransient(failure) {
			pending = failure.Error()
			return false, nil
		}
		return failure != nil || pending == "", nil
	})
	switch {
	case err == nil:
		return failure
	case ctx.Err() != nil:
		return errors.New("interrupted; the request stands")
	}
	return exitf(exitTimeout, "not done after %s (%s); the request stands", w.timeout, pending)
}
