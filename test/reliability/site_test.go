package reliability

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/activities"
	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
	"github.com/poolforge/poolforge/workflows"
)

type (
	pool   = v1alpha1.VsphereAgentPool
	member = v1alpha1.VsphereAgent
)

const (
	fastSurveys = "--vsphere-check-interval=5s"
	isoRoot     = "[" + vcenter.ISODatastore + "] agent-forge"
)

// site is a rig with one `poolforge run`.
type site struct {
	*rig.Rig
	product  *sandbox.Product
	temporal *sandbox.Temporal
}

func newSite(t *testing.T, args ...string) *site {
	t.Helper()
	return siteOn(rig.New(t, sandbox.ClusterOptions{}), rig.Hub.Temporal, args...)
}

func siteOn(r *rig.Rig, temporal *sandbox.Temporal, args ...string) *site {
	r.T.Helper()
	s := &site{Rig: r, temporal: temporal}
	s.product = s.launch("run", args...)
	return s
}

func (s *site) launch(command string, args ...string) *sandbox.Product {
	s.T.Helper()
	p := s.Process(command, func(o *sandbox.ProductOptions) { o.Temporal, o.Args = s.temporal, args })
	s.Must(p.Start(s.T.Context()))
	return p
}

func (s *site) restart() {
	s.T.Helper()
	s.Must(s.product.Restart(s.T.Context()))
}

func (s *site) scale(nodes int) {
	s.T.Helper()
	s.Must(s.Scale(s.T.Context(), nodes))
}

func (s *site) remove(object client.Object) {
	s.T.Helper()
	s.Must(s.Hub.Client.Delete(s.T.Context(), object))
}

// erase deletes an object in spite of its finalizers.
func (s *site) erase(object client.Object) {
	s.T.Helper()
	s.remove(object)
	s.Must(client.IgnoreNotFound(s.Hub.Patch(s.T.Context(), object, `{"metadata":{"finalizers":null}}`)))
	s.Gone(object)
}

func (s *site) ref() activities.PoolRef {
	return activities.PoolRef{Namespace: s.Namespace, Name: sandbox.PoolName}
}

// node creates the pool with one node, and returns its VM. edit may be nil.
func (s *site) node(edit func(*pool)) vcenter.VM {
	s.T.Helper()
	s.Apply(edit)
	s.ScaleTo(1)
	return s.vmIn(v1alpha1.PhaseBound)
}

func spares(n int32) func(*pool) { return func(p *pool) { p.Spec.Scaling.Spares = n } }

// nodeAndSpare creates the pool with one of each.
func (s *site) nodeAndSpare() (node, spare vcenter.VM) {
	s.T.Helper()
	s.Apply(spares(1))
	s.scale(1)
	s.Settle(1, 1)
	return s.vmIn(v1alpha1.PhaseBound), s.vmIn(v1alpha1.PhaseAvailable)
}

// memberWhere waits for a VsphereAgent that passes a test.
func (s *site) memberWhere(what string, test func(*member) bool) (found *member) {
	s.T.Helper()
	s.Until("a VsphereAgent "+what, func() bool {
		for _, va := range s.Members() {
			if test(&va) {
				found = &va
			}
		}
		return found != nil
	})
	return found
}

func (s *site) vmIn(phase v1alpha1.Phase) vcenter.VM {
	s.T.Helper()
	va := s.memberWhere("is "+string(phase), func(va *member) bool { return va.Status.VM.Phase == phase })
	vm, found := s.VCenter.VM(va.Status.VM.BIOSUUID)
	require.True(s.T, found, "the VM of %s", va.Name)
	return vm
}

// reports waits until a condition of the VM's VsphereAgent has a reason.
func (s *site) reports(vm vcenter.VM, condition, reason string) *member {
	s.T.Helper()
	return s.memberWhere("reports "+reason, func(va *member) bool {
		c := meta.FindStatusCondition(va.Status.Conditions, condition)
		return va.Status.VM.BIOSUUID == vm.UUID && c != nil && c.Reason == reason
	})
}

