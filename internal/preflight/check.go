package preflight

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
)

// PoolKind is the kind of the objects that Files checks.
const PoolKind = "VsphereAgentPool"

// Options mirror the worker's flags of the same meaning.
type Options struct {
	ISOCAFile, TaskQueue       string
	AllowCrossNamespaceSecrets bool
}

// Live checks pools that were read from the hub.
func Live(ctx context.Context, hub client.Reader, pools []v1alpha1.VsphereAgentPool, options Options) []Report {
	c := newChecker(ctx, hub, options)
	defer c.sessions.Close()
	reports := make([]Report, len(pools))
	for i := range pools {
		reports[i] = Report{Namespace: pools[i].Namespace, Name: pools[i].Name}
		c.check(ctx, &reports[i], &pools[i])
	}
	return reports
}

// Files checks the pools among objects, which must all have a namespace, as if they had been applied in order.
func Files(ctx context.Context, hub client.Reader, objects []*unstructured.Unstructured, options Options) []Report {
	c := newChecker(ctx, overlay{hub, objects}, options)
	defer c.sessions.Close()
	var reports []Report
	for _, object := range objects {
		if object.GetKind() != PoolKind {
			continue
		}
		pool, r := checkManifest(ctx, object)
		if pool == nil {
			r.Findings = append(r.Findings, c.temporal...)
		} else {
			c.check(ctx, &r, pool)
			c.earlier = append(c.earlier, *pool)
		}
		reports = append(reports, r)
	}
	return reports
}

// checkManifest begins the report of a pool from a file. The pool is nil if too little of it is valid to check further.
func checkManifest(ctx context.Context, object *unstructured.Unstructured) (*v1alpha1.VsphereAgentPool, Report) {
	r := Report{Namespace: object.GetNamespace(), Name: object.GetName()}
	pool, err := admit(ctx, object)
	r.judge(Manifest, err, "the API server would accept it")
	if pool == nil {
		r.skip("a complete manifest", Hardware, NodePool, ISO, Login, Inventory, Privileges, Space)
	}
	return pool, r
}

type checker struct {
	Options
	hub      client.Reader
	sessions *vsphere.Sessions
	// temporal is the same for every pool.
	temporal []Finding
	// earlier are the pools of the file that have been checked.
	earlier []v1alpha1.VsphereAgentPool
}

func newChecker(ctx context.Context, hub client.Reader, options Options) *checker {
	c := withoutTemporal(hub, options)
	c.temporal = checkTemporal(ctx, options.TaskQueue)
	return c
}

func withoutTemporal(hub client.Reader, options Options) *checker {
	return &checker{Options: options, hub: hub, sessions: vsphere.NewSessions(&oneTry{}, 1)}
}

// needs is what the pool will ask of the datastores, as far as is known.
type needs struct{ isoBytes, newVMs int64 }

func (c *checker) check(ctx context.Context, r *Report, pool *v1alpha1.VsphereAgentPool) {
	r.judge(Hardware, hardwareProblem(&pool.Spec.Template), "the VMs meet the installer's minimum")
	var need needs
	if w, err := observe.Read(ctx, c.hub, hub.VSphere.ViewPool(pool)); err != nil {
		r.add(NodePool, Failed, "HubUnreadable", "cannot read what the pool names: %v; check the kubeconfig, your permissions, "+
			"and that HyperShift and assisted-service are installed", err)
		r.skip("the hub", ISO)
	} else {
		r.fail(NodePool, c.checkNodePool(ctx, r, w, pool))
		limits := w.Limits(time.Now())
		if w.NodePool != nil && w.NodePool.Spec.Replicas != nil {
			need.newVMs = int64(min(int(*w.NodePool.Spec.Replicas)+limits.Spares, limits.MaxSize)) - int64(len(pool.Status.OwnedVMs))
		}
		need.isoBytes = c.checkISO(ctx, r, w)
	}
	c.checkVCenter(ctx, r, pool, need)
	r.Findings = append(r.Findings, c.temporal...)
}

// hardwareProblem applies assisted-service's minimum for a worker, below which an Agent never validates.
func hardwareProblem(t *v1alpha1.TemplateSpec) error {
	var errs []error
	for _, limit := range []struct {
		field       string
		have, least int32
	}{{"numCPUs", t.NumCPUs, 2}, {"memoryMiB", t.MemoryMiB, 8192}, {"diskGiB", t.DiskGiB, 94}} { // 94 GiB is just over 100 GB
		if limit.have < limit.least {
			errs = append(errs, problem.Config("BelowMinimum", "spec.template.%s: the installer refuses a host with %d; raise it to at least %d",
				limit.field, limit.have, limit.least))
		}
	}
	return errors.Join(errs...)
}

func (c *checker) checkNodePool(ctx context.Context, r *Report, w *observe.World, pool *v1alpha1.VsphereAgentPool) error {
	others, err := c.otherPools(ctx, pool)
	if err != nil {
		return err
	}
	w.Pool = hub.VSphere.ViewPool(pool)
	var pools []*hub.Pool
	for i := range others {
		pools = append(pools, hub.VSphere.ViewPool(&others[i]))
	}
	r.judge(NodePool, w.DemandProblem(pools), "the pool's Agents will match the NodePool %s", w.Pool.Spec.NodePool)
	if by := w.Pause(time.Now()); by != "" {
		r.add(NodePool, Warning, "Paused", "nothing is done while the pool is paused by %s; remove that to resume", by)
	}
	overlapping, err := w.Overlapping(ctx, c.hub, pools)
	for _, other := range overlapping {
		r.add(NodePool, Warning, "SelectorsOverlap", "this pool and %s/%s can take each other's Agents; give each a label of its own and select on it",
			other.Namespace, other.Name)
	}
	return err
}

// otherPools also gives a pool from a file the age and status of the one that it would update.
func (c *checker) otherPools(ctx context.Context, pool *v1alpha1.VsphereAgentPool) ([]v1alpha1.VsphereAgentPool, error) {
	var list v1alpha1.VsphereAgentPoolList
	err := c.hub.List(ctx, &list)
	if apierrors.IsForbidden(err) {
		err = c.hub.List(ctx, &list, client.InNamespace(pool.Namespace))
	}
	if err != nil && !meta.IsNoMatchError(err) {
		return nil, problem.Transient("HubUnreadable", "cannot list the other pools: %w; check your permissions", err)
	}
	others := slices.Clone(c.earlier)
	for _, live := range list.Items {
		same := func(p v1alpha1.VsphereAgentPool) bool { return p.Namespace == live.Namespace && p.Name == live.Name }
		if same(*pool) {
			pool.CreationTimestamp, pool.Status = live.CreationTimestamp, live.Status
		} else if !slices.ContainsFunc(c.earlier, same) {
			others = append(others, live)
		}
	}
	return others, nil
}

func (c *checker) checkISO(ctx context.Context, r *Report, w *observe.World) (size int64) {
	spec := &w.Pool.Spec.ISO
	_, err := iso.Directory(spec.PathPrefix, w.Pool.Namespace, w.Pool.Name)
	r.fail(ISO, err)
	if _, err := spec.CheckInterval.Parse(0); err != nil {
		r.add(ISO, Failed, "InvalidCheckInterval", "spec.iso.checkInterval: %v", err)
	}
	if r.fail(ISO, w.InfraEnvProblem()) {
		return 0
	}
	address := w.InfraEnv.Status.ISODownloadURL
	size, err = (&iso.Client{CAFile: c.ISOCAFile}).Probe(ctx, address)
	r.judge(ISO, err, "%s is an ISO", iso.Redact(address))
	return size
}
