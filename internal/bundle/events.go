package bundle

import (
	"context"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
)

// subject is what an Event is about.
type subject struct {
	kind string
	key  client.ObjectKey
}

// gatherEvents adds the Events about what was found, and about pools and VMs that are gone. existing has the records
// of every pool of the namespace.
func (c *collector) gatherEvents(ctx context.Context, found resources, existing objects) {
	subjects := map[subject]bool{}
	namespaces := map[string]bool{}
	if c.Scope.Namespace != "" {
		namespaces[c.Scope.Namespace] = true
	}
	for _, objects := range found {
		for key, object := range objects {
			subjects[subject{kind: object.GetKind(), key: key}] = true
			namespaces[key.Namespace] = true
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		inScope := c.Scope.Namespace == "" || c.Scope.Namespace == namespace
		for _, event := range c.list(ctx, events, namespace).objects {
			about := subject{
				kind: textAt(event, "involvedObject.kind"),
				key:  client.ObjectKey{Namespace: namespace, Name: textAt(event, "involvedObject.name")},
			}
			ofPool := about.kind == hub.VSphere.Pool && c.Scope.hasPool(about.key.Name)
			// Nothing tells which pool such a VM was of.
			ofGoneVM := about.kind == hub.VSphere.Member && existing[about.key] == nil
			if subjects[about] || (inScope && (ofPool || ofGoneVM)) {
				found.add(events, event)
			}
		}
	}
}
