package reliability

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// The fence is a patch that the real API server must refuse when the Agent has changed.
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
	// An installed Agent loses its approval anyway, so only the label shows that the fence was refused.
	require.Equal(t, s.AgentMachines()[0].Name, s.Agents()[0].Labels[actors.MachineRefLabel])
}

func TestVMsAreFoundWhereverTheyAreAndWhateverTheSpecNames(t *testing.T) {
	s := newSite(t)
	node, spare := s.nodeAndSpare()
	for _, vm := range []vcenter.VM{node, spare} {
		s.Must(s.VCenter.Rename(t.Context(), vm, "renamed-"+vm.Name))
		s.Must(s.VCenter.Move(t.Context(), vm, "somewhere/else"))
	}
	s.looked()
	s.Ready()

	root, err := s.VCenter.Finder.Folder(t.Context(), "/")
	s.Must(err)
	_, err = root.CreateDatacenter(t.Context(), "empty")
	s.Must(err)
	for _, datacenter := range []string{"empty", "missing"} {
		s.Edit(func(p *pool) { p.Spec.VSphere.Datacenter = datacenter })
		s.looked()
		s.running(node)
		s.running(spare)
		s.Settle(1, 1)
	}
	s.scale(0)
	s.remove(s.Current())
	s.empty()
	require.Equal(t, 2, s.VCenter.Count(vcenter.Create))
}
