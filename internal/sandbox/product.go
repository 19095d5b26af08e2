package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/poolforge/poolforge/internal/sandbox/apiproxy"
	"github.com/poolforge/poolforge/internal/sandbox/proc"
	"github.com/poolforge/poolforge/internal/sandbox/temporalproxy"
	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

// ProductOptions vary a Product. Cluster.ProductOptions returns a set that keeps it to one cluster.
type ProductOptions struct {
	// Binary is the executable to run. Empty means the one that the function Binary returns.
	Binary string
	// Command is "run" (the default), "starter" or "worker".
	Command string
	// WatchNamespaces and TaskQueue keep products on one Hub apart. Empty means the product's default.
	WatchNamespaces []string
	TaskQueue       string
	// SystemNamespace defaults to the constant of that name.
	SystemNamespace string
	// Temporal defaults to the Hub's.
	Temporal *Temporal
	// ServiceAccount, as "namespace/name", is whom the product acts as. Empty means an administrator.
	ServiceAccount string
	// Args and Env come last, and so override the sandbox's own.
	Args, Env []string
	// NoWait returns from a start without waiting for /readyz.
	NoWait bool
}

func (o ProductOptions) binary() (string, error) {
	if o.Binary != "" {
		return o.Binary, nil
	}
	return Binary()
}

// Product is the real binary as a child process. Its proxies, ports, log and scratch directory outlast restarts.
type Product struct {
	// API is the product's only way to the API server.
	API *apiproxy.Proxy
	// Temporal is its only way to Temporal.
	Temporal *temporalproxy.Proxy
	// MetricsURL and HealthURL have no path.
	MetricsURL, HealthURL string
	ScratchDir, LogFile   string

	binary    string
	args, env []string
	noWait    bool
	process   atomic.Pointer[proc.Process]
}

// StartProduct is NewProduct and Start.
func (h *Hub) StartProduct(ctx context.Context, options ProductOptions) (*Product, error) {
	p, err := h.NewProduct(options)
	if err != nil {
		return nil, err
	}
	if err := p.Start(ctx); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// NewProduct prepares a product without starting it, so that hooks can be installed first.
func (h *Hub) NewProduct(options ProductOptions) (*Product, error) {
	temporal := cmp.Or(options.Temporal, h.Temporal)
	if temporal == nil {
		return nil, errors.New("the hub has no Temporal, so the product's options must name one")
	}
	binary, err := options.binary()
	if err != nil {
		return nil, err
	}
	ports, err := wire.FreePorts(2)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(h.Dir, "product-")
	if err != nil {
		return nil, err
	}
	metrics, health, kubeconfig := wire.Loopback(ports[0]), wire.Loopback(ports[1]), filepath.Join(dir, "kubeconfig")
	p := &Product{
		MetricsURL: "http://" + metrics, HealthURL: "http://" + health,
		ScratchDir: filepath.Join(dir, "scratch"), LogFile: filepath.Join(dir, "product.log"),
		binary: binary, noWait: options.NoWait,
	}
	p.args = []string{
		cmp.Or(options.Command, "run"), "--system-namespace=" + cmp.Or(options.SystemNamespace, SystemNamespace),
		"--metrics-bind-address=" + metrics, "--metrics-secure=false", "--health-probe-bind-address=" + health,
	}
	if options.Command != "starter" {
		p.args = append(p.args, "--iso-ca-file="+h.ImageCAFile, "--scratch-dir="+p.ScratchDir)
	}
	if len(options.WatchNamespaces) > 0 {
		p.args = append(p.args, "--watch-namespaces="+strings.Join(options.WatchNamespaces, ","))
	}
	if options.TaskQueue != "" {
		p.args = append(p.args, "--task-queue="+options.TaskQueue)
	}
	p.args = append(p.args, options.Args...)
	p.Temporal, err = temporal.StartProxy()
	if err != nil {
		return nil, err
	}
	// A developer's own Temporal settings must not lead the product out of the sandbox.
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TEMPORAL_") })
	p.env = slices.Concat(inherited, []string{
		"KUBECONFIG=" + kubeconfig, "TEMPORAL_ADDRESS=" + p.Temporal.Address, "TEMPORAL_CONFIG_FILE=" + os.DevNull,
		"TEMPORAL_NAMESPACE=" + temporal.namespace,
	}, options.Env)

	identity := rest.CopyConfig(h.Config)
	if options.ServiceAccount != "" {
		identity.Impersonate.UserName = "system:serviceaccount:" + strings.Replace(options.ServiceAccount, "/", ":", 1)
	}
	p.API, err = apiproxy.Start(identity)
	if err != nil {
		p.Temporal.Close()
		return nil, err
	}
	h.onClose(p.Close)
	return p, errors.Join(os.Mkdir(p.ScratchDir, 0o700), writeKubeconfig(kubeconfig, &rest.Config{Host: p.API.URL}))
}

// Start starts the process unless it is running, and waits until it is ready.
func (p *Product) Start(ctx context.Context) error {
	if !p.Running() {
		process, err := proc.Start(p.LogFile, p.env, p.binary, p.args...)
		if err != nil {
			return err
		}
		p.process.Store(process)
	}
	if p.noWait {
		return nil
	}
	return p.WaitReady(ctx)
}

// WaitReady waits for /readyz of a started product, and fails if the process ends first.
func (p *Product) WaitReady(ctx context.Context) error {
	return p.process.Load().Await(ctx, func(ctx context.Context) error {
		_, err := fetch(ctx, http.DefaultClient, p.HealthURL+"/readyz")
		return err
	})
}

// Running reports whether the process is alive.
func (p *Product) Running() bool {
	process := p.process.Load()
	return process != nil && process.Running()
}

// Kill is kill -9, and returns once the process is gone. A hook may call it.
func (p *Product) Kill() {
	process := p.process.Load()
	if process != nil {
		process.Kill()
	}
}

// Stop sends SIGTERM to a started product and returns its exit code.
func (p *Product) Stop() (int, error) { return p.process.Load().Stop(time.Minute) }

// Restart is Kill and Start.
func (p *Product) Restart(ctx context.Context) error {
	p.Kill()
	return p.Start(ctx)
}

// Close kills the process and stops its proxies. The log stays until the Hub closes.
func (p *Product) Close() {
	p.Kill()
	p.API.Close()
	p.Temporal.Close()
}

// Logs returns the output of every run so far.
func (p *Product) Logs() string {
	content, err := os.ReadFile(p.LogFile)
	if err != nil {
		return err.Error()
	}
	return string(content)
}

// Usage measures the running process.
func (p *Product) Usage() (proc.Usage, error) { return p.process.Load().Usage() }

// Metrics is a scrape in Prometheus's text format.
type Metrics string

// Sum adds up the series of a metric that carry all the labels, given as `pool="workers"`.
// It reports whether there was any.
func (m Metrics) Sum(name string, labels ...string) (sum float64, found bool) {
	for line := range strings.Lines(string(m)) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		lacks := func(label string) bool {
			return !strings.Contains(line, "{"+label) && !strings.Contains(line, ","+label)
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		if err == nil && !slices.ContainsFunc(labels, lacks) {
			sum, found = sum+value, true
		}
	}
	return sum, found
}

// Metrics scrapes the product.
func (p *Product) Metrics(ctx context.Context) (Metrics, error) {
	text, err := fetch(ctx, http.DefaultClient, p.MetricsURL+"/metrics")
	return Metrics(text), err
}

func fetch(ctx context.Context, client *http.Client, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}
