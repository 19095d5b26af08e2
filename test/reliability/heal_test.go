package reliability

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func TestVMWithoutAgentIsReplaced(t *testing.T) {
	s := newSite(t)
	s.Tune(func(b *actors.Behavior) { b.NeverRegister = true })
	s.Apply(func(p *pool) { p.Spec.Agent.DiscoveryTimeout, p.Spec.Agent.HoldOnFailure = "2s", "1h" })
	s.scale(1)
	failed := s.vmIn(v1alpha1.PhaseOrphaned)
	s.reports(failed, v1alpha1.ConditionAgentUsable, "DiscoveryTimeout")
	s.Edit(func(p *pool) { p.Spec.Agent.HoldOnFailure = "" })
	s.destroyed(failed)
	s.Edit(func(p *pool) { p.Spec.Agent.DiscoveryTimeout = "30m" })
	s.Tune(func(b *actors.Behavior) { b.NeverRegister = false })
	s.exact(1)
}

func TestRepeatedFailuresBackOffAndQuoteTheValidation(t *testing.T) {
	const complaint = "Host couldn't synchronize with any NTP server"
	s := newSite(t)
	s.Tune(func(b *actors.Behavior) { b.FailValidation = complaint })
	s.Apply(func(p *pool) { p.Spec.Agent.DiscoveryTimeout = "3s" })
	s.scale(1)
	var last v1alpha1.Backoff
	waitAfter := func(failures int32) time.Duration {
		s.Until("more VMs have failed", func() bool {
			if backoff := s.Current().Status.Backoff; backoff != nil {
				last = *backoff
			}
			return last.Failures >= failures
		})
		return last.RetryAt.Sub(last.LastFailure.Time)
	}
	earlier := waitAfter(2)
	require.Positive(t, earlier)
	made, notBefore := s.VCenter.Count(vcenter.Create), last.RetryAt.Time
	require.Greater(t, waitAfter(last.Failures+1), earlier)
	for _, op := range s.VCenter.Operations() {
		if op.Kind == vcenter.Create {
			made--
			require.False(t, made < 0 && op.Time.Before(notBefore), "%v ignored the back-off", op)
		}
	}
	s.Until("the pool quotes the validation", func() bool {
		return strings.Contains(s.Condition(v1alpha1.ConditionVMsHealthy, metav1.ConditionFalse, "RepeatedFailures").Message, complaint)
	})
	s.Tune(func(b *actors.Behavior) { b.FailValidation = "" })
	s.Edit(func(p *pool) { p.Spec.Agent.DiscoveryTimeout = "30m" })
	s.exact(1)
	require.Nil(t, s.Current().Status.Backoff)
}

func TestVMsChangedBehindOurBack(t *testing.T) {
	s := newSite(t, fastSurveys)
	node, spare := s.nodeAndSpare()
	s.Must(s.VCenter.PowerOff(t.Context(), node))
	s.Must(s.VCenter.PowerOff(t.Context(), spare))
	s.reports(node, v1alpha1.ConditionReady, "VMPoweredOff")
	s.Condition(v1alpha1.ConditionVMsHealthy, metav1.ConditionFalse, "VMPoweredOff")
	s.destroyed(spare)
	s.Must(s.VCenter.PowerOn(t.Context(), node))
	s.Settle(1, 1)
	s.Ready()
	s.running(node)

	spare = s.vmIn(v1alpha1.PhaseAvailable)
	s.Must(s.VCenter.Destroy(t.Context(), node))
	s.Must(s.VCenter.Destroy(t.Context(), spare))
	s.memberWhere("replaces the spare", func(va *member) bool {
		return va.Status.VM.Phase == v1alpha1.PhaseAvailable && va.Status.VM.BIOSUUID != spare.UUID
	})
	require.Equal(t, v1alpha1.PhaseBound, s.reports(node, v1alpha1.ConditionReady, "VMMissing").Status.VM.Phase)
	s.scale(0)
	s.Settle(0, 1)
	require.Equal(t, 4, s.VCenter.Count(vcenter.Create))
}

