package sandbox_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// oneHost is a cluster with a single booted VM, whose Agent the test sets up by hand.
type oneHost struct {
	*sandbox.Cluster
	t  *testing.T
	vm vcenter.VM
}

func bootHost(t *testing.T, hub *sandbox.Hub, tune func(*actors.Behavior)) oneHost {
	t.Parallel()
	c := newCluster(t, hub)
	c.Tune(tune)
	vm, err := c.VCenter.CreateVM(t.Context(), vcenter.ForeignVM{Name: "host", ISO: isoPath, PowerOn: true})
	require.NoError(t, err)
	until(t, "the Agent", func() bool { return len(c.Agents()) == 1 })
	return oneHost{c, t, vm}
}

func (h oneHost) agent() *actors.Agent { return h.Agents()[0] }

func (h oneHost) object() client.Object {
	return actors.AgentKind.Object(h.AgentNamespace, actors.AgentName(h.vm.UUID))
}

func (h oneHost) patch(patch string) {
	require.NoError(h.t, h.Hub.Patch(h.t.Context(), h.object(), patch))
}

func (h oneHost) scale(replicas int) { require.NoError(h.t, h.Scale(h.t.Context(), replicas)) }

func (h oneHost) reaches(state string) {
	h.t.Helper()
	until(h.t, state, func() bool { return h.agent().Status.DebugInfo.State == state })
}

func (h oneHost) offer() {
	h.patch(`{"metadata":{"labels":{"` + sandbox.PoolLabel + `":"` + sandbox.PoolName + `"}},"spec":{"approved":true}}`)
	h.scale(1)
}

func (h oneHost) install() {
	h.offer()
	until(h.t, "the Node", func() bool { return len(h.Machines()) == 1 && h.Machines()[0].Status.NodeRef != nil })
}

func (h oneHost) usedBy() string {
	usedBy, err := h.Hub.Actors.UsedBy(h.t.Context(), h.vm)
	require.NoError(h.t, err)
	return usedBy
}

// testUpstreamHabits checks that the stand-ins are as unforgiving as the controllers that they play.
func testUpstreamHabits(t *testing.T, hub *sandbox.Hub) {
	t.Run("a dead host holds its Machine, and a sentinel is stripped meanwhile", func(t *testing.T) {
		h := bootHost(t, hub, func(*actors.Behavior) {})
		h.install()
		require.NoError(t, h.VCenter.PowerOff(t.Context(), h.vm))
		const otherHook = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/backup"
		machine := hub.MachineKind.Object(h.ControlPlaneNamespace, h.Machines()[0].Name)
		require.NoError(t, hub.Patch(t.Context(), machine, `{"metadata":{"annotations":{"`+otherHook+`":""}}}`))
		h.scale(0)
		h.reaches("reclaiming")
		assert.NotEmpty(t, h.usedBy(), "another controller's hook still claims the host")
		require.NoError(t, hub.Patch(t.Context(), machine, `{"metadata":{"annotations":{"`+otherHook+`":null}}}`))
		assert.Empty(t, h.usedBy())

		for range 2 {
			h.patch(`{"metadata":{"labels":{"agentMachineRef":"sentinel"}}}`)
			until(t, "the sentinel to go", func() bool {
				agent := h.object()
				require.NoError(t, hub.Client.Get(t.Context(), client.ObjectKeyFromObject(agent), agent))
				return agent.GetLabels()[actors.MachineRefLabel] == ""
			})
		}
		require.True(t, h.Machines()[0].AtHook())
		require.NoError(t, hub.Client.Delete(t.Context(), h.object()))
		require.NoError(t, h.Await(t.Context(), patience, sandbox.Census{VMs: 1}))
	})

	t.Run("rebinding strands a Machine", func(t *testing.T) {
		h := bootHost(t, hub, func(b *actors.Behavior) { b.HookPoll, b.ReclaimDelay = time.Hour, 200*time.Millisecond })
		h.install()
		first := h.Machines()[0].Name
		require.NoError(t, hub.Client.Delete(t.Context(), hub.MachineKind.Object(h.ControlPlaneNamespace, first)))
		until(t, "the successor to name an Agent that is not bound", func() bool {
			took := slices.ContainsFunc(h.AgentMachines(), func(m *actors.AgentMachine) bool { return m.Name != first && m.Status.AgentRef != nil })
			return took && !h.agent().Bound()
		})
		assert.Contains(t, h.usedBy(), "AgentMachine")
	})

	t.Run("a host is bound before its inventory, and stays so when that fails", func(t *testing.T) {
		h := bootHost(t, hub, func(b *actors.Behavior) { b.InventoryDelay, b.FailValidation = time.Hour, "no NTP" })
		h.offer()
		until(t, "the bind", func() bool { return h.agent().Bound() })
		assert.Equal(t, "discovering-unbound", h.agent().Status.DebugInfo.State)
		assert.Empty(t, h.agent().Status.Inventory.Disks)
		h.Tune(func(b *actors.Behavior) { b.InventoryDelay = 0 })
		h.reaches("insufficient-unbound")
		assert.True(t, h.agent().Bound())
	})

	t.Run("an unknown role is refused, and an installation can fail", func(t *testing.T) {
		h := bootHost(t, hub, func(b *actors.Behavior) { b.FailInstallation = "no disk" })
		h.reaches("known-unbound")
		assert.Greater(t, len(h.agent().Annotations[actors.InventoryAnnotation]), 4096)
		h.patch(`{"spec":{"role":"infra"}}`)
		h.offer()
		h.reaches("known")
		assert.Contains(t, meta.FindStatusCondition(h.agent().Status.Conditions, "SpecSynced").Message, "infra")
		h.patch(`{"spec":{"role":"worker"}}`)
		h.reaches("error")
		assert.True(t, meta.IsStatusConditionTrue(h.agent().Status.Conditions, "Validated"))
		until(t, "the AgentMachine to repeat it", func() bool {
			return meta.FindStatusCondition(h.AgentMachines()[0].Status.Conditions, "Installed").Reason == "InstallationFailed"
		})
	})

	t.Run("any edit of the InfraEnv advances Last-Modified", func(t *testing.T) {
		c := newCluster(t, hub)
		https := hub.Images.Certificate.Client()
		lastModified := func() string {
			res, err := https.Head(c.Image.URL())
			require.NoError(t, err)
			require.NoError(t, res.Body.Close())
			require.Equal(t, http.StatusOK, res.StatusCode)
			return res.Header.Get("Last-Modified")
		}
		before := lastModified()
		infraEnv := actors.InfraEnvKind.Object(c.AgentNamespace, sandbox.InfraEnvName)
		require.NoError(t, hub.Patch(t.Context(), infraEnv, `{"metadata":{"annotations":{"note":"x"}}}`))
		until(t, "a later date", func() bool { return lastModified() != before })
	})
}

