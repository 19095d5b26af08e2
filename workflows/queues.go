package workflows

// DefaultTaskQueue carries the workflows and the steps that need only the API server.
const DefaultTaskQueue = "poolforge"

// VSphereQueue is the queue of the steps that call vCenter.
func VSphereQueue(taskQueue string) string { return taskQueue + "-vsphere" }

// ISOQueue is the queue of ISO transfers.
func ISOQueue(taskQueue string) string { return taskQueue + "-iso" }
