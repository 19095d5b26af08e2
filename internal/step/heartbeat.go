package step

import (
	"context"
	"sync/atomic"
)

// Heartbeat is what a running step reports. The next attempt of the step starts with the last one sent.
type Heartbeat struct {
	// Receipt identifies a create call that the platform is working on. Its JSON name is in recorded heartbeats.
	Receipt string `json:"task,omitempty"`
	// Progress is for people.
	Progress string `json:"progress,omitempty"`
}

type heartbeatKey struct{}

// WithHeartbeat returns the context of an attempt that starts from an earlier attempt's heartbeat.
func WithHeartbeat(ctx context.Context, earlier Heartbeat) context.Context {
	var latest atomic.Pointer[Heartbeat]
	latest.Store(&earlier)
	return context.WithValue(ctx, heartbeatKey{}, &latest)
}

// LatestHeartbeat returns what the step last reported. The context must come from WithHeartbeat.
func LatestHeartbeat(ctx context.Context) Heartbeat { return *heartbeatOf(ctx).Load() }

// SetHeartbeat replaces what the step's next heartbeats carry.
func SetHeartbeat(ctx context.Context, heartbeat Heartbeat) { heartbeatOf(ctx).Store(&heartbeat) }

func heartbeatOf(ctx context.Context) *atomic.Pointer[Heartbeat] {
	return ctx.Value(heartbeatKey{}).(*atomic.Pointer[Heartbeat])
}
