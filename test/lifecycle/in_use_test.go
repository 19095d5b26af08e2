package lifecycle

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/problem"
)

func TestANodeSurvivesEdits(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		for _, change := range []func(*poolResource){
			func(pool *poolResource) { pool.Spec.Agent.Labels = map[string]string{"other": "label"} },
			func(pool *poolResource) { pool.Spec.VSphere.Folder = "elsewhere" },
			func(pool *poolResource) { pool.Spec.Template.NamePrefix = "renamed" },
			moreCPUs,
		} {
			w.edit(change)
			w.settle()
			w.requireRunning(node)
			w.memberSays(node, v1alpha1.ConditionAgentUsable, "AgentBound")
		}

		// The VM must be found and released even when the spec names nothing that exists.
		w.cloud.Broken = problem.Config("DatacenterNotFound", "there is no such datacenter")
		w.settle()
		w.poolSays(v1alpha1.ConditionVsphereReady, "DatacenterNotFound")
		w.requireRunning(node)
		w.scaleTo(0)
	})
}

func TestANodeSurvivesDeletions(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		w.api.Delete(w.memberOf(node))
		w.settle()
		w.memberSays(node, v1alpha1.ConditionAgentUsable, "WaitingForMachine")
		w.requireRunning(node)

		w.erase(w.agentOf(node))
		w.settle()
		w.memberSays(node, v1alpha1.ConditionAgentUsable, "AgentMissing")
		w.requireRunning(node)

		w.api.Delete(w.pool())
		w.settle()
		w.poolSays(v1alpha1.ConditionDeleting, "WaitingForMachines")
		w.requireRunning(node)

		w.scale(0)
		w.settle()
		w.requireNothingLeft()
	})
}

// blindCache is a cache that was filled from lists of Agents and Machines which were wrongly empty.
type blindCache struct {
	client.Reader
	// empty is the cache of a server with no objects.
	empty client.Reader
}

func (c blindCache) readerFor(object any) client.Reader {
	switch object.(type) {
	case *hub.Agent, *hub.AgentList, *hub.Machine, *hub.MachineList, *hub.AgentMachine, *hub.AgentMachineList:
		return c.empty
	}
	return c.Reader
}

func (c blindCache) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	return c.readerFor(into).Get(ctx, key, into, options...)
}

func (c blindCache) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	return c.readerFor(into).List(ctx, into, options...)
}

// brokenLists is a client whose lists of Agents and Machines come back empty, with an error if one is set.
type brokenLists struct {
	client.Client
	failure error
}

func (c brokenLists) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	switch into.(type) {
	case *hub.AgentList, *hub.MachineList, *hub.AgentMachineList:
		return c.failure
	}
	return c.Client.List(ctx, into, options...)
}

func TestANodeSurvivesBrokenLists(t *testing.T) {
	for name, failure := range map[string]error{"empty": nil, "failed": errors.New("etcdserver: request timed out")} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				node := w.node()
				nothing, err := memory.NewServer()
				require.NoError(t, err)
				clients := w.product.env.Hub
				healthy := *clients
				clients.Cache = blindCache{Reader: healthy.Cache, empty: nothing.Clients().Cache}
				clients.Live = brokenLists{Client: healthy.Live, failure: failure}
				// With the Agent gone too, nothing but the Machine vouches for the VM.
				w.erase(w.agentOf(node))
				w.pass(time.Minute)
				w.requireRunning(node)
				require.Equal(t, v1alpha1.PhaseReleased, w.memberOf(node).Status.VM.Phase, "the plan should be misled")

				*clients = healthy
				w.settle()
				w.memberSays(node, v1alpha1.ConditionAgentUsable, "AgentMissing")
				w.requireRunning(node)
				w.scaleTo(0)
				assert.Equal(t, 1, w.cloud.Count("Create"))
			})
		})
	}
}