func TestSpareWhoseAgentWasDeletedIsReplaced(t *testing.T) {
	s := newSite(t)
	s.Apply(spares(1))
	spare := s.vmIn(v1alpha1.PhaseAvailable)
	s.erase(s.agentOf(spare))
	s.destroyed(spare)
	s.Settle(0, 1)
}

// asRestored is what a backup keeps of an object's metadata.
func asRestored(m metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, Labels: m.Labels, Annotations: m.Annotations, Finalizers: m.Finalizers}
}

func TestRestoreFromBackup(t *testing.T) {
	t.Parallel()
	for name, backup := range map[string]struct{ pool, status bool }{
		"everything":          {pool: true, status: true},
		"without status":      {pool: true},
		"VsphereAgents alone": {},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			node, spare := s.nodeAndSpare()
			s.Must(s.VCenter.Rename(t.Context(), node, "renamed"))
			_, err := s.product.Stop()
			s.Must(err)
			saved, members := s.Current(), s.Members()
			if backup.pool {
				s.erase(saved.DeepCopy())
				restored := &pool{ObjectMeta: asRestored(saved.ObjectMeta), Spec: saved.Spec}
				s.Must(s.Hub.Client.Create(t.Context(), restored))
				if restored.Status = saved.Status; backup.status {
					s.Must(s.Hub.Client.Status().Update(t.Context(), restored))
				}
			}
			for _, va := range members {
				s.erase(va.DeepCopy())
				restored := &member{ObjectMeta: asRestored(va.ObjectMeta), Spec: va.Spec}
				s.Must(s.Hub.Client.Create(t.Context(), restored))
				if restored.Status = va.Status; backup.status {
					s.Must(s.Hub.Client.Status().Update(t.Context(), restored))
				}
			}
			s.restart()
			s.reports(node, v1alpha1.ConditionAgentUsable, "AgentBound")
			s.reports(spare, v1alpha1.ConditionAgentUsable, "AgentAvailable")
			s.looked()
			s.Settle(1, 1)
			s.running(node)
			s.running(spare)
			s.Edit(spares(0))
			s.ScaleTo(0)
			require.Equal(t, 2, s.VCenter.Count(vcenter.Create))
		})
	}
}

func TestMarkerAloneNeverDestroys(t *testing.T) {
	s := newSite(t, fastSurveys)
	s.Apply(nil)
	s.Ready()
	stray, err := s.VCenter.CreateVM(t.Context(), vcenter.ForeignVM{Name: "stray", PowerOn: true, Notes: v1alpha1.MarkerUID + "=lost\n" +
		v1alpha1.MarkerName + "=stray\n" + v1alpha1.MarkerPool + "=" + s.ref().String()})
	s.Must(err)
	require.Contains(t, s.Condition(v1alpha1.ConditionStrayVMs, metav1.ConditionTrue, "NoVsphereAgent").Message, "stray")

	va := &member{Spec: v1alpha1.VsphereAgentSpec{PoolRef: v1alpha1.LocalObjectReference{Name: s.ref().Name}}}
	va.Namespace, va.Name = s.Namespace, "stray"
	s.Must(s.Hub.Client.Create(t.Context(), va))
	s.reports(stray, v1alpha1.ConditionProvisioned, "Adopted")
	s.Edit(func(p *pool) { p.Spec.Agent.DiscoveryTimeout = "1s" })
	s.reports(stray, v1alpha1.ConditionAgentUsable, "DiscoveryTimeout")
	s.looked()
	s.remove(s.Current())
	s.Gone(s.NewPool())
	s.running(stray)
	require.Zero(t, s.VCenter.Count(vcenter.Create))
}

func TestNodeWhoseVsphereAgentWasErasedIsReported(t *testing.T) {
	s := newSite(t, fastSurveys)
	node := s.node(nil)
	s.erase(&s.Members()[0])
	require.Contains(t, s.Condition(v1alpha1.ConditionStrayVMs, metav1.ConditionTrue, "NoVsphereAgent").Message, node.Name)
	s.remove(s.Current())
	s.Gone(s.NewPool())
	s.running(node)
}
