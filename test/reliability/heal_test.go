package reliability

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// asRestored is what a backup keeps of an object's metadata.
func asRestored(m metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, Labels: m.Labels, Annotations: m.Annotations, Finalizers: m.Finalizers}
}

// The backup has no status, so only the notes in vCenter lead back to the VMs.
func TestARestoredPoolFindsItsVMsAndHealsThem(t *testing.T) {
	s := newSite(t, fastSurveys)
	node, spare := s.nodeAndSpare()
	s.Must(s.VCenter.Rename(t.Context(), node, "renamed"))
	_, err := s.product.Stop()
	s.Must(err)
	saved := s.Current()
	s.erase(saved.DeepCopy())
	s.Must(s.Hub.Client.Create(t.Context(), &pool{ObjectMeta: asRestored(saved.ObjectMeta), Spec: saved.Spec}))
	for _, va := range s.Members() {
		s.erase(va.DeepCopy())
		s.Must(s.Hub.Client.Create(t.Context(), &member{ObjectMeta: asRestored(va.ObjectMeta), Spec: va.Spec}))
	}
	s.restart()
	s.reports(node, v1alpha1.ConditionAgentUsable, "AgentBound")
	s.reports(spare, v1alpha1.ConditionAgentUsable, "AgentAvailable")
	s.looked()
	s.Settle(1, 1)
	s.running(node)
	s.running(spare)

	s.Must(s.VCenter.Destroy(t.Context(), node))
	s.Must(s.VCenter.PowerOff(t.Context(), spare))
	s.destroyed(spare)
	require.Equal(t, v1alpha1.PhaseBound, s.reports(node, v1alpha1.ConditionReady, "VMMissing").Status.VM.Phase)
	s.scale(0)
	s.Settle(0, 1)
	require.Equal(t, 3, s.VCenter.Count(vcenter.Create))
}
