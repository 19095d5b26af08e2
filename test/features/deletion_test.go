package features

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
)

// Poolforge is down while the host comes back from its reclaim, so only what it did beforehand keeps the host unbound.
func TestADeletedMachineWithNoSpareGetsAnotherVM(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Apply(nil)
	w.ScaleTo(1)
	used := w.onlyVM()
	w.Until("the installed host has lost its approval", func() bool { return !w.agentOf(used).Spec.Approved })
	w.stopsCleanly(w.Worker)

	deleted := w.Machines()[0].Name
	w.remove(w.Hub.MachineKind.Object(w.ControlPlaneNamespace, deleted))
	w.Until("the host is back, and only the replacement Machine is left", func() bool {
		claims := w.AgentMachines()
		replaced := len(claims) == 1 && claims[0].Name != deleted
		return replaced && w.agentOf(used).Status.DebugInfo.State == "known-unbound"
	})

	w.run()
	w.Settle(1, 0)
	assert.NotEqual(t, used.InstanceUUID, w.onlyVM().InstanceUUID)
	assert.False(t, w.VCenter.HasFile(used.Disks()[0].File))
}

func TestADeletedNamespaceTakesItsVMsAlong(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	p := w.Apply(func(p *pool) { p.Spec.Scaling.Spares = 1 })
	w.scale(1)
	w.Settle(1, 1)

	w.deleteNamespace()

	w.Gone(p)
	assert.Empty(t, w.vms())
	assert.Empty(t, w.Members())
	assert.Empty(t, w.isoFiles())
}

// deleteNamespace plays the namespace controller, which the sandbox lacks. The Secret goes first, which is the worst order.
func (w world) deleteNamespace() {
	w.T.Helper()
	w.remove(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Namespace}})
	w.remove(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: sandbox.SecretName}})
	w.remove(w.NewPool())
	w.Must(w.Hub.Client.DeleteAllOf(w.T.Context(), &v1alpha1.VsphereAgent{}, client.InNamespace(w.Namespace)))
	w.remove(actors.InfraEnvKind.Object(w.Namespace, sandbox.InfraEnvName))
	w.remove(actors.NodePoolKind.Object(w.Namespace, sandbox.PoolName))
	w.remove(actors.HostedClusterKind.Object(w.Namespace, w.Name))
}
