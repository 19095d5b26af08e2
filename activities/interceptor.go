package activities

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/internal/problem"
)

const (
	// HeartbeatInterval is how often a running activity reports. A shorter activity sends no heartbeat at all.
	HeartbeatInterval = 5 * time.Second
	// personDelay spaces the retries of a step that waits for a person.
	personDelay = 20 * time.Second
)

// Interceptor gives every activity a heartbeat, a logger, and errors that say whether to retry.
func Interceptor() interceptor.WorkerInterceptor { return &workerInterceptor{} }

// InterceptorWithLeases is Interceptor, and also lets an ISO transfer outlast an outage of Temporal.
// It keeps a Lease in the namespace for each transfer under way.
func InterceptorWithLeases(leases client.Client, namespace string) interceptor.WorkerInterceptor {
	return &workerInterceptor{leases: leases, leaseNamespace: namespace}
}

type workerInterceptor struct {
	interceptor.WorkerInterceptorBase
	// leases may be nil.
	leases         client.Client
	leaseNamespace string
}

func (w *workerInterceptor) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &activityInterceptor{interceptor.ActivityInboundInterceptorBase{Next: next}, w}
}

type activityInterceptor struct {
	interceptor.ActivityInboundInterceptorBase
	worker *workerInterceptor
}

// pulse is what a heartbeat carries.
type pulse struct {
	// Task is the vCenter task to rejoin after a crash.
	Task string `json:"task,omitempty"`
	// Progress is for people.
	Progress string `json:"progress,omitempty"`
}

type pulseKey struct{}

func currentPulse(ctx context.Context) *atomic.Pointer[pulse] {
	return ctx.Value(pulseKey{}).(*atomic.Pointer[pulse])
}

// final marks an error that the pool, not a retry, must deal with.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

func (i *activityInterceptor) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	info := activity.GetInfo(ctx)
	logger := log.Log.WithValues("workflowID", info.WorkflowExecution.ID, "step", info.ActivityType.Name)
	switch input := in.Args[0].(type) {
	case VMRef:
		logger = logger.WithValues("pool", input.Pool.String(), "vm", input.Name)
	case PoolRef:
		logger = logger.WithValues("pool", input.String())
	case PlanInput:
		logger = logger.WithValues("pool", input.Pool.String())
	case Predecessors:
		logger = logger.WithValues("pool", input.Pool.String())
	case ISOCheck:
		logger = logger.WithValues("pool", input.Pool.String())
	}
	var earlier pulse
	if activity.HasHeartbeatDetails(ctx) {
		if err := activity.GetHeartbeatDetails(ctx, &earlier); err != nil {
			logger.Info("Ignoring an unreadable heartbeat", "error", err.Error())
		}
	}
	var beat atomic.Pointer[pulse]
	beat.Store(&earlier)
	ctx = context.WithValue(log.IntoContext(ctx, logger), pulseKey{}, &beat)

	result, err := i.execute(ctx, in)
	if err == nil {
		return result, nil
	}
	p := problem.Of(err)
	logger.Info("Step failed", "reason", p.Reason, "error", p.Message, "attempt", info.Attempt)
	var options temporal.ApplicationErrorOptions
	if _, options.NonRetryable = errors.AsType[final](err); p.NeedsPerson {
		options.NextRetryDelay = personDelay
	}
	// Only the vetted message enters history, not the chain of causes.
	return nil, temporal.NewApplicationErrorWithOptions(p.Message, p.Reason, options)
}

// execute runs the activity and sends its heartbeats. A heartbeat that fails cancels any step but an ISO transfer:
// the others are short, or their retry rejoins the task in vCenter.
func (i *activityInterceptor) execute(ctx context.Context, in *interceptor.ExecuteActivityInput) (result any, err error) {
	check, isTransfer := in.Args[0].(ISOCheck)
	if isTransfer && i.worker.leases != nil {
		guard := newTransferGuard(i.worker.leases, i.worker.leaseNamespace, check.Pool)
		err = guard.run(ctx, func(ctx context.Context) (err error) {
			result, err = i.Next.ExecuteActivity(ctx, in)
			return err
		})
		return result, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go sendHeartbeats(ctx)
	return i.Next.ExecuteActivity(ctx, in)
}

func sendHeartbeats(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(HeartbeatInterval):
			activity.RecordHeartbeat(ctx, currentPulse(ctx).Load())
		}
	}
}
