package observe

import (
	"testing"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

func TestLikelyCauseOfTheProvidersSilence(t *testing.T) {
	seen := []string{"agentmachine.agent-install.openshift.io/deprovision"}
	failing := hub.AgentMachineStatus{Conditions: []hub.Condition{
		{Type: "AgentReserved", Status: metav1.ConditionFalse, Reason: "AgentNotYetFound", Message: "no cluster deployment"},
	}}
	for want, am := range map[string]*hub.AgentMachine{
		"not running":             {},
		"machines/user-data":      {ObjectMeta: metav1.ObjectMeta{Finalizers: seen}},
		"no cluster deployment":   {ObjectMeta: metav1.ObjectMeta{Finalizers: seen}, Status: failing},
		"cluster.x-k8s.io/paused": {ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"cluster.x-k8s.io/paused": "true"}}},
	} {
		machine := &hub.Machine{Spec: hub.MachineSpec{Bootstrap: hub.Bootstrap{DataSecretName: "user-data"}}}
		pair := hub.Pair{Key: types.NamespacedName{Namespace: "machines"}, Machine: machine, AgentMachine: am}
		assert.Contains(t, whySilent(pair), want)
	}
}

func TestAgentIsOfferedOnlyAfterItsInventory(t *testing.T) {
	selected := map[string]string{"pool": "a"}
	w := &World{Pool: hub.VSphere.ViewPool(&v1alpha1.VsphereAgentPool{}), NodePool: &hypershift.NodePool{}}
	w.Pool.Spec.Agent.Labels = selected
	w.NodePool.Spec.Platform.Agent = &hypershift.AgentNodePoolPlatform{AgentLabelSelector: &metav1.LabelSelector{MatchLabels: selected}}
	for name, c := range map[string]struct {
		state      string
		approved   bool
		labels     map[string]string
		configured bool
	}{
		"inventory":                       {"insufficient-unbound", false, nil, true},
		"none":                            {"discovering-unbound", false, nil, false},
		"none, and only approved":         {"discovering-unbound", true, nil, false},
		"none, but bound at once, anyhow": {"discovering-unbound", true, map[string]string{"pool": "a"}, true},
	} {
		agent := &hub.Agent{ObjectMeta: metav1.ObjectMeta{Labels: c.labels}, Spec: hub.AgentSpec{Approved: c.approved}}
		agent.Status.DebugInfo.State = c.state
		assert.Equal(t, c.configured, w.Configure(agent, w.Pool.NewMember("vm")), name)
		assert.Equal(t, c.configured, agent.Spec.Hostname != "", name)
	}
}
