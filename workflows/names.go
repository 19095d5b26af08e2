// Package workflows holds Poolforge's five Temporal workflows. They do no I/O and hold no scaling rule.
//
// Running workflows must replay on every later release: guard any change to the order of their steps
// with workflow.GetVersion.
package workflows

import (
	"crypto/sha256"
	"fmt"

	"github.com/poolforge/poolforge/activities"
)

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

// PoolID is the ID of a pool's PoolWorkflow. Like every ID, it is shortened if it has over 255 characters.
func PoolID(pool activities.PoolRef) string { return shorten(FullPoolID(pool)) }

// FullPoolID is PoolID before it is shortened. The first release used it at any length.
func FullPoolID(pool activities.PoolRef) string { return "pool/" + pool.String() }

// ISOID is the ID of a pool's RefreshISO.
func ISOID(pool activities.PoolRef) string { return shorten(fullISOID(pool)) }

func fullISOID(pool activities.PoolRef) string { return FullPoolID(pool) + "/iso" }

// Kinds of a VM's child workflows.
const (
	KindProvision = "provision"
	KindApprove   = "approve"
	KindRelease   = "release"
)

// VMID is the ID of a VM's child workflow of one kind.
func VMID(pool activities.PoolRef, vm, kind string) string {
	return shorten(fullVMID(pool, vm, kind))
}

func fullVMID(pool activities.PoolRef, vm, kind string) string {
	return FullPoolID(pool) + "/" + vm + "/" + kind
}

const (
	// maxIDLength is the most that Temporal's SQL stores take, for a workflow ID and for a search attribute's value.
	maxIDLength = 255
	// keptTail has room for a generated VM name and the kind of child.
	keptTail  = 80
	hashBytes = 8
)

func tooLong(id string) bool { return len(id) > maxIDLength }

// shorten replaces the middle of a long ID with a hash of the whole. Kubernetes names are ASCII and have no "~",
// so the cuts split no character and the result is no other ID's full form.
func shorten(id string) string {
	if !tooLong(id) {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	end := fmt.Sprintf("~%x~%s", sum[:hashBytes], id[len(id)-keptTail:])
	return id[:maxIDLength-len(end)] + end
}
