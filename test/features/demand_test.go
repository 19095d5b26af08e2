package features

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func TestSelectorsAndBareMetal(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{
		SeparateAgentNamespace: true,
		InfraEnvLabels:         map[string]string{"site": "north"},
		Selector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "size", Operator: metav1.LabelSelectorOpIn, Values: []string{"small", "large"}},
			{Key: "tier", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"gold"}},
			{Key: "site", Operator: metav1.LabelSelectorOpExists},
			{Key: "reserved", Operator: metav1.LabelSelectorOpDoesNotExist},
		}},
	})
	metal := func(labels map[string]string) string {
		name, err := w.AddBareMetalAgent(t.Context(), labels)
		w.Must(err)
		return name
	}
	fits := metal(map[string]string{"size": "large", "site": "south"})
	versions := map[string]string{}
	for _, labels := range []map[string]string{
		{"size": "huge", "site": "south"},
		{"size": "small", "site": "south", "tier": "gold"},
		{"size": "small"},
		{"size": "small", "site": "south", "reserved": ""},
	} {
		name := metal(labels)
		versions[name] = w.rawAgent(name).GetResourceVersion()
	}
	before := w.rawAgent(fits)
	// Another NodePool's Machine waits throughout, and is none of this pool's business.
	w.Must(w.AddNodePool(t.Context(), "others", nil))
	w.Must(w.ScaleNodePool(t.Context(), "others", 1))

	p := w.Apply(func(p *pool) { p.Spec.Agent.Labels = map[string]string{"size": "small"} })
	w.Ready()
	w.scale(2)
	w.await(sandbox.Census{Machines: 3, RunningMachines: 2, VMs: 1, PoweredOn: 1, Agents: 6, BoundAgents: 2, FreeAgents: 4, VsphereAgents: 1})
	w.counts(v1alpha1.Counts{AgentMachines: 2, DesiredReplicas: 2, MatchingAgents: 4, BoundAgents: 1, AvailableAgents: 3, VMs: 1})
	assert.Equal(t, w.AgentNamespace, w.memberBecause("AgentBound").Status.VM.AgentRef.Namespace)

	w.scale(0)
	w.remove(p)
	w.Gone(p)
	w.await(sandbox.Census{Machines: 1, Agents: 5, FreeAgents: 5})
	assert.Equal(t, 1, w.VCenter.Count(vcenter.Create))
	after := w.rawAgent(fits)
	assert.Equal(t, before.GetLabels(), after.GetLabels())
	assert.Equal(t, before.Object["spec"], after.Object["spec"])
	for name, version := range versions {
		assert.Equal(t, version, w.rawAgent(name).GetResourceVersion())
	}
}

// The AgentMachines are paused, which keeps the provider from rewriting their conditions. A paused one takes
// no Agent, so it counts as waiting but gets no VM.
func TestDemandOnEitherCondition(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	for name, conditions := range map[string][2]string{
		"reserved": {"AgentReserved", "NoSuitableAgents"}, "ready": {"Ready", "NoSuitableAgents"}, "broken": {"AgentReserved", "AgentNotYetFound"},
	} {
		am := actors.AgentMachineKind.Object(w.ControlPlaneNamespace, name)
		am.SetAnnotations(map[string]string{actors.NodePoolAnnotation: w.Namespace + "/" + sandbox.PoolName, "cluster.x-k8s.io/paused": "true"})
		am.Object["spec"] = map[string]any{}
		w.create(am)
		w.Must(w.Hub.Client.Status().Patch(t.Context(), am, client.RawPatch(types.MergePatchType, fmt.Appendf(nil,
			`{"status":{"ready":false,"conditions":[{"type":%q,"status":"False","reason":%q,"message":"","lastTransitionTime":"2026-01-01T00:00:00Z"}]}}`,
			conditions[0], conditions[1]))))
	}
	w.Apply(nil)
	w.counts(v1alpha1.Counts{AgentMachines: 3, DesiredReplicas: 3, WaitingAgentMachines: 2, UnreadyAgentMachines: 3, AgentMachinesWithoutAgent: 3})
	w.Condition(v1alpha1.ConditionISOReady, yes, "ISOReady")
	w.requireNothingCreated()
}

