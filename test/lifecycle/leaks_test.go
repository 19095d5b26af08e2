package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

// deleteNamespace plays the namespace controller, and HyperShift's reaction to it.
func (w *world) deleteNamespace() {
	w.api.Delete(find[*corev1.Namespace](w, namespace))
	w.api.Delete(find[*corev1.Secret](w, "credentials"))
	w.api.Delete(w.pool())
	for _, member := range w.members() {
		w.api.Delete(member)
	}
	w.deleteInfraEnv()
	w.scale(0)
}

func TestADeletedNamespaceTakesItsVMsAlongOnceTheirMachinesAreGone(t *testing.T) {
	run(t, func(w *world) {
		w.apply(spares(1))
		w.scaleTo(1)
		w.hub.holdDrain = true
		w.deleteNamespace()
		w.settle()
		assert.True(t, w.onlyVM().PoweredOn)

		w.hub.holdDrain = false
		w.settle()
		w.requireAtRest(0, 0)
		assert.Nil(t, w.pool())
		assert.Empty(t, w.cloud.Images())
	})
}

func TestALostLoginIsReportedWithARemedyThatWorksInATerminatingNamespace(t *testing.T) {
	run(t, func(w *world) {
		vm := w.spare()
		w.cloud.LoginLost = true
		w.deleteNamespace()
		w.settle()
		assert.Contains(t, w.poolSays(v1alpha1.ConditionDeleting, "LoginLost"), vm.Name)

		w.create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Namespace: "rescue", Name: "credentials", Annotations: map[string]string{v1alpha1.AnnotationAllowedNamespaces: namespace},
		}})
		w.edit(func(pool *poolResource) { pool.Spec.VSphere.CredentialsSecretRef.Namespace = "rescue" })
		w.settle()
		w.requireAtRest(0, 0)
	})
}

func TestASecretThatIsDeletedByItselfEndsTheUseOfItsLogin(t *testing.T) {
	run(t, func(w *world) {
		vm := w.spare()
		w.api.Delete(find[*corev1.Secret](w, "credentials"))
		w.api.Delete(w.pool())
		w.settle()
		assert.True(t, w.exists(vm))
		w.poolSays(v1alpha1.ConditionDeleting, "SecretNotFound")
	})
}

func TestACreateThatThePlatformAcceptsLateIsNotLeakedWithItsPool(t *testing.T) {
	run(t, func(w *world) {
		w.apply()
		w.failDomain("")
		w.edit(spares(1))
		w.until("the call has been sent", func() bool { return len(w.members()) == 1 && w.members()[0].Status.Record.CreatingSince != nil })
		member := w.members()[0]
		marker := platform.Marker{UID: string(member.UID), Name: member.Name, Pool: namespace + "/" + poolName, Disks: 1}
		time.AfterFunc(50*time.Second, func() {
			w.cloud.Add(fake.VM{Name: member.Name, BIOSUUID: member.Status.VM.BIOSUUID, InstanceUUID: string(member.UID), Marker: marker})
		})
		w.api.Delete(w.pool())
		w.pass(3 * time.Minute)
		assert.Nil(t, w.pool())
		assert.Empty(t, w.cloud.VMs())
		assert.Equal(t, 1, w.cloud.Count("Destroy"))
	})
}

func TestAReleaseThatHangsIsReported(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		w.onCall("PowerOff", func() {
			time.Sleep(29 * time.Minute)
			w.planOnly()
			w.poolSays(v1alpha1.ConditionVMsHealthy, "Healthy")
			time.Sleep(time.Minute)
			w.planOnly()
			assert.Contains(t, w.poolSays(v1alpha1.ConditionVMsHealthy, "ReleaseOverdue"), node.Name)
		})
		w.scale(0)
		w.until("the step has given up", func() bool { return len(w.product.failures) > 0 })
		w.memberSays(node, v1alpha1.ConditionReleasing, "ReleaseStuck")
		w.settle()
		w.requireAtRest(0, 0)
	})
}

func TestADrainThatHangsIsReported(t *testing.T) {
	run(t, func(w *world) {
		w.node()
		w.hub.holdDrain = true
		w.scale(0)
		w.pass(31 * time.Minute)
		assert.Contains(t, w.poolSays(v1alpha1.ConditionVMsHealthy, "ReleaseOverdue"), "machine-1 has not let go")
	})
}

func TestHandMadeVMsCountAgainstMaxSize(t *testing.T) {
	run(t, func(w *world) {
		w.apply(ceiling(1))
		w.makeByHand("one")
		w.round()
		w.makeByHand("two")
		w.makeByHand("three")
		w.settle()
		assert.Equal(t, "one", w.onlyVM().Name)
		w.poolSays(v1alpha1.ConditionVMsHealthy, "MaxSizeReached")

		w.edit(ceiling(3))
		w.settle()
		w.requireAtRest(0, 3)
	})
}

func TestARolloutNeitherRemovesAHandMadeVMNorWaitsForIt(t *testing.T) {
	run(t, func(w *world) {
		node := w.node(rollingUpdate)
		w.makeByHand("pet")
		w.settle()
		w.edit(moreCPUs)
		w.settle()
		assert.False(t, w.exists(node))
		// The replacement Machine has taken the free Agent, and the rollout leaves it at that.
		assert.Equal(t, "pet", w.onlyVM().Name)
		w.requireAtRest(1, 0)
	})
}

func TestADeletedInfraEnvIsNamedAsTheCause(t *testing.T) {
	run(t, func(w *world) {
		memory.Edit(w.api, newInfraEnv(), func(infraEnv *hub.InfraEnv) { infraEnv.Spec.AgentLabels = map[string]string{poolLabel: poolName} })
		node := w.node(func(pool *poolResource) { pool.Spec.Agent.Labels = map[string]string{"other": "label"} })
		w.deleteInfraEnv()
		w.settle()
		w.poolSays(v1alpha1.ConditionReady, "InfraEnvNotFound")
		assert.Contains(t, w.memberSays(node, v1alpha1.ConditionReady, "AgentMissing"), "InfraEnv")
		w.scaleTo(0)
	})
}
