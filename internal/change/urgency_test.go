package change

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
)

func TestOnlyWhatHoldsNothingUpIsMereProgress(t *testing.T) {
	agent := func(state string, approved bool) *hub.Agent {
		agent := &hub.Agent{}
		agent.Status.DebugInfo.State = state
		agent.Spec.Approved = approved
		return agent
	}
	started := &v1alpha1.VsphereAgent{}
	started.Status.Format = 2
	started.Status.Record.PoweredOnAt = new(metav1.Now())
	stopped := started.DeepCopy()
	stopped.Status.Progress.Trouble.Reason = "VMPoweredOff"

	for name, test := range map[string]struct {
		object client.Object
		want   Urgency
	}{
		"an edited pool":             {&v1alpha1.VsphereAgentPool{}, Demand},
		"a deleted Machine":          {&hub.Machine{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now())}}, Demand},
		"a new ISO":                  {&hub.InfraEnv{}, Work},
		"an Agent to approve":        {agent("known-unbound", false), Work},
		"an approval to withdraw":    {agent("added-to-existing-cluster", true), Work},
		"a stopped VM":               {stopped, Work},
		"a record made by hand":      {&v1alpha1.VsphereAgent{}, Work},
		"a started VM":               {started, PowerOn},
		"an Agent with no inventory": {agent("discovering-unbound", false), Progress},
		"an installation":            {agent("installing", true), Progress},
		"a Machine that runs":        {&hub.Machine{}, Progress},
	} {
		assert.Equal(t, test.want, UrgencyOf(test.object), name)
	}
}
