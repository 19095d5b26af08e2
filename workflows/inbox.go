package workflows

import (
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// inbox holds the signals to PoolWorkflow.
type inbox struct {
	changed, refresh workflow.ReceiveChannel
}

func newInbox(ctx workflow.Context) inbox {
	return inbox{
		changed: workflow.GetSignalChannel(ctx, SignalPoolChanged),
		refresh: workflow.GetSignalChannel(ctx, SignalRefreshISO),
	}
}

func (i inbox) hasSignals() bool { return i.changed.Len() > 0 || i.refresh.Len() > 0 }

// receive takes all the signals that have come, because one plan answers them all. What they ask for stays in memory
// until a plan has dealt with it.
func (i inbox) receive(ctx workflow.Context, memory *PoolInput) {
	for _, changes := range receiveAll[activities.Changes](i.changed) {
		memory.Changes = memory.Changes.With(&changes)
	}
	if drainSignals(i.refresh) {
		memory.RefreshSignal = workflow.Now(ctx).UTC().Format(time.RFC3339Nano)
	}
}

// continueWith ends the run, and hands the signals that it has not answered to the next.
func (i inbox) continueWith(ctx workflow.Context, memory PoolInput) error {
	i.receive(ctx, &memory)
	return workflow.NewContinueAsNewError(ctx, PoolWorkflow, memory)
}

// receiveAll empties a signal channel, and returns the payloads that are of the type. Anyone can send a signal, so
// another payload, or none, is no error.
func receiveAll[T any](signals workflow.ReceiveChannel) []T {
	var received []T
	for signals.Len() > 0 {
		var raw converter.RawValue
		var payload T
		signals.ReceiveAsync(&raw)
		if raw.Payload() != nil && converter.GetDefaultDataConverter().FromPayload(raw.Payload(), &payload) == nil {
			received = append(received, payload)
		}
	}
	return received
}
