package rig

import "github.com/poolforge/poolforge/internal/sandbox"

// StartLenient is Start for the binary of an earlier release. It waives what the first release cannot meet: the API
// version in requests to vCenter, and the refusal of Temporal's health check. The processes act as an administrator,
// because the chart's roles are those of the working tree.
func (r *Rig) StartLenient(binary string, workerArgs ...string) {
	r.T.Helper()
	r.Worker = r.Process("worker", func(o *sandbox.ProductOptions) {
		o.Binary = binary
		o.ServiceAccount = ""
		o.Args = workerArgs
	})
	r.Starter = r.Process("starter", func(o *sandbox.ProductOptions) {
		o.Binary = binary
		o.ServiceAccount = ""
	})
	r.VCenter.AllowUnversionedRequests(true)
	r.Worker.Temporal.AllowHealthCheck()
	r.Must(r.Worker.Start(r.T.Context()))
	r.Must(r.Starter.Start(r.T.Context()))
}

// StopLenient ends the processes of StartLenient with SIGTERM, as a rollout does, and makes vCenter strict again.
func (r *Rig) StopLenient() {
	r.T.Helper()
	_, err := r.Starter.Stop()
	r.Must(err)
	_, err = r.Worker.Stop()
	r.Must(err)
	r.VCenter.AllowUnversionedRequests(false)
}
