package temporalproxy

import (
	"slices"
	"strings"

	"google.golang.org/grpc/metadata"
)

const (
	workflowService = "/temporal.api.workflowservice.v1.WorkflowService/"
	healthCheck     = "/grpc.health.v1.Health/Check"
	// namespaceHeader is where an SDK repeats a request's namespace, so that a proxy need not decode the request.
	namespaceHeader = "temporal-namespace"
)

// granted are the calls of workers, workflows and activities that Temporal Cloud's Write permission covers.
// It also covers schedules, batches and versioning, which nothing here uses.
var granted = []string{
	"DescribeNamespace", "DescribeTaskQueue", "RecordWorkerHeartbeat", "ShutdownWorker", "ResetStickyTaskQueue",

	"StartWorkflowExecution", "SignalWorkflowExecution", "SignalWithStartWorkflowExecution", "QueryWorkflow",
	"RequestCancelWorkflowExecution", "TerminateWorkflowExecution", "ResetWorkflowExecution",
	"DescribeWorkflowExecution", "GetWorkflowExecutionHistory", "ListWorkflowExecutions", "CountWorkflowExecutions",

	"PollWorkflowTaskQueue", "RespondWorkflowTaskCompleted", "RespondWorkflowTaskFailed", "RespondQueryTaskCompleted",
	"PollActivityTaskQueue", "RecordActivityTaskHeartbeat",
	"RespondActivityTaskCompleted", "RespondActivityTaskFailed", "RespondActivityTaskCanceled",
	"PollNexusTaskQueue", "RespondNexusTaskCompleted", "RespondNexusTaskFailed",
}

// allowed reports whether an API key with the Write permission on one namespace may make a call.
func allowed(namespace, fullMethod string, headers metadata.MD) bool {
	method, found := strings.CutPrefix(fullMethod, workflowService)
	if !found {
		return false
	}
	if method == "GetSystemInfo" {
		return true
	}
	return slices.Contains(granted, method) && slices.Equal(headers.Get(namespaceHeader), []string{namespace})
}
