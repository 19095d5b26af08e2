package features

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// newISO runs cause, and returns the status once one whole download has replaced the active ISO.
func (w world) newISO(cause func()) v1alpha1.ISOStatus {
	w.T.Helper()
	previous, downloads := w.Current().Status.ISO.SHA256, w.Image.Stats().Downloads
	cause()
	active := w.poolWhere("there is a new ISO", func(p *pool) bool { return p.Status.ISO.SHA256 != previous }).Status.ISO
	content, err := w.VCenter.ReadFile(onISOStore(active.Path))
	w.Must(err)
	assert.Equal(w.T, fmt.Sprintf("%x", sha256.Sum256(content)), active.SHA256)
	assert.Len(w.T, content, int(active.SizeBytes))
	assert.Equal(w.T, active.Path, active.History[0].Path)
	assert.Equal(w.T, downloads+1, w.Image.Stats().Downloads)
	return active
}

func (w world) awaitISOFiles(paths ...string) {
	w.T.Helper()
	want := slices.Sorted(slices.Values(each(paths, onISOStore)))
	w.Until(fmt.Sprint("the datastore holds ", want), func() bool { return slices.Equal(w.isoFiles(), want) })
}

func TestForcedRefresh(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Apply(nil)
	w.Ready()
	first := w.Current().Status.ISO
	assert.Equal(t, "agent-forge/"+w.Namespace+"/workers/"+first.SHA256+".iso", first.Path)
	assert.NotContains(t, first.URL, w.Image.Token())

	latest := w.newISO(func() { w.annotate(v1alpha1.AnnotationForceISORefresh, "now") })
	assert.Equal(t, "now", latest.ForceRefreshToken)

	program, err := sandbox.Tool("temporal")
	w.Must(err)
	previous := first
	for _, payload := range [][]string{nil, {"--input", `{"why":[1,null]}`, "--input", "42"}, {"--input", "AP8=", "--input-base64", "--input-meta", "encoding=unheard/of"}} {
		previous, latest = latest, w.newISO(func() {
			signal := exec.CommandContext(t.Context(), program, append([]string{
				"workflow", "signal", "--address", w.Hub.Temporal.Address, "--workflow-id", w.poolID(), "--name", "refresh-iso",
			}, payload...)...)
			// A developer's own Temporal settings must not apply.
			signal.Env = []string{"HOME=" + t.TempDir(), "TEMPORAL_CONFIG_FILE=" + os.DevNull}
			output, err := signal.CombinedOutput()
			require.NoError(t, err, string(output))
		})
	}
	w.awaitISOFiles(previous.Path, latest.Path)
	w.poolWhere("the history is pruned", func(p *pool) bool { return len(p.Status.ISO.History) == 2 })
}

func TestCheckIntervalAndRetention(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Apply(func(p *pool) {
		p.Spec.ISO = v1alpha1.ISOSpec{CheckInterval: "5s", RetainVersions: 1, PathPrefix: "agent-forge/custom"}
	})
	w.ScaleTo(1)
	attached := w.Current().Status.ISO
	assert.Equal(t, onISOStore("agent-forge/custom/"+attached.SHA256+".iso"), w.onlyVM().ISO)
	w.poolWhere("the ISO is checked again", func(p *pool) bool { return p.Status.ISO.CheckedAt.After(attached.CheckedAt.Time) })
	assert.Equal(t, 1, w.Image.Stats().Downloads, "unchanged content is not downloaded")

	// Every reconcile of the InfraEnv advances Last-Modified. That counts only once the copy is a day old.
	w.Image.Touch()
	checked := w.Current().Status.ISO.CheckedAt
	w.poolWhere("the later date is seen", func(p *pool) bool { return p.Status.ISO.CheckedAt.After(checked.Time) })
	require.Equal(t, 1, w.Image.Stats().Downloads, "a later date alone is no reason to download")
	w.newISO(func() {
		yesterday := time.Now().Add(-25 * time.Hour).UTC().Format(time.RFC3339)
		aged := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"iso":{"uploadedAt":%q}}}`, yesterday))
		w.Must(w.Hub.Client.Status().Patch(t.Context(), w.NewPool(), aged))
	})
	latest := w.newISO(func() { w.Must(w.RotateISO(t.Context())) })
	w.awaitISOFiles(attached.Path, latest.Path)
	w.ScaleTo(0)
	w.awaitISOFiles(latest.Path)
}

func TestEjectAfterInstall(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{}, oftenSurvey)
	w.Tune(func(b *actors.Behavior) { b.HoldInstallation = true })
	w.Apply(func(p *pool) { p.Spec.ISO.EjectAfterInstall = true })
	w.scale(1)
	w.memberBecause("AgentBound")
	// A new generation makes the pool survey vCenter, which is where it ejects.
	w.Edit(func(p *pool) { p.Spec.Scaling.MaxConcurrent = 5 })
	w.Ready()
	require.True(t, w.onlyVM().ISOConnected, "the host is still installing")

	// The product dies with the guest's question unanswered.
	w.Tune(func(b *actors.Behavior) { b.HoldInstallation = false })
	w.Until("the tray is locked or open", func() bool { vm := w.onlyVM(); return vm.Question || vm.ISO == "" })
	w.Must(w.Worker.Restart(t.Context()))
	w.memberWhere("the ejection is recorded", func(va v1alpha1.VsphereAgent) bool {
		return meta.IsStatusConditionTrue(va.Status.Conditions, v1alpha1.ConditionISOEjected)
	})
	vm := w.onlyVM()
	assert.Empty(t, vm.ISO)
	assert.False(t, vm.Question)
	assert.True(t, vm.PoweredOn)
}

func TestNoEjectDuringRelease(t *testing.T) {
	w := running(t, sandbox.ClusterOptions{})
	w.Tune(func(b *actors.Behavior) { b.HoldDrain = true })
	w.Apply(nil)
	w.ScaleTo(1)
	w.scale(0)
	w.memberBecause("MachineDeleting")
	w.Edit(func(p *pool) { p.Spec.ISO.EjectAfterInstall = true })
	w.Ready()
	assert.True(t, w.onlyVM().ISOConnected)
	w.Tune(func(b *actors.Behavior) { b.HoldDrain = false })
	w.Settle(0, 0)
	assert.Zero(t, w.VCenter.Calls()["soap AnswerVM"])
	assert.Equal(t, 1, w.VCenter.Count(vcenter.Destroy))
}
