package preflight

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
)

// PoolKind is the kind of the objects that Files checks.
const PoolKind = "VsphereAgentPool"

// Options mirror the worker's flags of the same meaning.
type Options struct {
	ISOCAFile                  string
	TaskQueue                  string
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
	c := newChecker(ctx, overlay{Reader: hub, objects: objects}, options)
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
	need := c.checkHub(ctx, r, pool)
	c.checkVCenter(ctx, r, pool, need)
	r.Findings = append(r.Findings, c.temporal...)
}

// checkHub checks the NodePool and the InfraEnv, and learns from them what the pool needs.
func (c *checker) checkHub(ctx context.Context, r *Report, pool *v1alpha1.VsphereAgentPool) needs {
	world, err := observe.Read(ctx, c.hub, hub.VSphere.ViewPool(pool))
	if err != nil {
		r.add(NodePool, Failed, "HubUnreadable", "cannot read what the pool names: %v; check the kubeconfig, your permissions, "+
			"and that HyperShift and assisted-service are installed", err)
		r.skip("the hub", ISO)
		return needs{}
	}
	err = c.checkNodePool(ctx, r, world, pool)
	r.fail(NodePool, err)
	isoBytes := c.checkISO(ctx, r, world)
	return needs{isoBytes: isoBytes, newVMs: vmsToCome(world)}
}

// vmsToCome is how many more VMs the pool will make for its NodePool as that is now.
func vmsToCome(world *observe.World) int64 {
	if world.NodePool == nil || world.NodePool.Spec.Replicas == nil {
		return 0
	}
	limits := world.Limits(time.Now())
	wanted := min(int(*world.NodePool.Spec.Replicas)+limits.Spares, limits.MaxSize)
	return int64(wanted - len(world.Pool.Status.OwnedVMs))
}
