package lifecycle

import (
	"testing"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// requireRefusal requires that a condition names a mistake, that the pool is not ready, and that nothing was made.
func (w *world) requireRefusal(kind, reason, field, remedy string) {
	w.t.Helper()
	message := w.poolSays(kind, reason)
	assert.Contains(w.t, message, field)
	assert.Contains(w.t, message, remedy)
	w.poolSays(v1alpha1.ConditionReady, reason)
	w.requireNoVMMade()
}

func TestAMistakeInTheSpecIsNamedAndCanBeCorrected(t *testing.T) {
	for _, mistake := range []struct {
		edit                             func(*poolResource)
		condition, reason, field, remedy string
	}{
		{
			func(pool *poolResource) { pool.Spec.HostedClusterRef.Name = "typo" },
			v1alpha1.ConditionDemandFound, "HostedClusterNotFound", "spec.hostedClusterRef", "correct the name",
		},
		{
			func(pool *poolResource) { pool.Spec.ControlPlaneNamespace = "typo" },
			v1alpha1.ConditionDemandFound, "WrongControlPlaneNamespace", "spec.controlPlaneNamespace", "remove it",
		},
		{
			func(pool *poolResource) { pool.Spec.Agent.Labels[poolLabel] = "typo" },
			v1alpha1.ConditionDemandFound, "LabelsNeverMatch", "spec.agent.labels", "change one",
		},
		{
			func(pool *poolResource) { pool.Spec.Agent.Labels["not a key"] = "x" },
			v1alpha1.ConditionDemandFound, "InvalidLabels", "spec.agent.labels", "correct it",
		},
		{
			func(pool *poolResource) { pool.Spec.NodePoolRef.Name = "typo" },
			v1alpha1.ConditionDemandFound, "NodePoolNotFound", "spec.nodePoolRef", "create it",
		},
		{
			func(pool *poolResource) { pool.Spec.InfraEnvRef.Name = "typo" },
			v1alpha1.ConditionInfraEnvAvailable, "InfraEnvNotFound", "spec.infraEnvRef", "create it",
		},
		{
			func(pool *poolResource) { pool.Spec.VSphere.CredentialsSecretRef.Name = "typo" },
			v1alpha1.ConditionVsphereReady, "SecretNotFound", "spec.vsphere.credentialsSecretRef", "create it",
		},
	} {
		t.Run(mistake.reason, func(t *testing.T) {
			run(t, func(w *world) {
				w.scale(1)
				w.apply(mistake.edit)
				w.requireRefusal(mistake.condition, mistake.reason, mistake.field, mistake.remedy)

				w.edit(func(pool *poolResource) { pool.Spec = newPool(poolName).Spec })
				w.settle()
				w.requireAtRest(1, 0)
				w.requireReady()
			})
		})
	}
}

func TestWhatThePoolNamesMayComeLater(t *testing.T) {
	run(t, func(w *world) {
		w.api.Delete(&hypershift.NodePool{ObjectMeta: named(poolName)})
		w.api.Delete(newInfraEnv())
		w.apply()
		w.requireRefusal(v1alpha1.ConditionDemandFound, "NodePoolNotFound", "spec.nodePoolRef", "create it")

		w.addNodePool(poolName)
		w.scale(1)
		w.settle()
		w.poolSays(v1alpha1.ConditionDemandFound, "Observed")
		w.requireRefusal(v1alpha1.ConditionInfraEnvAvailable, "InfraEnvNotFound", "spec.infraEnvRef", "create it")

		w.create(newInfraEnv())
		w.settle()
		w.requireAtRest(1, 0)
		w.requireReady()
	})
}
