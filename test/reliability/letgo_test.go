package reliability

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// The dying AgentMachine strips the fence while the VM is being powered off, and then the Agent is bound again.
func TestLettingGoIsProvenAgainBeforeTheDestroy(t *testing.T) {
	s := newSite(t)
	s.Tune(func(b *actors.Behavior) { b.ReclaimDelay = time.Hour })
	node := s.node(nil)
	dying := s.Machines()[0].Name
	stopping := s.holdAfter("PowerOffVM_Task")
	s.scale(0)
	stopping.await()
	s.Until("the fence is stripped", func() bool {
		agent := s.agentOf(node)
		s.Must(s.Hub.Client.Get(t.Context(), client.ObjectKeyFromObject(agent), agent))
		return agent.GetLabels()[actors.MachineRefLabel] == ""
	})

	// The pause keeps the dying AgentMachine from stripping this binding too.
	claim := actors.AgentMachineKind.Object(s.ControlPlaneNamespace, dying)
	s.Must(s.Hub.Patch(t.Context(), claim, `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":"true"}}}`))
	s.Until("the pause is seen", func() bool { return s.AgentMachines()[0].Annotations["cluster.x-k8s.io/paused"] == "true" })
	s.Must(s.Hub.Patch(t.Context(), s.agentOf(node), `{"spec":{"clusterDeploymentName":{"namespace":"other","name":"other"}}}`))
	stopping.open()
	s.logged("the VM is kept")
	require.Zero(t, s.VCenter.Count(vcenter.Destroy))

	s.Must(s.Hub.Patch(t.Context(), claim, `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":null}}}`))
	s.Settle(0, 0)
}

// While Poolforge is down, a second Machine takes the returning host and loses its binding to the first.
func TestAgentThatAnotherAgentMachineNamesKeepsItsVM(t *testing.T) {
	s := newSite(t)
	s.Tune(func(b *actors.Behavior) { b.HookPoll = time.Hour })
	node := s.node(nil)
	s.product.Kill()
	first := s.Machines()[0].Name
	s.remove(s.Hub.MachineKind.Object(s.ControlPlaneNamespace, first))
	var stranded string
	s.Until("the second Machine is stranded", func() bool {
		for _, m := range s.AgentMachines() {
			if m.Name != first && m.Status.AgentRef != nil {
				stranded = m.Name
			}
		}
		return stranded != "" && !s.Agents()[0].Bound()
	})
	s.restart()
	s.memberWhere("serves the second Machine", func(va *member) bool {
		return va.Status.VM.Phase == v1alpha1.PhaseBound && va.Status.VM.MachineRef.Name == stranded
	})
	s.looked()
	s.running(node)

	s.Tune(func(b *actors.Behavior) { b.HookPoll = breath })
	s.scale(0)
	s.Settle(0, 0)
}
