package verify

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

func TestValidationsCountOnlyWithTheInventory(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*hub.AgentStatus)
		lack string
	}{
		"known":            {edit: func(*hub.AgentStatus) {}, lack: "^$"},
		"no inventory":     {edit: func(s *hub.AgentStatus) { s.Inventory = hub.Inventory{} }, lack: "inventory has not arrived"},
		"being discovered": {edit: func(s *hub.AgentStatus) { s.DebugInfo.State = "discovering-unbound" }, lack: "not been validated"},
		"refused": {lack: "refuses .* role.*: no such role", edit: func(s *hub.AgentStatus) {
			s.Conditions = append(s.Conditions, hub.Condition{Type: "SpecSynced", Status: metav1.ConditionFalse, Message: "no such role"})
		}},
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
		assert.Regexp(t, c.lack, lackOf(agent), name)
	}
}

func TestAgentGetsThePoolsSpecAndNothingThatOffersIt(t *testing.T) {
	r := newTestRun()
	r.Subject.Pool.Spec.Agent = v1alpha1.AgentSpec{Role: "infra", Labels: map[string]string{"pool": "workers"}}
	r.record.Disks = []string{"6000C29-AA", "6000C29-BB"}
	agent := &hub.Agent{}
	assert.Equal(t, lacksInventory, r.setSpec(agent))
	agent.Status.DebugInfo.State = "known-unbound"
	assert.Equal(t, lacksSystemDisk, r.setSpec(agent))
	assert.Zero(t, agent.Spec)

	agent.Status.Inventory.Disks = []hub.Disk{{ID: "data", Serial: "6000c29bb"}, {ID: "system", Serial: "6000c29aa"}}
	assert.Empty(t, r.setSpec(agent))
	assert.Equal(t, hub.AgentSpec{Hostname: r.name, Role: "worker", InstallationDiskID: "system"}, agent.Spec)
	assert.Zero(t, agent.ObjectMeta)
}
