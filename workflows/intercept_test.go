package workflows

import (
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

type outbound = interceptor.WorkflowOutboundInterceptor

// wrapper puts something between a workflow and Temporal.
type wrapper func(next outbound) outbound

// intercept fills env.notes, and installs further wrappers.
func (env *environment) intercept(further ...wrapper) {
	var interceptors []interceptor.WorkerInterceptor
	for _, wrap := range append(further, env.readNotes) {
		interceptors = append(interceptors, &wrappingWorker{wrap: wrap})
	}
	env.SetWorkerOptions(worker.Options{Interceptors: interceptors})
}

func (env *environment) readNotes(next outbound) outbound {
	reader := &noteReader{env: env}
	reader.Next = next
	return reader
}

type wrappingWorker struct {
	interceptor.WorkerInterceptorBase
	wrap wrapper
}

func (w *wrappingWorker) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	installer := &wrapperInstaller{wrap: w.wrap}
	installer.Next = next
	return installer
}

type wrapperInstaller struct {
	interceptor.WorkflowInboundInterceptorBase
	wrap wrapper
}

func (i *wrapperInstaller) Init(next outbound) error { return i.Next.Init(i.wrap(next)) }
