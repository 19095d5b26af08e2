package activities

import (
	"context"
	"slices"

	"github.com/poolforge/poolforge/internal/change"
)

// Changes is what the starter had seen when it signalled. A worker has a cache of its own, and a plan that was made
// before that showed as much is made again.
type Changes struct {
	// Latest has the last change to each kind of object.
	Latest []Change `json:"latest,omitempty"`
	// InBurst says that many other pools were busy, so that work which can wait should.
	InBurst bool `json:"inBurst,omitempty"`
}

// Change names an object as it was after a change.
type Change struct {
	Kind            string `json:"kind"`
	Namespace       string `json:"namespace"`
	Name            string `json:"name"`
	ResourceVersion string `json:"resourceVersion"`
	Deleted         bool   `json:"deleted,omitempty"`
}

// With returns the changes followed by later ones. Either may be nil, and neither is altered.
func (c *Changes) With(later *Changes) *Changes {
	if later == nil || len(later.Latest) == 0 {
		return c
	}
	merged := &Changes{InBurst: later.InBurst}
	if c != nil {
		merged.Latest = slices.Clone(c.Latest)
	}
	for _, added := range later.Latest {
		merged.Latest = slices.DeleteFunc(merged.Latest, func(earlier Change) bool { return earlier.Kind == added.Kind })
		merged.Latest = append(merged.Latest, added)
	}
	return merged
}

// cacheIsBehind reports whether this worker has yet to see one of the changes.
func (a *Activities) cacheIsBehind(ctx context.Context, changes *Changes) bool {
	return changes != nil && slices.ContainsFunc(changes.Latest, func(latest Change) bool {
		return !change.Version(latest).ShownBy(ctx, a.Hub.Cache)
	})
}
