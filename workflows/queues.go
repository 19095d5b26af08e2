package workflows

// DefaultTaskQueue carries the workflows and the steps that need only the API server.
const DefaultTaskQueue = "poolforge"

// PlatformQueue is the queue of the steps that call the platform of one kind of pool; see activities.PoolRef.
// An empty kind keeps the name that the first release gave the queue.
func PlatformQueue(taskQueue, kind string) string {
	if kind == "" {
		return taskQueue + "-vsphere"
	}
	return taskQueue + "-" + kind
}

// VSphereQueue is PlatformQueue for an empty kind.
func VSphereQueue(taskQueue string) string { return PlatformQueue(taskQueue, "") }

// ISOQueue is the queue of ISO transfers.
func ISOQueue(taskQueue string) string { return taskQueue + "-iso" }
