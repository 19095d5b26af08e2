package change

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
)

func TestACacheShowsAChangeOnlyOnceItHasCaughtUp(t *testing.T) {
	server, err := memory.NewServer()
	require.NoError(t, err)
	cache := server.Clients().Cache
	agent := &hub.Agent{ObjectMeta: metav1.ObjectMeta{Namespace: "agents", Name: "host"}}
	latest := func() Version { return VersionOf(memory.All[*hub.Agent](server)[0], false) }
	lagsBehind := func(what string, write func() Version) {
		server.HoldCache()
		version := write()
		assert.False(t, version.ShownBy(t.Context(), cache), "before the "+what)
		server.ReleaseCache()
		assert.True(t, version.ShownBy(t.Context(), cache), "after the "+what)
	}

	lagsBehind("creation", func() Version {
		require.NoError(t, server.Create(agent))
		return latest()
	})
	created := latest()
	lagsBehind("update", func() Version {
		memory.Edit(server, agent, func(agent *hub.Agent) { agent.Spec.Approved = true })
		return latest()
	})
	assert.True(t, created.ShownBy(t.Context(), cache), "a cache that is ahead")
	lagsBehind("deletion", func() Version {
		version := VersionOf(memory.All[*hub.Agent](server)[0], true)
		server.Delete(agent)
		return version
	})
}
