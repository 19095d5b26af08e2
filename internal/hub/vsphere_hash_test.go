package hub

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// The hash is stored on VsphereAgents: a different value for the same spec would replace every VM on upgrade.
func TestTemplateHashIsStable(t *testing.T) {
	spec := &v1alpha1.VsphereAgentPoolSpec{
		VSphere:  v1alpha1.VSphereSpec{Datacenter: "dc1", ResourcePool: "c/Resources", DatastoreCluster: "pod", Network: "net", Folder: "f"},
		Template: v1alpha1.TemplateSpec{NumCPUs: 4, MemoryMiB: 16384, DiskGiB: 100},
	}
	const stored = "b57f564c101ea233"
	assert.Equal(t, stored, vsphereTemplateHash(spec, v1alpha1.FailureDomain{}))
	spec.Template.NamePrefix, spec.VSphere.Network, spec.Scaling.Spares = "other", " net ", 3
	assert.Equal(t, stored, vsphereTemplateHash(spec, v1alpha1.FailureDomain{}))
	assert.Equal(t, stored, vsphereTemplateHash(spec, v1alpha1.FailureDomain{ISODatastore: "own", State: v1alpha1.DomainDraining}))
	assert.NotEqual(t, stored, vsphereTemplateHash(spec, v1alpha1.FailureDomain{Network: "other"}))
}
