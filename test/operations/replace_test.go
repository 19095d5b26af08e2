package operations

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

// inTwelveHours is a window that is closed for as long as a test runs.
func inTwelveHours(t *testing.T) (windows *[]v1alpha1.Window, opens time.Time) {
	const zone = "Asia/Kolkata"
	location, err := time.LoadLocation(zone)
	require.NoError(t, err)
	opens = time.Now().Add(12 * time.Hour).Truncate(time.Minute).In(location)
	return &[]v1alpha1.Window{{Schedule: fmt.Sprintf("%d %d * * *", opens.Minute(), opens.Hour()), Duration: "1h", TimeZone: zone}}, opens.UTC()
}

func TestAnEditIsPreviewedWaitsForItsWindowAndReplaceDoesNot(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	sh := shellOn(t, r.Hub)
	r.Start()
	r.Apply(nil)
	r.ScaleTo(1)
	node, machine := memberIn(r, v1alpha1.PhaseBound), r.Machines()[0].Name
	windows, opens := inTwelveHours(t)
	edit := func(p *v1alpha1.VsphereAgentPool) {
		p.Spec.Template.MemoryMiB = 32768
		p.Spec.Rollout = v1alpha1.RolloutSpec{Strategy: v1alpha1.RollingUpdate, Windows: windows}
	}

	preview := sh.piping(manifest(r, edit)).poolforge(0, "check", "-f", "-", "-o", "json", "--iso-ca-file", r.Hub.ImageCAFile).stdout
	changes := decode[struct {
		Pools []struct{ Changes []plan.Fate }
	}](t, preview).Pools[0].Changes
	require.Len(t, changes, 1)
	assert.Equal(t, plan.Fate{VM: node.Name, Machine: machine, Goes: true, NotBefore: opens, Why: "its VM is outdated", When: changes[0].When}, changes[0])
	assert.Contains(t, preview, "would remove 1 of the pool's 1 VMs; a node goes only if the chart's rollouts.enabled is set")
	mistyped := manifest(r, func(p *v1alpha1.VsphereAgentPool) {
		p.Spec.Rollout.Windows = &[]v1alpha1.Window{{Schedule: "0 22 * * Sat", Duration: "4h", TimeZone: "Europe/Zurch"}}
	})
	assert.Contains(t, check(r, sh.piping(mistyped), 1, "-f", "-")["failed schedules InvalidWindow"], "Europe/Zurch")

	r.Edit(edit)
	r.Condition(v1alpha1.ConditionRollingOut, metav1.ConditionTrue, "OutsideWindow")
	assert.Equal(t, opens, r.Current().Status.Rollout.NextWindow.UTC())
	assert.Equal(t, 1, r.VCenter.Count(vcenter.Create))

	protect := func(annotation string) {
		sh.run(0, "kubectl", "annotate", "-n", r.ControlPlaneNamespace, "machines.cluster.x-k8s.io", machine, annotation)
	}
	protect(v1alpha1.AnnotationDoNotDisrupt + "=true")
	assert.Contains(t, sh.poolforge(1, "replace", node.Name, "-n", r.Namespace).stderr, "do-not-disrupt")
	r.Until("the status names the node", func() bool { return len(r.Current().Status.Rollout.DoNotDisrupt) == 1 })
	protect(v1alpha1.AnnotationDoNotDisrupt + "-")

	replaced := sh.poolforge(0, "replace", "machine/"+machine, "-n", r.Namespace)
	assert.Equal(t, node.Name+" is replaced\n", replaced.stdout)
	assert.Contains(t, replaced.stderr, "1 on request")
	_, exists := r.VCenter.VM(node.Status.VM.BIOSUUID)
	assert.False(t, exists)
	r.Settle(1, 0)
	assert.Equal(t, 2, r.VCenter.Count(vcenter.Create))
	assert.NotEqual(t, machine, r.Machines()[0].Name)
}

func TestAtTheCeilingATemplateThatCheckRejectsCostsNoNode(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	r.Start()
	r.Apply(func(p *v1alpha1.VsphereAgentPool) {
		p.Spec.Scaling.MaxSize = new(int32(1))
		p.Spec.Rollout.Strategy = v1alpha1.RollingUpdate
	})
	r.ScaleTo(1)
	node := memberIn(r, v1alpha1.PhaseBound)

	r.Edit(func(p *v1alpha1.VsphereAgentPool) { p.Spec.Template.MemoryMiB = 4096 })
	assert.Contains(t, r.Condition(v1alpha1.ConditionRollingOut, metav1.ConditionFalse, "TemplateRejected").Message, "memoryMiB")
	assert.Nil(t, r.Machines()[0].DeletionTimestamp)

	r.Edit(func(p *v1alpha1.VsphereAgentPool) { p.Spec.Template.MemoryMiB = 32768 })
	r.Gone(&node)
	r.Settle(1, 0)
	assert.EqualValues(t, 32768, memberIn(r, v1alpha1.PhaseBound).Status.Record.Size.MemoryMiB)
}
