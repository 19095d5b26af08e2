// Package workflows holds Poolforge's five Temporal workflows. They do no I/O and hold no scaling rule.
//
// Running workflows must replay on every later release: guard any change to the order of their steps
// with workflow.GetVersion.
package workflows

import "github.com/poolforge/poolforge/activities"

// Signals and the query of PoolWorkflow. Signals take any payload, or none.
const (
	// SignalPoolChanged means "look again".
	SignalPoolChanged = "pool-changed"
	// SignalRefreshISO forces a download of the discovery ISO.
	SignalRefreshISO = "refresh-iso"
	// QueryStatus answers with an activities.PoolSummary.
	QueryStatus = "status"
)

// SignalLookAgain ends the wait of ApproveAgent or ReleaseVM.
const SignalLookAgain = "look-again"

// DefaultTaskQueue carries the workflows and the steps that need only the API server.
const DefaultTaskQueue = "poolforge"

// VSphereQueue is the queue of the steps that call vCenter.
func VSphereQueue(taskQueue string) string { return taskQueue + "-vsphere" }

// ISOQueue is the queue of ISO transfers.
func ISOQueue(taskQueue string) string { return taskQueue + "-iso" }

// PoolID is the ID of a pool's PoolWorkflow.
func PoolID(pool activities.PoolRef) string { return "pool/" + pool.String() }

// ISOID is the ID of a pool's RefreshISO.
func ISOID(pool activities.PoolRef) string { return PoolID(pool) + "/iso" }

// Kinds of a VM's child workflows.
const (
	KindProvision = "provision"
	KindApprove   = "approve"
	KindRelease   = "release"
)

// VMID is the ID of a VM's child workflow of one kind.
func VMID(pool activities.PoolRef, vm, kind string) string {
	return PoolID(pool) + "/" + vm + "/" + kind
}
