package operations

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/images"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

type vmRow struct{ Name, Phase, Agent, Machine, Step, LastError, WorkflowID, Link string }

func vmRows(r *rig.Rig, sh shell) []vmRow {
	return decode[struct{ VMs []vmRow }](r.T, sh.poolforge(0, "status", "workers", "-n", r.Namespace, "-o", "json").stdout).VMs
}

func memberIn(r *rig.Rig, phase v1alpha1.Phase) (found v1alpha1.VsphereAgent) {
	r.T.Helper()
	r.Until("a VM is "+string(phase), func() bool {
		members := r.Members()
		i := slices.IndexFunc(members, func(va v1alpha1.VsphereAgent) bool { return va.Status.VM.Phase == phase })
		if i >= 0 {
			found = members[i]
		}
		return i >= 0
	})
	return found
}

func TestVersionAndExitCodes(t *testing.T) {
	t.Parallel()
	sh := shellOn(t, rig.Hub)
	version := strings.TrimSpace(sh.poolforge(0, "version").stdout)
	require.NotEmpty(t, version)
	assert.Equal(t, version, decode[map[string]string](t, sh.poolforge(0, "version", "-o", "json").stdout)["version"])
	assert.Contains(t, sh.poolforge(0, "completion", "bash").stdout, "__complete")

	for _, mistake := range []string{"statsu", "status --nope", "status -o xml", "release", "status --context absent", "check a -f -"} {
		assert.Contains(t, sh.poolforge(2, strings.Fields(mistake)...).stderr, "error:")
	}
	for _, command := range []string{"status", "check", "refresh-iso", "release"} {
		assert.Contains(t, sh.poolforge(3, command, "absent", "-n", "empty").stderr, "absent in the namespace empty")
	}
	assert.Contains(t, sh.poolforge(0, "status", "-n", "empty", "--context", "sandbox").stderr, "there is no pool")
	stranger := write(t, t.TempDir(), "config", []byte(strings.ReplaceAll(read(t, rig.Hub.Kubeconfig), rig.Hub.Config.BearerToken, "expired")))
	sh.poolforge(5, "status", "--kubeconfig", stranger)
}

func TestStatusShowsWhyANodeIsNotComing(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	sh := shellOn(t, r.Hub).with("TEMPORAL_UI_URL=https://temporal.example.com/")
	r.Apply(nil)
	assert.Contains(t, sh.poolforge(0, "status", "-n", r.Namespace).stdout, "NotObserved")

	watched, err := os.Create(filepath.Join(t.TempDir(), "watch"))
	r.Must(err)
	watch := sh.command("poolforge", "status", "workers", "-n", r.Namespace, "--watch")
	watch.Stdout = watched
	r.Must(watch.Start())
	sees := func(text string) {
		r.Until("the watch shows "+text, func() bool { return strings.Contains(read(t, watched.Name()), text) })
	}

	r.Must(r.VCenter.SetCapacityFault(t.Context(), vcenter.ResourcePoolA, vcenter.FullAtCreate))
	r.Tune(func(b *actors.Behavior) { b.FailValidation = "no route to the API" })
	r.Start()
	r.Must(r.Scale(t.Context(), 1))
	sees("provision/InsufficientCapacity")
	r.Must(r.VCenter.SetCapacityFault(t.Context(), vcenter.ResourcePoolA, vcenter.HasCapacity))
	assert.Contains(t, read(t, watched.Name()), "free some capacity")

	sees("approve/AgentNotReady")
	sees("no route to the API")
	waiting := vmRows(r, sh)[0]
	assert.Contains(t, waiting.LastError, "no route to the API")
	assert.Equal(t, "https://temporal.example.com/namespaces/default/workflows/pool%2F"+r.Namespace+"%2Fworkers%2F"+waiting.Name+"%2Fapprove", waiting.Link)
	r.Eventually(func() error { // a plan is written to status just before its children start
		_, err := r.Hub.Temporal.Describe(t.Context(), waiting.WorkflowID, "")
		return err
	})

	r.Tune(func(b *actors.Behavior) { b.FailValidation = "" })
	r.Settle(1, 0)
	sees("Bound")
	bound := vmRows(r, sh)[0]
	assert.Equal(t, vmRow{Name: waiting.Name, Phase: "Bound", Agent: r.Agents()[0].Name, Machine: r.Machines()[0].Name,
		WorkflowID: "pool/" + r.Namespace + "/workers", Link: bound.Link}, bound)
	assert.Regexp(t, r.Namespace+" +"+bound.Name+` +workers +Bound +\d+[sm]`, sh.poolforge(0, "status", "-A").stdout)
	assert.Contains(t, sh.poolforge(0, "status", "-n", r.Namespace, "-o", "yaml").stdout, "phase: Bound")

	r.ScaleTo(0)
	sees("Gone")
	r.Must(watch.Process.Signal(os.Interrupt))
	r.Must(watch.Wait())
	r.Must(watched.Close())
}

