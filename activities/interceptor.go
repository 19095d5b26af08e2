package activities

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/step"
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

func (i *activityInterceptor) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	ctx = withLogger(ctx, in)
	ctx = step.WithHeartbeat(ctx, earlierHeartbeat(ctx))
	result, err := i.execute(ctx, in)
	if err == nil {
		return result, nil
	}
	failure := problem.Of(err)
	log.FromContext(ctx).Info("Step failed", "reason", failure.Reason, "error", failure.Message, "attempt", activity.GetInfo(ctx).Attempt)
	options := temporal.ApplicationErrorOptions{NonRetryable: step.IsFinal(err)}
	if failure.NeedsPerson {
		options.NextRetryDelay = personDelay
	}
	// Only the vetted message enters history, not the chain of causes.
	return nil, temporal.NewApplicationErrorWithOptions(failure.Message, failure.Reason, options)
}

// withLogger gives the activity a logger that names its workflow, its pool and its VM.
func withLogger(ctx context.Context, in *interceptor.ExecuteActivityInput) context.Context {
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
	return log.IntoContext(ctx, logger)
}

// earlierHeartbeat returns the last heartbeat of the attempt before this one, if it sent any.
func earlierHeartbeat(ctx context.Context) step.Heartbeat {
	var earlier step.Heartbeat
	if !activity.HasHeartbeatDetails(ctx) {
		return earlier
	}
	if err := activity.GetHeartbeatDetails(ctx, &earlier); err != nil {
		log.FromContext(ctx).Info("Ignoring an unreadable heartbeat", "error", err.Error())
	}
	return earlier
}

// execute runs the activity and sends its heartbeats. A heartbeat that fails cancels any step but an ISO transfer:
// the others are short, or their retry rejoins the call on the platform.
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

// sendHeartbeats reports at every interval until ctx ends. A shorter activity sends nothing.
func sendHeartbeats(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, HeartbeatInterval, false, func(ctx context.Context) (bool, error) {
		activity.RecordHeartbeat(ctx, step.LatestHeartbeat(ctx))
		return false, nil
	})
}
