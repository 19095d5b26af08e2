package activities

import (
	"context"
	"fmt"

	"go.temporal.io/sdk/activity"

	"github.com/poolforge/poolforge/internal/temporalconn"
)

// SignalPredecessors signals those of the workflows that still run, and returns their IDs. A workflow cannot do that
// itself: a server that limits the length of IDs would fail its task.
func (a *Activities) SignalPredecessors(ctx context.Context, in Predecessors) ([]string, error) {
	var running []string
	for _, id := range in.IDs {
		err := activity.GetClient(ctx).SignalWorkflow(ctx, id, "", in.Signal, nil)
		if temporalconn.NotRunning(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("signalling %s: %w", id, err)
		}
		running = append(running, id)
	}
	return running, nil
}