func TestReleaseRefusesAVMInUse(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	sh := shellOn(t, r.Hub)
	r.Start()
	r.Apply(func(p *v1alpha1.VsphereAgentPool) { p.Spec.Scaling.Spares = 1 })
	r.Must(r.Scale(t.Context(), 1))
	r.Settle(1, 1)
	used, spare := memberIn(r, v1alpha1.PhaseBound), memberIn(r, v1alpha1.PhaseAvailable)

	assert.Equal(t, "workers\n:4\n", sh.poolforge(0, "__complete", "refresh-iso", "-n", r.Namespace, "w").stdout)
	assert.Contains(t, sh.poolforge(0, "__complete", "release", "-n", r.Namespace, "").stdout, spare.Name+"\n")

	assert.Contains(t, sh.poolforge(1, "release", used.Name, "-n", r.Namespace).stderr, r.Machines()[0].Name)
	assert.Nil(t, memberIn(r, v1alpha1.PhaseBound).DeletionTimestamp)

	assert.Contains(t, sh.poolforge(0, "release", spare.Name, "-n", r.Namespace).stdout, "is released")
	_, exists := r.VCenter.VM(spare.Status.VM.BIOSUUID)
	assert.False(t, exists)

	r.Settle(1, 1)
	spare = memberIn(r, v1alpha1.PhaseAvailable)
	r.Worker.Kill()
	r.Edit(func(p *v1alpha1.VsphereAgentPool) { p.Spec.ManagementPolicy = v1alpha1.ObserveOnly })
	assert.Contains(t, sh.poolforge(1, "release", spare.Name, "-n", r.Namespace).stderr,
		spare.Name+" was not released: the pool only observes; set spec.managementPolicy to FullControl first\n")
	r.Edit(func(p *v1alpha1.VsphereAgentPool) {
		p.Spec.ManagementPolicy, p.Spec.CleanupPolicy = v1alpha1.FullControl, v1alpha1.CleanupRetain
	})
	assert.Contains(t, sh.poolforge(4, "release", spare.Name, "-n", r.Namespace, "--timeout", "1ms").stderr, "the request stands")
	assert.Contains(t, sh.poolforge(0, "release", spare.Name, "-n", r.Namespace, "--wait=false").stdout, "is being released; the pool's cleanupPolicy leaves")
}

func TestRefreshISO(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	sh := shellOn(t, r.Hub)
	refresh := func(code int, args ...string) result {
		t.Helper()
		out := sh.poolforge(code, append([]string{"refresh-iso", "workers", "-n", r.Namespace}, args...)...)
		assert.NotContains(t, out.stdout+out.stderr, r.Image.Token())
		return out
	}
	r.Apply(nil)
	assert.Contains(t, refresh(4, "--timeout", "1ms").stderr, "check that Poolforge is running")
	r.Start()
	r.Ready()

	before := r.Current().Status.ISO
	done := decode[struct{ Token, Path string }](t, refresh(0, "-o", "json").stdout)
	assert.Equal(t, done.Token, r.Current().Status.ISO.ForceRefreshToken)
	assert.NotEqual(t, before.Path, done.Path)
	assert.True(t, r.VCenter.HasFile("["+vcenter.ISODatastore+"] "+done.Path))

	r.Image.SetFault(images.HTMLPage)
	assert.Contains(t, refresh(1).stderr, "InvalidISO")
	r.Image.SetFault(images.Healthy)
	assert.Contains(t, refresh(0).stdout, "is now", "the earlier failure is not this request's")

	r.Edit(func(p *v1alpha1.VsphereAgentPool) { p.Spec.VSphere.ISODatastore = "nowhere" })
	r.Condition(v1alpha1.ConditionVsphereReady, metav1.ConditionFalse, "DatastoreNotFound")
	assert.Contains(t, refresh(1).stderr, "DatastoreNotFound")

	r.Edit(func(p *v1alpha1.VsphereAgentPool) { p.Annotations[v1alpha1.AnnotationPaused] = "true" })
	asked := r.Current().Annotations
	assert.Regexp(t, `no refresh was requested: the pool is paused by .*; resume it first\n`, refresh(1).stderr)
	assert.Equal(t, asked, r.Current().Annotations)
}

func TestRefreshISOShowsProgress(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	r.Start()
	r.Apply(nil)
	r.Ready()
	r.Image.SetFault(images.Stalled)
	shown, err := os.Create(filepath.Join(t.TempDir(), "progress"))
	r.Must(err)
	refresh := shellOn(t, r.Hub).command("poolforge", "refresh-iso", "workers", "-n", r.Namespace)
	refresh.Stderr = shown
	r.Must(refresh.Start())
	r.Until("the step is shown", func() bool { return strings.Contains(read(t, shown.Name()), "Downloading") })
	r.Must(refresh.Process.Signal(os.Interrupt))
	require.Error(t, refresh.Wait())
	assert.Contains(t, read(t, shown.Name()), "the request stands")
	r.Must(shown.Close())
}
