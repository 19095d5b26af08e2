package draft

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
)

func FuzzNamesStayText(f *testing.F) {
	for _, name := range []string{
		"VM Network", "no", "On", "null", "~", "010", "0x1f", "1e3", "1_000", "2026-01-02", "12:30", "=", "<<", "a: b", "a #b", "- a", "*a", "&a", "!a",
		"[a]", "{a}", `"a"`, "'a'", `a\b`, "a%2fb", " a ", "a,", "a\nkind: Secret", "a\u0085b", "a\u2028b", "\ufeffa", "a\x7f\x1b[2J", "Zürich ☃ 😀", "---",
	} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		// Every name has come as XML or JSON, and so is valid UTF-8.
		name = string([]rune(name))
		if name == "" {
			t.Skip("nothing that is offered has an empty name")
		}
		onVSphere := page{Labels: pairs{"key": name}, VSphere: &v1alpha1.VsphereAgentPoolSpec{VSphere: v1alpha1.VSphereSpec{
			Datacenter: name, ResourcePool: name, Datastore: name, ISODatastore: name, Network: name, Folder: name,
		}}}
		var pool v1alpha1.VsphereAgentPool
		readBack(t, onVSphere, &pool)
		require.Equal(t, onVSphere.VSphere.VSphere, pool.Spec.VSphere)
		require.Equal(t, onVSphere.Labels, pool.Spec.Agent.Labels)

		place := v1alpha1.OpenStackSpec{CloudName: name, Region: name, AvailabilityZone: name, FlavorName: name, NetworkName: name, SecurityGroupIDs: []string{name}}
		var cloudPool v1alpha1.OpenStackAgentPool
		readBack(t, page{
			Supplied: name, OpenStack: &v1alpha1.OpenStackAgentPoolSpec{OpenStack: place}, SecurityGroups: []platform.Offer{{ID: name, Called: name}},
		}, &cloudPool)
		require.Equal(t, place, cloudPool.Spec.OpenStack)
	})
}

// readBack goes through JSON as kubectl does, where a name that YAML takes for a number is an error.
func readBack(t *testing.T, p page, into any) {
	text, err := p.render()
	require.NoError(t, err)
	converted, err := yaml.YAMLToJSONStrict(text)
	require.NoError(t, err, string(text))
	require.NoError(t, json.Unmarshal(converted, into), string(text))
}
