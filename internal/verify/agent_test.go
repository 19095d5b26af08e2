package verify

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/problem"
)

func TestValidationsCountOnlyWithTheInventory(t *testing.T) {
	for name, c := range map[string]struct {
		edit  func(*hub.AgentStatus)
		disks []string
		lack  string
	}{
		"known":            {edit: func(*hub.AgentStatus) {}, lack: "^$"},
		"no inventory":     {edit: func(s *hub.AgentStatus) { s.Inventory = hub.Inventory{} }, lack: "inventory has not arrived"},
		"being discovered": {edit: func(s *hub.AgentStatus) { s.DebugInfo.State = "discovering-unbound" }, lack: "not been validated"},
		"no system disk":   {edit: func(*hub.AgentStatus) {}, disks: []string{"a", "b"}, lack: "system disk"},
		"failing": {lack: "too little RAM; no NTP", edit: func(s *hub.AgentStatus) {
			s.Conditions[0].Status = metav1.ConditionFalse
			s.ValidationsInfo = map[string]hub.Validations{
				"hardware": {{Status: "failure", Message: "too little RAM"}, {Status: "success", Message: "enough cores"}},
				"network":  {{Status: "failure", Message: "no NTP"}},
			}
		}},
	} {
		agent := &hub.Agent{Status: hub.AgentStatus{
			Conditions: []hub.Condition{{Type: "Validated", Status: metav1.ConditionTrue}, {Type: "Connected", Status: metav1.ConditionTrue}},
			DebugInfo:  hub.DebugInfo{State: "known-unbound"},
			Inventory:  hub.Inventory{SystemVendor: hub.SystemVendor{SerialNumber: "VMware-42"}},
		}}
		c.edit(&agent.Status)
		assert.Regexp(t, c.lack, lackOf(agent, c.disks), name)
	}
}

// runWithAgent returns a run whose approved Agent is not named after the VM, so that only its serial number tells.
func runWithAgent(calls interceptor.Funcs) *run {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(hub.AgentVersion, &hub.Agent{}, &hub.AgentList{},
		&hub.AgentMachine{}, &hub.AgentMachineList{}, &hub.Machine{}, &hub.MachineList{})
	r := (&command{}).newRun(newIdentity(client.ObjectKey{Namespace: "clusters", Name: "workers"}))
	r.record.AgentNamespace = "agents"
	agent := &hub.Agent{ObjectMeta: metav1.ObjectMeta{Namespace: "agents", Name: "hashed"}, Spec: hub.AgentSpec{Approved: true}}
	agent.Status.Inventory.SystemVendor.SerialNumber = "VMware-" + r.biosUUID()
	r.Hub = fake.NewClientBuilder().WithScheme(scheme).WithObjects(agent).WithInterceptorFuncs(calls).Build()
	return r
}

func TestFenceWithdrawsSomebodysApproval(t *testing.T) {
	r := runWithAgent(interceptor.Funcs{})
	_, err := r.fence(t.Context())
	require.NoError(t, err)
	stored, err := hub.Get[hub.Agent](t.Context(), r.Hub, client.ObjectKey{Namespace: "agents", Name: "hashed"})
	require.NoError(t, err)
	assert.True(t, stored.Fenced())
	assert.False(t, stored.Spec.Approved)
}

func TestFenceLosesToABindAfterTheProof(t *testing.T) {
	bindFirst := func(ctx context.Context, c client.WithWatch, fenced client.Object, patch client.Patch, _ ...client.PatchOption) error {
		agent, err := hub.Get[hub.Agent](ctx, c, client.ObjectKeyFromObject(fenced))
		require.NoError(t, err)
		agent.Labels = map[string]string{hub.LabelMachineRef: "workers-x8bq4"}
		require.NoError(t, c.Update(ctx, agent))
		return c.Patch(ctx, fenced, patch)
	}
	_, err := runWithAgent(interceptor.Funcs{Patch: bindFirst}).fence(t.Context())
	assert.True(t, problem.Is(err, reasonInUse), err)
}
