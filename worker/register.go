package worker

import "github.com/poolforge/poolforge/workflows"

// Registry is a worker or a replayer.
type Registry interface{ RegisterWorkflow(workflow any) }

// RegisterWorkflows registers every workflow.
func RegisterWorkflows(r Registry) {
	r.RegisterWorkflow(workflows.PoolWorkflow)
	r.RegisterWorkflow(workflows.ProvisionVM)
	r.RegisterWorkflow(workflows.ApproveAgent)
	r.RegisterWorkflow(workflows.ReleaseVM)
	r.RegisterWorkflow(workflows.RefreshISO)
	r.RegisterWorkflow(workflows.VMLife)
}
