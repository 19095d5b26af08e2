package preflight

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
)

// Subject is one pool for a command that goes on to use what was checked: the same view of the hub,
// and the same vCenter session. It never contacts Temporal.
type Subject struct {
	// Pool is nil if its manifest is too incomplete to use. Check then says why.
	Pool *v1alpha1.VsphereAgentPool

	manifest Report
	checker  *checker
}

// FromHub is a pool that was read from the hub.
func FromHub(reader client.Reader, pool *v1alpha1.VsphereAgentPool, options Options) *Subject {
	return &Subject{Pool: pool, manifest: Report{Namespace: pool.Namespace, Name: pool.Name}, checker: withoutTemporal(reader, options)}
}

// FromFile is a pool among objects, which stand in for the hub's as they do for Files.
func FromFile(ctx context.Context, reader client.Reader, object *unstructured.Unstructured, objects []*unstructured.Unstructured, options Options) *Subject {
	pool, manifest := checkManifest(ctx, object)
	return &Subject{Pool: pool, manifest: manifest, checker: withoutTemporal(overlay{Reader: reader, objects: objects}, options)}
}

// Key is the pool's namespace and name.
func (s *Subject) Key() client.ObjectKey {
	return client.ObjectKey{Namespace: s.manifest.Namespace, Name: s.manifest.Name}
}

// Check runs every check but Temporal's.
func (s *Subject) Check(ctx context.Context) Report {
	r := s.manifest
	r.Findings = slices.Clone(r.Findings)
	if s.Pool != nil {
		s.checker.check(ctx, &r, s.Pool)
	}
	return r
}

// World reads what the pool names.
func (s *Subject) World(ctx context.Context) (*observe.World, error) {
	return observe.Read(ctx, s.checker.hub, hub.VSphere.ViewPool(s.Pool))
}

// Login returns the pool's vCenter session, and the pool's platform on that same session. A password that was
// refused once is not sent again.
func (s *Subject) Login(ctx context.Context) (*vsphere.Session, platform.Platform, error) {
	pool := hub.VSphere.ViewPool(s.Pool)
	secret, err := pool.Secret(ctx, s.checker.hub, s.checker.AllowCrossNamespaceSecrets)
	if err != nil {
		return nil, nil, err
	}
	session, err := s.checker.sessions.ForSecret(secret)
	if err != nil {
		return nil, nil, err
	}
	if err := session.Connect(ctx); err != nil {
		return nil, nil, err
	}
	cloud, err := s.checker.sessions.Open(pool, secret)
	return session, cloud, err
}

// Close logs out of vCenter.
func (s *Subject) Close() { s.checker.sessions.Close() }