// running checks that the VM is on, and that the product never tried to stop it.
func (s *site) running(vm vcenter.VM) {
	s.T.Helper()
	now, found := s.VCenter.VM(vm.UUID)
	require.True(s.T, found && now.PoweredOn, "%s should be running", vm.Name)
	for _, op := range s.VCenter.Operations() {
		require.False(s.T, op.ByProduct && op.UUID == vm.UUID && op.Kind != vcenter.Create && op.Kind != vcenter.PowerOn, "%v", op)
	}
}

func (s *site) destroyed(vm vcenter.VM) {
	s.T.Helper()
	s.Until(vm.Name+" is destroyed", func() bool { _, found := s.VCenter.VM(vm.UUID); return !found })
}

// nudge makes the starter signal the pool now and not at its next round.
func (s *site) nudge() {
	s.T.Helper()
	s.Edit(func(p *pool) {
		metav1.SetMetaDataAnnotation(&p.ObjectMeta, "test.example/nudge", strconv.FormatInt(time.Now().UnixNano(), 10))
	})
}

// planned waits for a plan that is newer than the call.
func (s *site) planned() {
	s.T.Helper()
	since := time.Now()
	s.nudge()
	s.Eventually(func() error {
		var summary activities.PoolSummary
		answer, err := s.temporal.Client.QueryWorkflow(s.T.Context(), workflows.PoolID(s.ref()), "", workflows.QueryStatus)
		if err == nil {
			err = answer.Get(&summary)
		}
		if err == nil && summary.ObservedAt.Before(since) {
			err = fmt.Errorf("the last plan is from %v", summary.ObservedAt)
		}
		return err
	})
}

// looked waits until the pool has surveyed vCenter and planned, and any release that it began has ended.
func (s *site) looked() {
	s.T.Helper()
	s.Edit(func(p *pool) { p.Spec.Scaling.MaxConcurrent = max(p.Spec.Scaling.MaxConcurrent, 10) + 1 })
	s.Until("the pool is surveyed", func() bool {
		p := s.Current()
		c := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionVsphereReady)
		return c != nil && c.ObservedGeneration == p.Generation
	})
	s.planned()
	for _, va := range s.Members() {
		id := workflows.VMID(s.ref(), va.Name, workflows.KindRelease)
		s.Until(id+" does not run", func() bool { _, state := s.run(id); return state != enums.WORKFLOW_EXECUTION_STATUS_RUNNING })
	}
}

// run returns a workflow's latest run, or zero values if there is none.
func (s *site) run(id string) (runID string, state enums.WorkflowExecutionStatus) {
	found, err := s.temporal.Describe(s.T.Context(), id, "")
	if err != nil {
		return "", enums.WORKFLOW_EXECUTION_STATUS_UNSPECIFIED
	}
	return found.WorkflowExecutionInfo.Execution.RunId, found.WorkflowExecutionInfo.Status
}

func (s *site) files(directory string) []string {
	s.T.Helper()
	files, err := s.VCenter.Files(directory)
	s.Must(err)
	return files
}

func isoFile(path string) string { return "[" + vcenter.ISODatastore + "] " + path }

// exact waits until there are just those nodes, each with its VsphereAgent, and just the ISOs that the pool lists.
func (s *site) exact(nodes int) {
	s.T.Helper()
	s.Settle(nodes, 0)
	s.Eventually(func() error {
		for _, va := range s.Members() {
			vm, found := s.VCenter.VM(va.Status.VM.BIOSUUID)
			if !found || !strings.Contains(vm.Notes, string(va.UID)) {
				return fmt.Errorf("%s has no VM with its marker", va.Name)
			}
		}
		status := s.Current().Status.ISO
		var want []string
		for _, version := range status.History {
			want = append(want, isoFile(version.Path))
		}
		slices.Sort(want)
		have := s.files(isoRoot)
		if status.Pending != nil || !slices.Equal(have, want) || !slices.Contains(have, isoFile(status.Path)) {
			return fmt.Errorf("the datastore has %v, but the pool says %+v", have, status)
		}
		return nil
	})
	s.Ready()
}

// empty waits until nothing is left of a deleted pool.
func (s *site) empty() {
	s.T.Helper()
	s.Gone(s.NewPool())
	s.Settle(0, 0)
	require.Empty(s.T, s.files(isoRoot))
}

func holds(va *member, condition string) bool {
	return meta.IsStatusConditionTrue(va.Status.Conditions, condition)
}
