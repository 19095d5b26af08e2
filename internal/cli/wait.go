package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const pollInterval = 500 * time.Millisecond

// patience is the flags --wait and --timeout.
type patience struct {
	wait    bool
	timeout time.Duration
}

func (p *patience) bind(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&p.wait, "wait", true, "Wait until it is done")
	cmd.Flags().DurationVar(&p.timeout, "timeout", 15*time.Minute, "How long to wait; 0 means for ever")
}

// until polls look, which returns what it still waits for, or nothing. It outlasts an API server's restart.
func (p *patience) until(ctx context.Context, look func() (pending string, err error)) error {
	var expired <-chan time.Time
	if p.timeout != 0 {
		expired = time.After(p.timeout)
	}
	for {
		pending, err := look()
		if passing(err) {
			pending = err.Error()
		} else if err != nil || pending == "" {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.New("interrupted; the request stands")
		case <-expired:
			return exitf(exitTimeout, "not done after %s (%s); the request stands", p.timeout, pending)
		case <-time.After(pollInterval):
		}
	}
}

// passing reports whether the API server failed in a way that is worth another try.
func passing(err error) bool {
	exit, ok := errors.AsType[exitError](err)
	return ok && exit.code == exitHub && !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err)
}
