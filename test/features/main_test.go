// Package features tests what Poolforge does when nothing breaks, judged by vCenter and the API server.
// It has each feature's main path, and what depends on the real parts. The other cases are in test/lifecycle.
package features

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

func TestMain(m *testing.M) {
	rig.Main(m, sandbox.HubOptions{Temporal: rig.LeanTemporal()})
}

type pool = v1alpha1.VsphereAgentPool

const (
	yes = metav1.ConditionTrue
	no  = metav1.ConditionFalse

	// oftenSurvey is for tests that wait for the pool to notice something in vCenter.
	oftenSurvey = "--vsphere-check-interval=2s"
)

// world is a rig with the look-ups that these tests share.
type world struct{ *rig.Rig }

// running returns a world with `poolforge run` started, and no pool yet.
func running(t *testing.T, options sandbox.ClusterOptions, args ...string) world {
	t.Helper()
	w := world{rig.New(t, options)}
	w.run(args...)
	return w
}

func (w world) run(args ...string) {
	w.T.Helper()
	w.Worker = w.Process("run", func(o *sandbox.ProductOptions) { o.Args = args })
	w.Must(w.Worker.Start(w.T.Context()))
}

func (w world) scale(replicas int) {
	w.T.Helper()
	w.Must(w.Scale(w.T.Context(), replicas))
}

func (w world) create(object client.Object) {
	w.T.Helper()
	w.Must(w.Hub.Client.Create(w.T.Context(), object))
}

func (w world) remove(object client.Object) {
	w.T.Helper()
	w.Must(w.Hub.Client.Delete(w.T.Context(), object))
}

func (w world) patch(object client.Object, patch string) {
	w.T.Helper()
	w.Must(w.Hub.Patch(w.T.Context(), object, patch))
}

func (w world) annotate(key, value string) {
	w.T.Helper()
	w.Edit(func(p *pool) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value) })
}

func (w world) await(want sandbox.Census) {
	w.T.Helper()
	w.Must(w.Await(w.T.Context(), rig.Patience, want))
}

// poolWhere waits until the pool has acted on its present spec and passes a test.
func (w world) poolWhere(what string, holds func(*pool) bool) (p *pool) {
	w.T.Helper()
	w.Until(what, func() bool {
		p = w.Current()
		return p.Status.ObservedGeneration == p.Generation && holds(p)
	})
	return p
}

func (w world) counts(want v1alpha1.Counts) *pool {
	w.T.Helper()
	return w.poolWhere(fmt.Sprintf("the counts are %+v", want), func(p *pool) bool { return p.Status.Counts == want })
}

func (w world) lacks(condition string) {
	w.T.Helper()
	w.poolWhere(condition+" is gone", func(p *pool) bool { return meta.FindStatusCondition(p.Status.Conditions, condition) == nil })
}

// memberWhere waits for a VsphereAgent that passes a test.
func (w world) memberWhere(what string, holds func(v1alpha1.VsphereAgent) bool) (found *v1alpha1.VsphereAgent) {
	w.T.Helper()
	w.Until(what, func() bool {
		members := w.Members()
		i := slices.IndexFunc(members, holds)
		if i >= 0 {
			found = &members[i]
		}
		return found != nil
	})
	return found
}

func (w world) memberBecause(reason string) *v1alpha1.VsphereAgent {
	w.T.Helper()
	return w.memberWhere("a VM's reason is "+reason, func(va v1alpha1.VsphereAgent) bool { return va.Status.VM.Reason == reason })
}

func (w world) onlyVM() vcenter.VM {
	w.T.Helper()
	vms := w.vms()
	require.Len(w.T, vms, 1)
	return vms[0]
}

// vms leaves templates out.
func (w world) vms() []vcenter.VM {
	return slices.DeleteFunc(w.VCenter.VMs(), func(vm vcenter.VM) bool { return vm.Template })
}

func (w world) agentOf(vm vcenter.VM) *actors.Agent {
	w.T.Helper()
	agents := w.Agents()
	i := slices.IndexFunc(agents, func(a *actors.Agent) bool { return a.Name == actors.AgentName(vm.UUID) })
	require.GreaterOrEqual(w.T, i, 0, "%s has no Agent", vm.Name)
	return agents[i]
}

// rawAgent reads an Agent with all its fields from the API server.
func (w world) rawAgent(name string) *unstructured.Unstructured {
	w.T.Helper()
	agent := actors.AgentKind.Object(w.AgentNamespace, name)
	w.Must(w.Hub.Client.Get(w.T.Context(), client.ObjectKeyFromObject(agent), agent))
	return agent
}

func (w world) event(kind, reason string) {
	w.T.Helper()
	w.Eventually(func() error {
		events, err := w.Events(w.T.Context())
		w.Must(err)
		for _, e := range events {
			if e.InvolvedObject.Kind == kind && e.Reason == reason {
				return nil
			}
		}
		return fmt.Errorf("no Event %s on a %s", reason, kind)
	})
}

// isoFiles lists the files in the pool's default ISO directory and beside it.
func (w world) isoFiles() []string {
	w.T.Helper()
	files, err := w.VCenter.Files(onISOStore("agent-forge"))
	w.Must(err)
	return files
}

func onISOStore(path string) string { return "[" + vcenter.ISODatastore + "] " + path }

func (w world) requireNothingCreated() {
	w.T.Helper()
	require.Empty(w.T, w.VCenter.Operations())
	require.Empty(w.T, w.Members())
}

func each[T, V any](items []T, value func(T) V) []V {
	var values []V
	for _, item := range items {
		values = append(values, value(item))
	}
	return values
}

func vmName(vm vcenter.VM) string { return vm.Name }

func actionTypes(p *pool) []v1alpha1.ActionType {
	return each(p.Status.PlannedActions, func(a v1alpha1.PlannedAction) v1alpha1.ActionType { return a.Type })
}
