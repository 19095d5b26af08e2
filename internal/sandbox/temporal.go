package sandbox

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/poolforge/poolforge/internal/sandbox/proc"
	"github.com/poolforge/poolforge/internal/sandbox/temporalproxy"
	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

var searchAttributes = []string{"PoolforgePool", "PoolforgeVM", "PoolforgeMachine", "PoolforgePhase", "PoolforgeFailureDomain"}

// TemporalOptions vary a Temporal server.
type TemporalOptions struct {
	// Postgres runs the production server of docs/temporal.md. Of the other options, only SearchAttributes then applies.
	Postgres bool
	// Persistent keeps the database in a file, so that it survives Stop and Start. Otherwise each start is empty.
	Persistent bool
	// SearchAttributes registers all of Poolforge's.
	SearchAttributes bool
	// Headless leaves out the Web UI.
	Headless bool
	// LongIDs takes workflow IDs of up to 1,000 characters, as Temporal Cloud does. Otherwise the limit is a SQL store's 255.
	LongIDs bool
	// Args are further flags for "temporal server start-dev".
	Args []string
}

// Temporal is a development server with the namespace "default", or the server of docs/temporal.md.
// It keeps its ports across restarts.
type Temporal struct {
	// Address has every right, and is for the sandbox and for people. The product goes through a proxy.
	Address string
	// UI is the Web UI's URL, or empty when headless.
	UI string
	// Client stays usable across restarts.
	Client client.Client
	// Postgres is nil for a development server, and so are tls and recipe.
	Postgres *Postgres

	tls                     *tls.Config
	recipe                  *recipe
	dir, namespace, program string
	args, env               []string

	mu      sync.Mutex
	process *proc.Process
}

// StartTemporal starts a server and waits until it serves.
func StartTemporal(ctx context.Context, options TemporalOptions) (*Temporal, error) {
	if options.Postgres {
		return startOnPostgres(ctx, options)
	}
	ports, err := wire.FreePorts(3)
	if err != nil {
		return nil, err
	}
	t := &Temporal{Address: wire.Loopback(ports[0]), namespace: client.DefaultNamespace, program: "temporal"}
	t.dir, err = os.MkdirTemp("", "poolforge-temporal-")
	if err != nil {
		return nil, err
	}
	t.args = []string{"server", "start-dev", "--ip=127.0.0.1", "--port=" + strconv.Itoa(ports[0]), "--metrics-port=" + strconv.Itoa(ports[1]), "--log-level=warn"}
	if options.Headless {
		t.args = append(t.args, "--headless")
	} else {
		t.UI = "http://" + wire.Loopback(ports[2])
		t.args = append(t.args, "--ui-port="+strconv.Itoa(ports[2]))
	}
	if options.Persistent {
		t.args = append(t.args, "--db-filename="+filepath.Join(t.dir, "temporal.db"), "--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=OFF")
	}
	if options.SearchAttributes {
		for _, name := range searchAttributes {
			t.args = append(t.args, "--search-attribute="+name+"=Keyword")
		}
	}
	if !options.LongIDs {
		t.args = append(t.args, "--dynamic-config-value=limit.maxIDLength=255")
	}
	t.args = append(t.args, options.Args...)

	t.Client, err = client.NewLazyClient(t.clientOptions())
	if err == nil {
		err = t.Start(ctx)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// StartProxy starts a way to the server that has only the rights of a Temporal Cloud API key. The caller closes it.
func (t *Temporal) StartProxy() (*temporalproxy.Proxy, error) {
	return temporalproxy.Start(t.Address, t.namespace, t.tls)
}

func (t *Temporal) clientOptions() client.Options {
	return client.Options{
		HostPort: t.Address, Namespace: t.namespace, ConnectionOptions: client.ConnectionOptions{TLS: t.tls},
		Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	}
}

// Start starts a stopped server, and waits until it serves.
func (t *Temporal) Start(ctx context.Context) error {
	return t.startUntil(ctx, func(ctx context.Context, probe client.Client) error {
		_, err := probe.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{})
		return err
	})
}

func (t *Temporal) startUntil(ctx context.Context, ready func(context.Context, client.Client) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.process != nil && t.process.Running() {
		return nil
	}
	program, err := Tool(t.program)
	if err != nil {
		return err
	}
	t.process, err = proc.Start(filepath.Join(t.dir, "server.log"), t.env, program, t.args...)
	if err != nil {
		return err
	}
	return t.process.Await(ctx, func(ctx context.Context) error {
		// A new connection each time avoids gRPC's reconnection back-off.
		probe, err := client.DialContext(ctx, t.clientOptions())
		if err != nil {
			return err
		}
		defer probe.Close()
		return ready(ctx, probe)
	})
}

// Stop kills the server.
func (t *Temporal) Stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.process != nil {
		t.process.Kill()
	}
}

// RestartEmpty stops a development server and starts it with an empty database.
func (t *Temporal) RestartEmpty(ctx context.Context) error {
	t.Stop()
	for _, name := range []string{"temporal.db", "temporal.db-wal", "temporal.db-shm"} {
		if err := os.RemoveAll(filepath.Join(t.dir, name)); err != nil {
			return fmt.Errorf("remove the database: %w", err)
		}
	}
	return t.Start(ctx)
}

// Describe returns the server's own description of a workflow. An empty runID means the latest run.
func (t *Temporal) Describe(ctx context.Context, id, runID string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	described, err := t.Client.DescribeWorkflow(ctx, id, runID)
	if err != nil {
		return nil, err
	}
	return described.RawResponse, nil
}

// History returns the events of a workflow so far. An empty runID means the latest run.
func (t *Temporal) History(ctx context.Context, id, runID string) (*history.History, error) {
	all := &history.History{}
	events := t.Client.GetWorkflowHistory(ctx, id, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		if err != nil {
			return nil, err
		}
		all.Events = append(all.Events, event)
	}
	return all, nil
}

// Runs lists every run of every workflow. The list lags a moment behind the workflows.
func (t *Temporal) Runs(ctx context.Context) ([]*workflow.WorkflowExecutionInfo, error) {
	var runs []*workflow.WorkflowExecutionInfo
	request := &workflowservice.ListWorkflowExecutionsRequest{}
	for {
		page, err := t.Client.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		runs = append(runs, page.Executions...)
		if len(page.NextPageToken) == 0 {
			return runs, nil
		}
		request.NextPageToken = page.NextPageToken
	}
}

// Usage measures the running server.
func (t *Temporal) Usage() (proc.Usage, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.process.Usage()
}

// Close stops the server for good and removes its files.
func (t *Temporal) Close() {
	if t.Client != nil {
		t.Client.Close()
	}
	t.Stop()
	if t.Postgres != nil {
		t.Postgres.close()
	}
	_ = os.RemoveAll(t.dir)
}
