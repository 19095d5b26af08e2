package operations

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/preflight"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

// inheritance is what agent-forge-operator stored. The sandbox's actors make the Agents and AgentMachines afresh.
type inheritance struct {
	pool           v1alpha1.VsphereAgentPool
	node, newcomer v1alpha1.VsphereAgent
}

func parseInheritance(t *testing.T, text string) *inheritance {
	objects, err := preflight.ReadObjects(strings.NewReader(text))
	require.NoError(t, err)
	in := &inheritance{}
	for i, into := range []any{&in.pool, &in.node, &in.newcomer} {
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(objects[i].Object, into))
	}
	return in
}

func (in *inheritance) clusterOptions() sandbox.ClusterOptions {
	return sandbox.ClusterOptions{Selector: &metav1.LabelSelector{MatchLabels: in.pool.Spec.Agent.Labels}}
}

func TestTakeover(t *testing.T) {
	in := parseInheritance(t, read(t, "testdata/inherited.yaml"))
	r := rig.New(t, in.clusterOptions())
	in.pool.Status.ISO.URL = r.Image.URL()
	in.node.Status.VM.BIOSUUID, in.newcomer.Status.VM.BIOSUUID = uuid.NewString(), uuid.NewString()
	in.stage(r)
	takeOver(r, in)
}

func TestTakeoverOfRecordedObjects(t *testing.T) {
	dir := os.Getenv("POOLFORGE_COMPAT")
	if dir == "" {
		t.Skip("set POOLFORGE_COMPAT to a directory with agent-forge-operator's CRDs and a stored-objects.yaml")
	}
	t.Parallel()
	hub := bareHub(t)
	hub.Temporal = rig.Hub.Temporal
	sh := shellOn(t, hub)
	sh.run(0, "kubectl", "apply", "-f", filepath.Join(dir, "vsphereagentpools.yaml"), "-f", filepath.Join(dir, "vsphereagents.yaml"))
	awaitCRDs(sh)
	in := parseInheritance(t, read(t, filepath.Join(dir, "stored-objects.yaml")))
	r := rig.On(t, hub, in.clusterOptions())
	in.stage(r)
	applyCRDs(sh)
	takeOver(r, in)
}

func patch(r *rig.Rig, object client.Object, fields map[string]any) {
	text, err := json.Marshal(fields)
	r.Must(err)
	r.Must(r.Hub.Patch(r.T.Context(), object, string(text)))
}

// stage does what the old operator did: two unmarked VMs, two pinned AgentMachines, and one of each bound.
func (in *inheritance) stage(r *rig.Rig) {
	ctx, spec := r.T.Context(), &in.pool.Spec
	spec.HostedClusterRef.Name, spec.ControlPlaneNamespace = r.Name, r.ControlPlaneNamespace
	spec.InfraEnvRef.Name, spec.VSphere.CredentialsSecretRef.Name = sandbox.InfraEnvName, sandbox.SecretName
	iso := "[" + spec.VSphere.ISODatastore + "] " + in.pool.Status.ISO.Path
	r.Must(r.PlaceISO(ctx, iso))
	r.Must(r.Scale(ctx, 2))
	r.Until("two AgentMachines wait", func() bool { return len(r.AgentMachines()) == 2 })
	machines := r.AgentMachines()
	for i, va := range []*v1alpha1.VsphereAgent{&in.node, &in.newcomer} {
		_, err := r.VCenter.CreateVM(ctx, vcenter.ForeignVM{
			Name: va.Status.VM.Name, Folder: spec.VSphere.Folder, UUID: va.Status.VM.BIOSUUID, Notes: "ask the platform team", ISO: iso, PowerOn: true,
		})
		r.Must(err)
		va.Labels[v1alpha1.LabelAgentMachine] = machines[i].Name
		patch(r, actors.AgentMachineKind.Object(r.ControlPlaneNamespace, machines[i].Name), map[string]any{"spec": map[string]any{
			"agentLabelSelector": metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelAgentMachine: machines[i].Name}},
		}})
	}
	r.Until("both hosts register and both pins are seen", func() bool {
		return len(r.Agents()) == 2 && pins(r) == 2
	})
	agent, labels := actors.AgentName(in.node.Status.VM.BIOSUUID), maps.Clone(spec.Agent.Labels)
	labels[v1alpha1.LabelAgentMachine], labels[v1alpha1.LabelRole] = machines[0].Name, "worker"
	patch(r, actors.AgentKind.Object(r.AgentNamespace, agent), map[string]any{
		"metadata": map[string]any{"labels": labels}, "spec": map[string]any{"approved": true, "role": "worker", "hostname": in.node.Name},
	})
	r.Must(r.Await(ctx, rig.Patience, sandbox.Census{Machines: 2, RunningMachines: 1, VMs: 2, PoweredOn: 2, Agents: 2, BoundAgents: 1}))
	in.node.Status.VM.AgentRef = &corev1.ObjectReference{Kind: "Agent", Namespace: r.AgentNamespace, Name: agent}
	in.node.Status.VM.MachineRef = &corev1.ObjectReference{Kind: "Machine", Namespace: r.ControlPlaneNamespace, Name: machines[0].Name}

	store(r, &in.pool)
	for _, va := range []*v1alpha1.VsphereAgent{&in.node, &in.newcomer} {
		va.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&in.pool, v1alpha1.GroupVersion.WithKind("VsphereAgentPool"))}
		store(r, va)
	}
}

