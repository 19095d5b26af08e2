package replay

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/test/rig"
)

var record = flag.String("record", "", "keep the histories, as testdata/<this name>")

// identity matches the process and host names that the SDK puts in a history.
var identity = regexp.MustCompile(`"(identity|name)":\s*"[^"]*(@|:[0-9a-f]{8}-)[^"]*"`)

// TestFreshHistoriesReplay takes a pool through its life, and replays what that left in Temporal.
func TestFreshHistoriesReplay(t *testing.T) {
	ctx := t.Context()
	hub, err := rig.StartHub(ctx, sandbox.HubOptions{Temporal: sandbox.TemporalOptions{Headless: true, SearchAttributes: true}})
	require.NoError(t, err)
	t.Cleanup(hub.Close)
	r := rig.On(t, hub, sandbox.ClusterOptions{Namespace: "demo"})
	r.Start()
	pool := r.Apply(nil)
	r.ScaleTo(2)
	first := r.Current().Status.ISO.SHA256
	r.Must(hub.Temporal.Client.SignalWorkflow(ctx, "pool/demo/workers", "", "refresh-iso", "any payload"))
	r.Until("the ISO is refreshed", func() bool { return r.Current().Status.ISO.SHA256 != first })
	r.Tune(func(b *actors.Behavior) { b.HoldDrain = true })
	r.Must(r.Scale(ctx, 0))
	r.Until("the releases wait", func() bool {
		for _, agent := range r.Agents() {
			if agent.Spec.Approved {
				return false
			}
		}
		return true
	})
	r.Tune(func(b *actors.Behavior) { b.HoldDrain, b.NeverRegister = false, true })
	r.Settle(0, 0)
	r.Edit(func(p *v1alpha1.VsphereAgentPool) { p.Spec.Scaling.Spares, p.Spec.Agent.DiscoveryTimeout = 1, "2s" })
	r.Until("a VM has timed out", func() bool { return r.Current().Status.Backoff != nil })
	r.Must(hub.Client.Delete(ctx, pool))
	r.Gone(pool)
	r.Until("every workflow has ended", func() bool {
		open, err := hub.Temporal.Client.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: "ExecutionStatus = 'Running'"})
		return err == nil && open.Count == 0
	})

	dir := t.TempDir()
	if *record != "" {
		dir = filepath.Join("testdata", *record)
		r.Must(os.Mkdir(dir, 0o750)) // never over an earlier release's
	}
	all, err := hub.Temporal.Client.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{})
	r.Must(err)
	require.GreaterOrEqual(t, len(all.Executions), 12)
	for i, run := range all.Executions {
		var recorded history.History
		events := hub.Temporal.Client.GetWorkflowHistory(ctx, run.Execution.WorkflowId, run.Execution.RunId, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for events.HasNext() {
			event, err := events.Next()
			r.Must(err)
			recorded.Events = append(recorded.Events, event)
		}
		text, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(&recorded)
		r.Must(err)
		file := filepath.Join(dir, fmt.Sprintf("%s-%02d.json", run.Type.Name, i))
		r.Must(os.WriteFile(file, identity.ReplaceAll(text, []byte(`"$1":"poolforge"`)), 0o600))
		replay(t, file)
	}
}
