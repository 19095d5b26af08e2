package reliability

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/apiproxy"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func TestNodeSurvivesEdits(t *testing.T) {
	s := newSite(t)
	node := s.node(nil)
	for _, edit := range []func(*pool){
		func(p *pool) { p.Spec.Agent.Labels = map[string]string{"other": "label"} },
		func(p *pool) { p.Spec.VSphere.ResourcePool, p.Spec.VSphere.Folder = vcenter.ResourcePoolB, "elsewhere" },
		func(p *pool) { p.Spec.Template.NamePrefix, p.Spec.Template.NumCPUs = "renamed", 8 },
		func(p *pool) { p.Spec.VSphere.Datacenter = "nowhere" },
	} {
		s.Edit(edit)
		s.looked()
		s.running(node)
		require.Equal(t, "AgentBound", s.Members()[0].Status.VM.Reason)
	}
	// The placement now names nothing, and the VM must still be found to be released.
	s.ScaleTo(0)
}

func TestNodeSurvivesDeletions(t *testing.T) {
	s := newSite(t)
	node := s.node(nil)
	s.remove(&s.Members()[0])
	s.reports(node, v1alpha1.ConditionAgentUsable, "WaitingForMachine")
	s.looked()
	s.running(node)

	s.erase(s.agentOf(node))
	s.reports(node, v1alpha1.ConditionAgentUsable, "AgentMissing")
	s.looked()
	s.running(node)

	s.remove(s.Current())
	s.Condition(v1alpha1.ConditionDeleting, metav1.ConditionTrue, "WaitingForMachines")
	s.looked()
	s.running(node)

	s.scale(0)
	s.empty()
}

func TestNodeSurvivesBrokenLists(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]apiproxy.ListFault{"empty": apiproxy.ListsEmpty, "failed": apiproxy.ListsFail} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			node := s.node(nil)
			set := func(fault apiproxy.ListFault) {
				for _, resource := range []string{"agents", "machines", "agentmachines"} {
					s.product.API.SetListFault(resource, fault)
				}
			}
			// With the Agent gone too, nothing but the Machine vouches for the VM.
			set(fault)
			s.erase(s.agentOf(node))
			if fault == apiproxy.ListsEmpty {
				s.logged("the VM is kept: the Machine")
			} else {
				s.logged("etcdserver: request timed out")
				s.remove(&s.Members()[0])
				s.looked()
			}
			s.running(node)
			set(apiproxy.ListsWork)
			s.reports(node, v1alpha1.ConditionAgentUsable, "AgentMissing")
			s.running(node)
			s.ScaleTo(0)
			require.Equal(t, 1, s.VCenter.Count(vcenter.Create))
		})
	}
}

func TestForeignVMOfTheSameNameIsLeftAlone(t *testing.T) {
	s := newSite(t)
	s.Apply(nil)
	s.Ready()
	recording := s.holdBefore("update", "vsphereagents/status")
	s.scale(1)
	recording.await()
	foreign, err := s.VCenter.CreateVM(t.Context(), vcenter.ForeignVM{Name: s.Members()[0].Name, Folder: s.Name})
	s.Must(err)
	recording.open()
	require.NotEqual(t, foreign.UUID, s.vmIn(v1alpha1.PhaseBound).UUID)

	s.scale(0)
	s.remove(s.Current())
	s.Gone(s.NewPool())
	left := s.VCenter.VMs()
	require.Len(t, left, 1)
	require.Equal(t, foreign.UUID, left[0].UUID)
	require.False(t, left[0].PoweredOn)
	require.Empty(t, left[0].Notes)
}

func TestLookalikesOfAVanishedVMAreLeftAlone(t *testing.T) {
	s := newSite(t)
	node := s.node(nil)
	s.Must(s.VCenter.Destroy(t.Context(), node))
	for _, lookalike := range []vcenter.ForeignVM{
		{Name: node.Name, Folder: s.Name, Notes: node.Notes},
		{Name: "same-uuid", UUID: node.UUID, Notes: v1alpha1.MarkerUID + "=other\n" + v1alpha1.MarkerPool + "=other/pool"},
	} {
		_, err := s.VCenter.CreateVM(t.Context(), lookalike)
		s.Must(err)
	}
	s.scale(0)
	s.Until("the VsphereAgent is gone", func() bool { return len(s.Members()) == 0 })
	require.Len(t, s.VCenter.VMs(), 2)
}