// A second set of actors, which plays only the missing part, stands for the real controller.
func TestAnyStandInCanBeReplaced(t *testing.T) {
	ctx := t.Context()
	_, err := sandbox.StartHub(ctx, sandbox.HubOptions{Without: []actors.StandIn{"provider"}})
	require.ErrorContains(t, err, "agent-provider")
	hub, err := sandbox.StartHub(ctx, sandbox.HubOptions{NoTemporal: true, Without: actors.StandIns})
	require.NoError(t, err)
	t.Cleanup(hub.Close)
	require.Nil(t, hub.Images)
	v, err := hub.StartVCenter(ctx)
	require.NoError(t, err)

	start := func(t *testing.T, without ...actors.StandIn) *actors.Actors {
		started, err := actors.Start(ctx, hub.Config, actors.Options{
			MachineVersion: hub.MachineKind.Version, Without: without, InfraEnvReconciled: func(types.NamespacedName) {},
		})
		require.NoError(t, err)
		t.Cleanup(started.Close)
		return started
	}
	for missing, stuck := range map[actors.StandIn]sandbox.Census{
		actors.HyperShift:      {Agents: 1, FreeAgents: 1},
		actors.Provider:        {Machines: 1, Agents: 1, FreeAgents: 1},
		actors.AssistedService: {Machines: 1, Agents: 1, BoundAgents: 1},
		actors.ClusterAPI:      {Machines: 1, Agents: 1, BoundAgents: 1},
	} {
		t.Run(string(missing), func(t *testing.T) {
			c, err := hub.NewCluster(ctx, v, sandbox.ClusterOptions{})
			require.NoError(t, err)
			infraEnv := types.NamespacedName{Namespace: c.AgentNamespace, Name: sandbox.InfraEnvName}
			agent, err := start(t, missing).AddBareMetalAgent(ctx, infraEnv, map[string]string{sandbox.PoolLabel: sandbox.PoolName})
			require.NoError(t, err)
			require.NoError(t, c.Scale(ctx, 1))
			require.NoError(t, c.Await(ctx, patience, stuck))
			running := sandbox.Census{Machines: 1, RunningMachines: 1, Agents: 1, BoundAgents: 1}
			require.Error(t, c.Await(ctx, 700*time.Millisecond, running), "something did the missing stand-in's work")

			if missing == actors.AssistedService {
				// Only the actors that added a host can play it.
				installed := `{"status":{"conditions":[{"type":"Installed","status":"True","reason":"InstallationCompleted",` +
					`"message":"","lastTransitionTime":"2026-01-01T00:00:00Z"}]}}`
				object := actors.AgentKind.Object(c.AgentNamespace, agent)
				require.NoError(t, hub.Client.Status().Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(installed))))
			} else {
				start(t, slices.DeleteFunc(slices.Clone(actors.StandIns), func(s actors.StandIn) bool { return s == missing })...)
			}
			require.NoError(t, c.Await(ctx, patience, running))
		})
	}
}