func TestApprovalByAPerson(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Apply(func(p *pool) { p.Spec.Agent.Approve, p.Spec.Template.NamePrefix = new(false), "node" })
	w.scale(1)
	w.memberBecause("AwaitingApproval")
	vm := w.onlyVM()
	name := actors.AgentName(vm.UUID)
	assert.Regexp(t, "^node-[a-z0-9]{4}$", vm.Name)
	assert.Subset(t, w.rawAgent(name).Object["spec"], map[string]any{"approved": false, "hostname": vm.Name})

	// The product's view of an Agent has neither field.
	foreign := map[string]any{"installerArgs": `["--append-karg","quiet"]`, "ignitionConfigOverrides": "{}"}
	w.patch(w.rawAgent(name), fmt.Sprintf(`{"metadata":{"labels":{"rack":"7"}},"spec":{"installerArgs":%q,"ignitionConfigOverrides":"{}"}}`, foreign["installerArgs"]))
	w.Edit(func(p *pool) { p.Spec.Agent.Labels["extra"] = "yes" })
	w.Until("the Agent has the new label", func() bool { return w.rawAgent(name).GetLabels()["extra"] == "yes" })
	assert.Subset(t, w.rawAgent(name).Object["spec"], foreign)
	assert.Equal(t, "7", w.rawAgent(name).GetLabels()["rack"])

	// Waiting for a person is no failure, however long it takes.
	w.Edit(func(p *pool) { p.Spec.Agent.DiscoveryTimeout = "1s" })
	w.Condition(v1alpha1.ConditionVMsHealthy, yes, "Healthy")
	require.False(t, w.agentOf(vm).Spec.Approved)

	w.patch(w.rawAgent(name), `{"spec":{"approved":true}}`)
	w.Settle(1, 0)
	assert.Equal(t, vm.UUID, w.onlyVM().UUID)
}

func TestHandMadeVsphereAgent(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{AutoApprove: true})
	va := &v1alpha1.VsphereAgent{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "by-hand", Annotations: map[string]string{v1alpha1.AnnotationVMName: "Build_01"}},
		Spec:       v1alpha1.VsphereAgentSpec{PoolRef: v1alpha1.LocalObjectReference{Name: sandbox.PoolName}},
	}
	w.Apply(nil)
	w.create(va)
	w.memberBecause("AgentAvailable")
	w.Settle(0, 1)
	vm := w.onlyVM()
	assert.Equal(t, "Build_01", vm.Name)
	assert.Equal(t, "build-01", w.agentOf(vm).Spec.Hostname)

	w.ScaleTo(1)
	assert.Equal(t, 1, w.VCenter.Count(vcenter.Create), "the VM counts as the pool's capacity")
	w.remove(va)
	w.memberBecause("WaitingForMachine")
	w.ScaleTo(0)
}

func TestOverlappingPools(t *testing.T) {
	shared := &metav1.LabelSelector{MatchLabels: map[string]string{"site": "north"}}
	w := running(t, sandbox.ClusterOptions{Selector: shared})
	w.Must(w.AddNodePool(t.Context(), "large", shared))
	cpus := map[string]int32{sandbox.PoolName: 4, "large": 8}
	for name := range cpus {
		p := w.NewPoolFor(name)
		p.Spec.Agent.Labels, p.Spec.Template.NumCPUs = shared.MatchLabels, cpus[name]
		w.create(p)
	}
	assert.Contains(t, w.ConditionOf("large", v1alpha1.ConditionSelectorOverlap, yes, "SelectorsOverlap").Message, "/workers")
	assert.Contains(t, w.Condition(v1alpha1.ConditionSelectorOverlap, yes, "SelectorsOverlap").Message, "/large")

	// The large pool's Machine waits first and cannot get a VM, so only its narrowed selector keeps it from a small one.
	large := w.NewPoolFor("large")
	w.patch(large, `{"spec":{"scaling":{"maxSize":0}}}`)
	w.Must(w.ScaleNodePool(t.Context(), "large", 1))
	w.ConditionOf("large", v1alpha1.ConditionCapacitySatisfied, no, "MaxSizeReached")
	w.Edit(func(p *pool) { p.Spec.Scaling.Spares = 1 })
	w.memberBecause("AgentAvailable")
	w.patch(large, `{"spec":{"scaling":null}}`)
	w.Settle(1, 1)
	for _, vm := range w.vms() {
		assert.Equal(t, vm.CPUs == cpus["large"], w.agentOf(vm).Bound(), vm.Name)
	}
}

func TestYoungerPoolOnANodePoolRefuses(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	older := w.Apply(nil)
	w.ScaleTo(1)
	younger := w.NewPool()
	younger.Name, younger.Spec.Scaling.Spares = "another", 1
	w.create(younger)
	assert.Contains(t, w.ConditionOf("another", v1alpha1.ConditionReady, no, "NodePoolTaken").Message, "spec.nodePoolRef: the older pool workers")
	w.ConditionOf("another", v1alpha1.ConditionISOReady, yes, "ISOReady")
	w.Ready()
	assert.Len(t, w.Members(), 1)

	w.remove(older)
	w.ConditionOf("another", v1alpha1.ConditionDemandFound, yes, "Observed")
	w.Settle(1, 1)
}
