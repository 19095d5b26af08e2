package service

import (
	"os"
	"runtime"
	"runtime/debug"

	"go.temporal.io/sdk/worker"
)

const (
	// gcPercent trades a little CPU, which is mostly idle, for memory, which a pod must reserve.
	gcPercent = 70
	// cachedWorkflows bounds the workflows that a worker keeps in memory. Most pages and pools of a large hub are quiet
	// for days, and one that is not cached only has its short history read again.
	cachedWorkflows = 1000
)

// limitMemory makes the settings that hold for the whole process.
func (c *Config) limitMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if c.pprofAddress == "0" {
		runtime.MemProfileRate = 0
	}
	worker.SetStickyWorkflowCacheSize(cachedWorkflows)
}
