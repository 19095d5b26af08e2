// Package workflows holds Poolforge's six Temporal workflows. They do no I/O and hold no scaling rule.
//
// PoolWorkflow lives as long as its pool and starts four as its children: RefreshISO for the pool, and
// ProvisionVM, ApproveAgent and ReleaseVM for each VM. VMLife is a VM's page, which the starter keeps.
//
// Running workflows must replay on every later release: guard any change to the order of their steps
// with workflow.GetVersion.
package workflows
