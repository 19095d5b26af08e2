package features

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
)

// The Agent lives in a namespace of its own, gets its selected label from a classification, and waits for a person.
func TestAnAgentKeepsWhatOthersWriteToIt(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{
		SeparateAgentNamespace: true,
		Selector:               &metav1.LabelSelector{MatchLabels: map[string]string{actors.ClassificationPrefix + "size": "medium"}},
	})
	medium := actors.Classification{Key: "size", Value: "medium", Matches: func(i actors.Inventory) bool { return i.CPU.Count == 4 }}
	w.Tune(func(b *actors.Behavior) { b.Classifications = []actors.Classification{medium} })
	w.Apply(func(p *pool) {
		p.Spec.Agent.Approve = new(false)
		p.Spec.Agent.Role = "infra"
		p.Spec.Agent.Labels = map[string]string{"team": "blue"}
		p.Spec.Template.NamePrefix = "node"
	})
	w.scale(1)
	w.memberBecause("AwaitingApproval")
	vm := w.onlyVM()
	name := actors.AgentName(vm.UUID)
	assert.Regexp(t, "^node-[a-z0-9]{4}$", vm.Name)
	assert.Subset(t, w.rawAgent(name).Object["spec"], map[string]any{"approved": false, "hostname": vm.Name, "role": "worker"})
	assert.Equal(t, "infra", w.rawAgent(name).GetLabels()[v1alpha1.LabelRole])

	// The product's view of an Agent has neither field, and its cache leaves the inventory annotation out.
	foreign := map[string]any{"installerArgs": `["--append-karg","quiet"]`, "ignitionConfigOverrides": "{}"}
	w.patch(w.rawAgent(name), fmt.Sprintf(`{"metadata":{"labels":{"rack":"7"}},"spec":{"installerArgs":%q,"ignitionConfigOverrides":"{}"}}`, foreign["installerArgs"]))
	w.Edit(func(p *pool) { p.Spec.Agent.Labels["extra"] = "yes" })
	w.Until("the Agent has the new label", func() bool { return w.rawAgent(name).GetLabels()["extra"] == "yes" })
	patched := w.rawAgent(name)
	assert.Subset(t, patched.Object["spec"], foreign)
	assert.Equal(t, "7", patched.GetLabels()["rack"])
	assert.NotEmpty(t, patched.GetAnnotations()[actors.InventoryAnnotation])

	w.patch(patched, `{"spec":{"approved":true}}`)
	w.Settle(1, 0)
	assert.Equal(t, vm.UUID, w.onlyVM().UUID)
	assert.Equal(t, w.AgentNamespace, w.memberBecause("AgentBound").Status.VM.AgentRef.Namespace)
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
