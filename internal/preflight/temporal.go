package preflight

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/temporalconn"
)

const temporalTimeout = 10 * time.Second

func checkTemporal(ctx context.Context, taskQueue string) []Finding {
	var r Report
	options, err := temporalconn.Options()
	if err != nil {
		r.add(Temporal, Failed, "InvalidSettings", "%v; correct them", err)
		return r.Findings
	}
	if options.HostPort == "" {
		r.skip("TEMPORAL_ADDRESS, and the other TEMPORAL_* variables that the workers have", Temporal)
		return r.Findings
	}
	warnOfPlainTemporal(&r, options)
	namespace := cmp.Or(options.Namespace, client.DefaultNamespace)
	var workers int
	err = temporalconn.Call(ctx, temporalTimeout, func(ctx context.Context) (err error) {
		workers, err = countWorkers(ctx, options, taskQueue)
		return err
	})
	refusal := temporalconn.Refusal(err)
	_, namespaceMissing := errors.AsType[*serviceerror.NamespaceNotFound](err)
	switch {
	case namespaceMissing:
		r.add(Temporal, Failed, "NamespaceNotFound", "Temporal at %s has no namespace %q; create it or correct TEMPORAL_NAMESPACE", options.HostPort, namespace)
	case refusal != nil:
		r.add(Temporal, Failed, problem.Of(refusal).Reason, "cannot use the namespace %q at %s: %v", namespace, options.HostPort, refusal)
	case err != nil:
		r.add(Temporal, Failed, "TemporalUnreachable", "cannot use Temporal at %s: %v; check it and the TEMPORAL_* settings", options.HostPort, err)
	case workers == 0:
		r.add(Temporal, Warning, "NoWorker", "Temporal at %s answers, but no worker polls the task queue %q; install Poolforge or check its workers",
			options.HostPort, taskQueue)
	default:
		r.add(Temporal, Passed, "", "workers poll the task queue %q in the namespace %q at %s", taskQueue, namespace, options.HostPort)
	}
	return r.Findings
}

func countWorkers(ctx context.Context, options client.Options, taskQueue string) (int, error) {
	options.Logger = log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	connection, err := client.DialContext(ctx, options)
	if err != nil {
		return 0, err
	}
	defer connection.Close()
	queue, err := connection.DescribeTaskQueue(ctx, taskQueue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	return len(queue.GetPollers()), err
}
