package features

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/test/rig"
)

func withSpares(count int32) func(*pool) {
	return func(p *pool) { p.Spec.Scaling.Spares = count }
}

func withLabels(count int) func(*pool) {
	return func(p *pool) {
		p.Spec.Agent.Labels = map[string]string{}
		for i := range count {
			p.Spec.Agent.Labels[fmt.Sprint("label-", i)] = "yes"
		}
	}
}

func TestSparesAndLabelsAreAcceptedOnlyUpToTheirLimits(t *testing.T) {
	t.Parallel()
	var sample pool
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(readObjects(t, samples+"minimal.yaml")[1].Object, &sample))
	sample.Namespace = "limits-" + rand.String(5)
	require.NoError(t, rig.Hub.EnsureNamespace(t.Context(), sample.Namespace))
	tryCreate := func(edit func(*pool)) error {
		edited := sample.DeepCopy()
		edit(edited)
		return rig.Hub.Client.Create(t.Context(), edited, client.DryRunAll)
	}

	assert.NoError(t, tryCreate(withSpares(2000)))
	assert.ErrorContains(t, tryCreate(withSpares(2001)), "spec.scaling.spares")
	assert.NoError(t, tryCreate(withLabels(32)))
	assert.ErrorContains(t, tryCreate(withLabels(33)), "spec.agent.labels")
}

// An Event is named after its object with a suffix, for which the longest name leaves no room.
func TestAPoolWithTheLongestNameGetsItsEvents(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Apply(func(p *pool) { p.Name = strings.Repeat("pool.", 50) + "one" })
	w.event("VsphereAgentPool", "ISORefreshed")
}