func TestAgentBoundAtTheInstantOfReleaseKeepsItsVM(t *testing.T) {
	s := newSite(t)
	s.Apply(spares(1))
	s.Settle(0, 1)
	spare := s.vmIn(v1alpha1.PhaseAvailable)
	fencing := s.holdBefore("patch", "agents")
	s.Edit(spares(0))
	fencing.await()
	s.ScaleTo(1)
	fencing.open()
	s.reports(spare, v1alpha1.ConditionAgentUsable, "AgentBound")
	s.looked()
	s.exact(1)
	s.running(spare)
	require.True(t, s.Agents()[0].Spec.Approved)
	require.Equal(t, s.AgentMachines()[0].Name, s.Agents()[0].Labels[actors.MachineRefLabel])
}

func TestFencedAgentIsNotBound(t *testing.T) {
	s := newSite(t)
	s.Apply(spares(1))
	s.Settle(0, 1)
	spare := s.vmIn(v1alpha1.PhaseAvailable)
	// The host goes on looking healthy after its VM has stopped, as a real one does for minutes.
	s.Tune(func(b *actors.Behavior) { b.DisconnectDelay = longCreate })
	stopping := s.holdAfter("PowerOffVM_Task")
	s.Edit(spares(0))
	stopping.await()
	s.scale(1)
	s.Until("a Machine has an Agent", func() bool {
		claims := s.AgentMachines()
		return len(claims) == 1 && claims[0].Status.AgentRef != nil
	})
	require.NotEqual(t, actors.AgentName(spare.UUID), s.AgentMachines()[0].Status.AgentRef.Name)
	stopping.open()
	s.exact(1)
}

func TestVolumesOutliveTheirVM(t *testing.T) {
	s := newSite(t)
	node := s.node(func(p *pool) { p.Spec.Template.AdditionalDisks = []v1alpha1.AdditionalDisk{{SizeGiB: 10}} })
	early, err := s.VCenter.AttachVolume(t.Context(), node)
	s.Must(err)
	// An attach that was queued in vCenter can land after the release has looked at the disks.
	attachLate := sync.OnceValues(func() (string, error) { return s.VCenter.AttachVolume(t.Context(), node) })
	s.VCenter.AfterWrite(func(description string) bool {
		if strings.Contains(description, "PowerOffVM_Task") {
			_, err := attachLate()
			assert.NoError(t, err)
		}
		return false
	})
	s.ScaleTo(0)
	late, err := attachLate()
	s.Must(err)
	require.NotEqual(t, early, late)
	assert.True(t, s.VCenter.HasFile(early), early)
	assert.True(t, s.VCenter.HasFile(late), late)
	require.Len(t, node.Disks(), 2)
	for _, own := range node.Disks() {
		assert.False(t, s.VCenter.HasFile(own.File), own.File)
	}
}

func TestRenamedAndMovedVMsAreStillFound(t *testing.T) {
	s := newSite(t)
	node, spare := s.nodeAndSpare()
	for _, vm := range []vcenter.VM{node, spare} {
		s.Must(s.VCenter.Rename(t.Context(), vm, "renamed-"+vm.Name))
		s.Must(s.VCenter.Move(t.Context(), vm, "somewhere/else"))
	}
	s.looked()
	s.Ready()
	s.running(node)
	s.running(spare)
	s.Edit(spares(0))
	s.ScaleTo(0)
	require.Equal(t, 2, s.VCenter.Count(vcenter.Create))
}

func TestAnotherServerDoesNotMakeVMsLookGone(t *testing.T) {
	s := newSite(t, fastSurveys)
	node, spare := s.nodeAndSpare()
	other, err := s.Hub.StartVCenter(t.Context())
	s.Must(err)
	t.Cleanup(other.Close)
	s.Must((&sandbox.Cluster{Hub: s.Hub, VCenter: other, Namespace: s.Namespace}).WriteSecret(t.Context()))
	s.reports(node, v1alpha1.ConditionVMRunning, "ServerChanged")
	s.reports(spare, v1alpha1.ConditionVMRunning, "ServerChanged")
	s.looked()
	s.Settle(1, 1)
	require.Empty(t, other.VMs())

	s.Edit(spares(0))
	s.reports(spare, v1alpha1.ConditionReleasing, "ServerChanged")
	s.Must(s.WriteSecret(t.Context()))
	s.Settle(1, 0)
	s.running(node)
}

func TestAnotherDatacenterDoesNotMakeVMsLookGone(t *testing.T) {
	s := newSite(t)
	node, spare := s.nodeAndSpare()
	root, err := s.VCenter.Finder.Folder(t.Context(), "/")
	s.Must(err)
	_, err = root.CreateDatacenter(t.Context(), "DC1")
	s.Must(err)
	s.Edit(func(p *pool) { p.Spec.VSphere.Datacenter = "DC1" })
	s.looked()
	s.running(node)
	s.running(spare)
	s.Settle(1, 1)
	s.scale(0)
	s.remove(s.Current())
	s.empty()
}
