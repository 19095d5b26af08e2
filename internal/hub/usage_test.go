package hub

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

const biosUUID = "42112233-4455-6677-8899-aabbccddeeff"

// scaleDown is a Machine at the provider's hook, with its Agent unbound and being reclaimed.
type scaleDown struct {
	agent   *Agent
	machine *Machine
	// unseen is a second AgentMachine that names the Agent, and that the cache does not show yet.
	unseen *AgentMachine
}

func claimOn(name string, agent *Agent) *AgentMachine {
	return &AgentMachine{
		ObjectMeta: metav1.ObjectMeta{Namespace: "machines", Name: name},
		Status:     AgentMachineStatus{AgentRef: &Ref{Name: agent.Name}},
	}
}

func newScaleDown() *scaleDown {
	s := &scaleDown{agent: &Agent{}, machine: &Machine{}}
	s.agent.ObjectMeta = metav1.ObjectMeta{Namespace: "agents", Name: AgentNames(biosUUID)[0]}
	s.agent.Status.DebugInfo.State = "reclaiming"
	s.machine.ObjectMeta = metav1.ObjectMeta{
		Namespace: "machines", Name: "dying", DeletionTimestamp: new(metav1.Now()), Finalizers: []string{"machine.cluster.x-k8s.io"},
		Annotations: map[string]string{providerHook: ""},
	}
	s.machine.Status.Conditions = []Condition{{Type: "Deleting", Status: metav1.ConditionTrue, Reason: "WaitingForPreTerminateHook"}}
	return s
}

func reader(objects ...client.Object) client.Client {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(schema.GroupVersion{Group: "hub.example", Version: "v1"},
		&Agent{}, &AgentList{}, &AgentMachine{}, &AgentMachineList{}, &Machine{}, &MachineList{})
	return fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).
		WithIndex(&Agent{}, IndexUUID, func(o client.Object) []string { return o.(*Agent).UUIDs() }).
		WithIndex(&AgentMachine{}, IndexAgent, func(o client.Object) []string { return []string{o.(*AgentMachine).AgentName()} }).
		WithIndex(&Machine{}, IndexAgent, func(o client.Object) []string { return []string{o.(*Machine).AgentName()} }).
		Build()
}

func (s *scaleDown) clients(t *testing.T) *Clients {
	live := []client.Object{s.agent, s.machine, claimOn("dying", s.agent)}
	var cached []client.Object
	for _, object := range live {
		stripped, err := strip(object.DeepCopyObject())
		require.NoError(t, err)
		cached = append(cached, stripped.(client.Object))
	}
	if s.unseen != nil {
		live = append(live, s.unseen)
	}
	return &Clients{Cache: reader(cached...), Live: reader(live...)}
}

func TestWhenAMachineHasLetGo(t *testing.T) {
	host := Host{BIOSUUID: biosUUID, AgentNamespace: "agents", MachineNamespace: "machines"}
	step := func(reason string) func(*scaleDown) {
		return func(s *scaleDown) { s.machine.Status.Conditions[0].Reason = reason }
	}
	for name, c := range map[string]struct {
		edit  func(*scaleDown)
		letGo bool
	}{
		"at the hook":   {func(*scaleDown) {}, true},
		"past the hook": {step("WaitingForInfrastructureDeletion"), true},
		"at the hook, v1beta1": {func(s *scaleDown) {
			s.machine.Status.Conditions = []Condition{{Type: "PreTerminateDeleteHookSucceeded", Status: metav1.ConditionFalse}}
		}, true},
		"fenced":              {func(s *scaleDown) { s.agent.Labels = map[string]string{LabelMachineRef: Fence} }, true},
		"before the drain":    {step("WaitingForPreDrainHook"), false},
		"draining":            {step("DrainingNode"), false},
		"detaching volumes":   {step("WaitingForVolumeDetach"), false},
		"not deleted":         {func(s *scaleDown) { s.machine.DeletionTimestamp = nil }, false},
		"another hook":        {func(s *scaleDown) { s.machine.Annotations[preTerminateHooks+"backup"] = "" }, false},
		"still in a cluster":  {func(s *scaleDown) { s.agent.Spec.ClusterDeploymentName = &Ref{Name: "c"} }, false},
		"labelled by another": {func(s *scaleDown) { s.agent.Labels = map[string]string{LabelMachineRef: "other"} }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScaleDown()
			c.edit(s)
			clients := s.clients(t)
			live, err := clients.LiveUsage(t.Context(), host)
			require.NoError(t, err)
			require.NotNil(t, live.Machine)
			assert.Equal(t, c.letGo, live.LetGo)
			cached, err := clients.CachedUsage(t.Context(), host)
			require.NoError(t, err)
			assert.Equal(t, c.letGo, cached.LetGo, "from the cache")
		})
	}

	t.Run("a stripped bind that the cache has not seen", func(t *testing.T) {
		s := newScaleDown()
		s.agent.Spec.Approved = true
		s.agent.Status.DebugInfo.State = "known-unbound"
		s.unseen = claimOn("successor", s.agent)
		usage, err := s.clients(t).LiveUsage(t.Context(), host)
		require.NoError(t, err)
		assert.False(t, usage.LetGo)
		assert.Equal(t, "successor", usage.Machine.Key.Name)
	})
}

func TestCacheLeavesOutTheInventoryAnnotations(t *testing.T) {
	agent := &Agent{}
	agent.Annotations = map[string]string{
		"agent.agent-install.openshift.io/inventory": "{}", "agent.agent-install.openshift.io/validations-info": "{}",
		corev1.LastAppliedConfigAnnotation: "{}", "agentMachineRefNamespace": "machines",
	}
	cached, err := CacheOptions(nil).DefaultTransform(agent)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"agentMachineRefNamespace": "machines"}, cached.(*Agent).Annotations)
}

func TestValidatedAloneIsNotHealthy(t *testing.T) {
	for name, c := range map[string]struct {
		state     string
		extra     Condition
		complaint string
	}{
		"examined":     {"known-unbound", Condition{}, ""},
		"no inventory": {"discovering-unbound", Condition{}, "its inventory has not arrived"},
		"in error":     {"error", Condition{Type: "Installed", Status: metav1.ConditionFalse, Reason: "InstallationFailed", Message: "no disk"}, "no disk"},
		"spec refused": {"known-unbound", Condition{Type: "SpecSynced", Status: metav1.ConditionFalse, Message: "bad role"}, "bad role"},
	} {
		t.Run(name, func(t *testing.T) {
			agent := &Agent{}
			agent.Status.DebugInfo.State = c.state
			agent.Status.Conditions = []Condition{
				{Type: "Validated", Status: metav1.ConditionTrue}, {Type: "Connected", Status: metav1.ConditionTrue}, c.extra,
			}
			assert.Equal(t, c.complaint == "", agent.Healthy())
			assert.Equal(t, c.complaint, agent.Complaint())
		})
	}
}
