package operations

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/test/rig"
)

func TestHubIDFlagWinsOverTheAnnotationAndReachesTheMarker(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	r.Start("--hub-id=east")
	r.Apply(func(p *v1alpha1.VsphereAgentPool) {
		p.Annotations = map[string]string{v1alpha1.AnnotationHubID: "west"}
	})

	r.ScaleTo(1)

	assert.Equal(t, "east", r.Current().Annotations[v1alpha1.AnnotationHubID])
	assert.Contains(t, r.VCenter.VMs()[0].Notes, v1alpha1.MarkerHub+"=east")
}
