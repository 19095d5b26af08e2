package replay

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/test/rig"
)

var (
	record  = flag.String("record", "", "keep the histories of $POOLFORGE_BINARY, in testdata/<this name>")
	lenient = flag.Bool("lenient", false, "waive the sandbox's checks that the first release cannot pass")
)

// poolID is the workflow of the pool in every scenario.
const poolID = "pool/demo/" + sandbox.PoolName

// identity matches the process and host names that the SDK puts in a history.
var identity = regexp.MustCompile(`"(identity|name)":\s*"[^"]*(@|:[0-9a-f]{8}-)[^"]*"`)

// recorder runs the product on a hub of its own, and takes histories from that hub's Temporal.
type recorder struct {
	*rig.Rig
	// dir receives the histories.
	dir string
}

func newRecorder(t *testing.T, temporalArgs ...string) recorder {
	t.Helper()
	options := sandbox.TemporalOptions{Headless: true, SearchAttributes: true, Args: temporalArgs}
	hub, err := rig.StartHub(t.Context(), sandbox.HubOptions{Temporal: options})
	require.NoError(t, err)
	t.Cleanup(hub.Close)

	r := recorder{Rig: rig.On(t, hub, sandbox.ClusterOptions{Namespace: "demo"}), dir: t.TempDir()}
	if *record != "" {
		r.dir = filepath.Join("testdata", *record)
		r.Must(os.MkdirAll(r.dir, 0o750))
	}
	if *lenient {
		binary, err := sandbox.Binary()
		r.Must(err)
		r.StartLenient(binary)
	} else {
		r.Start()
	}
	return r
}

// histories returns the history of every run so far, the shortest first.
func (r recorder) histories() []*history.History {
	r.T.Helper()
	runs, err := r.Hub.Temporal.Runs(r.T.Context())
	r.Must(err)
	var all []*history.History
	for _, run := range runs {
		events, err := r.Hub.Temporal.History(r.T.Context(), run.Execution.WorkflowId, run.Execution.RunId)
		r.Must(err)
		all = append(all, events)
	}
	slices.SortFunc(all, func(a, b *history.History) int { return len(a.Events) - len(b.Events) })
	return all
}

// await waits until a run has taken the path, and returns the shortest such history.
func (r recorder) await(wanted path) *history.History {
	r.T.Helper()
	var found *history.History
	r.Until("a run has taken the path "+wanted.String(), func() bool {
		all := r.histories()
		index := slices.IndexFunc(all, wanted.takenBy)
		if index >= 0 {
			found = all[index]
		}
		return found != nil
	})
	return found
}

// keep saves one history for each path.
func (r recorder) keep(paths []path) {
	r.T.Helper()
	for _, wanted := range paths {
		r.save(wanted.String(), r.await(wanted))
	}
}

// keepAll saves every history.
func (r recorder) keepAll() {
	r.T.Helper()
	for i, recorded := range r.histories() {
		r.save(fmt.Sprintf("%s-%02d", workflowType(recorded), i), recorded)
	}
}

// save writes a history without the names of this host, and replays it. It never replaces an earlier recording.
func (r recorder) save(name string, recorded *history.History) {
	r.T.Helper()
	file := filepath.Join(r.dir, name+".json")
	_, err := os.Stat(file)
	if err == nil {
		r.T.Logf("%s exists, and is left as it is", file)
		return
	}
	text, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(recorded)
	r.Must(err)
	r.Must(os.WriteFile(file, identity.ReplaceAll(text, []byte(`"$1":"poolforge"`)), 0o600))
	replay(r.T, file)
}
