package rig

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/apiproxy"
)

// refusedByRoles returns the requests of a process that the API server forbade for want of a permission.
func (r *Rig) refusedByRoles(p *sandbox.Product) []apiproxy.Request {
	return slices.DeleteFunc(p.API.Forbidden(), r.isEventInTerminatingNamespace)
}

// isEventInTerminatingNamespace recognizes a request that the API server forbids whoever makes it.
func (r *Rig) isEventInTerminatingNamespace(request apiproxy.Request) bool {
	if request.Verb != "create" || request.Resource != "events" {
		return false
	}
	// The test's own context has ended by the time of its clean-up.
	var namespace corev1.Namespace
	err := r.Hub.Client.Get(context.Background(), client.ObjectKey{Name: request.Namespace}, &namespace)
	return err == nil && namespace.DeletionTimestamp != nil
}