// store creates an object with its status.
func store(r *rig.Rig, object client.Object) {
	object.SetNamespace(r.Namespace)
	object.SetUID("")
	stored, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	r.Must(err)
	text, err := json.Marshal(map[string]any{"status": stored["status"]})
	r.Must(err)
	r.Must(r.Hub.Client.Create(r.T.Context(), object))
	r.Must(r.Hub.Client.Status().Patch(r.T.Context(), object, client.RawPatch(client.Merge.Type(), text)))
}

func pins(r *rig.Rig) int {
	return len(slices.DeleteFunc(r.AgentMachines(), func(m *actors.AgentMachine) bool {
		return m.Spec.AgentLabelSelector.MatchLabels[v1alpha1.LabelAgentMachine] == ""
	}))
}

func productOperations(r *rig.Rig) []vcenter.Operation {
	return slices.DeleteFunc(r.VCenter.Operations(), func(o vcenter.Operation) bool { return !o.ByProduct })
}

// takeOver follows docs/migration.md.
func takeOver(r *rig.Rig, in *inheritance) {
	t := r.T
	token := strings.Split(in.pool.Status.ISO.URL, "/")[4]
	require.Contains(t, r.Current().Status.ISO.URL, token)
	r.Until("the CRD has managementPolicy", func() bool {
		r.Edit(func(p *v1alpha1.VsphereAgentPool) { p.Spec.ManagementPolicy = v1alpha1.ObserveOnly })
		return r.Current().Spec.ManagementPolicy == v1alpha1.ObserveOnly
	})
	check(r, shellOn(t, r.Hub), 0, "-n", r.Namespace)
	r.Start()
	r.Condition(v1alpha1.ConditionPaused, metav1.ConditionTrue, "ObserveOnly")
	r.Until("the plan is to approve the second host", func() bool {
		return slices.ContainsFunc(r.Current().Status.PlannedActions, func(a v1alpha1.PlannedAction) bool { return a.Type == v1alpha1.ActionPatchAgent })
	})
	observed := r.Current().Status
	for _, action := range observed.PlannedActions {
		assert.Contains(t, []v1alpha1.ActionType{v1alpha1.ActionPatchAgent, v1alpha1.ActionPatchAgentMachine}, action.Type, action)
	}
	assert.NotContains(t, observed.ISO.URL, token)
	assert.Equal(t, 2, pins(r))
	assert.Len(t, slices.DeleteFunc(r.Agents(), func(a *actors.Agent) bool { return a.Spec.Approved }), 1, "nothing is approved")
	for call := range r.VCenter.Calls() {
		assert.NotRegexp(t, `_Task|PUT|CreateFolder|MakeDirectory`, call, "nothing is changed in vSphere")
	}

	r.Edit(func(p *v1alpha1.VsphereAgentPool) { p.Spec.ManagementPolicy = v1alpha1.FullControl })
	r.Settle(2, 0)
	r.Ready()
	for _, va := range []*v1alpha1.VsphereAgent{&in.node, &in.newcomer} {
		r.Until(va.Name+" is marked", func() bool {
			vm, _ := r.VCenter.VM(va.Status.VM.BIOSUUID)
			return strings.Contains(vm.Notes, v1alpha1.MarkerUID+"="+string(va.UID)) && strings.Contains(vm.Notes, "ask the platform team")
		})
	}
	assert.Empty(t, productOperations(r), "the switch creates, restarts and destroys nothing")
	assert.Zero(t, r.Current().Status.OutdatedVMs)
	assert.NotContains(t, r.Worker.Logs()+r.Starter.Logs(), token)

	r.ScaleTo(0)
	assert.Equal(t, 2, r.VCenter.Count(vcenter.Destroy))
	assert.Zero(t, r.VCenter.Count(vcenter.Create))
}
