package preflight

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/allow"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
)

// KindOf returns the kind of an object that is a pool, and otherwise nil.
func KindOf(object *unstructured.Unstructured) *hub.Kind {
	for _, kind := range hub.Kinds {
		if kind.Pool == object.GetKind() {
			return kind
		}
	}
	return nil
}

// KeyOf names an object that is a pool.
func KeyOf(object *unstructured.Unstructured) hub.PoolKey {
	return hub.PoolKey{Kind: KindOf(object), NamespacedName: client.ObjectKeyFromObject(object)}
}

// Options mirror the worker's flags of the same meaning.
type Options struct {
	ISOCAFile                  string
	TaskQueue                  string
	AllowCrossNamespaceSecrets bool
	Allowed                    allow.Lists
	WatchNamespaces            []string
}

// Live checks pools that were read from the hub.
func Live(ctx context.Context, reader client.Reader, pools []*hub.Pool, options Options) []Report {
	c := newChecker(ctx, reader, options)
	defer c.close()
	reports := make([]Report, len(pools))
	for i, pool := range pools {
		reports[i] = newReport(pool.Key())
		c.check(ctx, &reports[i], pool)
	}
	return reports
}

// Files checks the pools among objects, which must all have a namespace, as if they had been applied in order.
func Files(ctx context.Context, reader client.Reader, objects []*unstructured.Unstructured, options Options) []Report {
	c := newChecker(ctx, overlay{Reader: reader, objects: objects}, options)
	defer c.close()
	var reports []Report
	for _, object := range objects {
		if KindOf(object) == nil {
			continue
		}
		pool, r := c.checkManifest(ctx, object)
		if pool == nil {
			r.Findings = append(r.Findings, c.temporal...)
		} else {
			c.check(ctx, &r, pool)
			c.checkChanges(ctx, &r, pool)
			c.earlier = append(c.earlier, pool)
		}
		reports = append(reports, r)
	}
	return reports
}

// checkManifest begins the report of a pool from a file. The pool is nil if too little of it is valid to check further.
func (c *checker) checkManifest(ctx context.Context, object *unstructured.Unstructured) (*hub.Pool, Report) {
	key := KeyOf(object)
	r := newReport(key)
	pool, err := admit(ctx, key.Kind, object)
	r.judge(Manifest, err, "the API server would accept it")
	if pool == nil {
		r.skip("a complete manifest", Hardware, NodePool, ISO)
		r.skip("a complete manifest", c.platforms[key.Kind].topics()...)
	}
	return pool, r
}

// platformChecks are the checks that depend on a pool's platform. They keep its logins.
type platformChecks interface {
	// checkTemplate judges what the spec itself says of a VM's hardware.
	checkTemplate(r *Report, pool *hub.Pool)
	// checkPlatform logs in, and looks for what the pool names and needs.
	checkPlatform(ctx context.Context, r *Report, pool *hub.Pool, need needs)
	// topics are those of checkPlatform.
	topics() []Topic
	// close logs out.
	close()
}

type checker struct {
	Options
	hub       client.Reader
	platforms map[*hub.Kind]platformChecks
	// temporal is the same for every pool.
	temporal []Finding
	// trial says that the check comes before the one VM of `poolforge verify`.
	trial bool
	// earlier are the pools of the file that have been checked.
	earlier []*hub.Pool
}

func newChecker(ctx context.Context, reader client.Reader, options Options) *checker {
	c := withoutTemporal(reader, options)
	c.temporal = checkTemporal(ctx, options.TaskQueue)
	return c
}

func withoutTemporal(reader client.Reader, options Options) *checker {
	c := &checker{Options: options, hub: reader}
	c.platforms = map[*hub.Kind]platformChecks{hub.VSphere: newVCenterChecks(c), hub.OpenStack: newOpenStackChecks(c)}
	return c
}

func (c *checker) close() {
	for _, checks := range c.platforms {
		checks.close()
	}
}

func (c *checker) secretOf(ctx context.Context, pool *hub.Pool) (*corev1.Secret, error) {
	return pool.Secret(ctx, c.hub, c.AllowCrossNamespaceSecrets)
}

// needs is what the pool will ask of its platform, as far as is known.
type needs struct{ isoBytes, newVMs int64 }

func (c *checker) check(ctx context.Context, r *Report, pool *hub.Pool) {
	checks := c.platforms[pool.Kind]
	checks.checkTemplate(r, pool)
	checkSchedules(r, pool)
	need := c.checkHub(ctx, r, pool)
	checks.checkPlatform(ctx, r, pool, need)
	c.checkAddresses(ctx, r, pool, need)
	r.Findings = append(r.Findings, c.temporal...)
}

// checkHub checks the NodePool and the InfraEnv, and learns from them what the pool needs.
func (c *checker) checkHub(ctx context.Context, r *Report, pool *hub.Pool) needs {
	world, err := observe.Read(ctx, c.hub, pool)
	if err != nil {
		r.add(NodePool, Failed, "HubUnreadable", "cannot read what the pool names: %v; check the kubeconfig, your permissions, "+
			"and that HyperShift and assisted-service are installed", err)
		r.skip("the hub", ISO)
		return needs{}
	}
	r.fail(NodePool, hub.RequireWatched(c.WatchNamespaces, pool.Namespace, "the pool"))
	if world.AgentNamespace != pool.Namespace {
		r.fail(NodePool, hub.RequireWatched(c.WatchNamespaces, world.AgentNamespace, observe.HoldsAgents))
	}
	r.fail(NodePool, hub.RequireWatched(c.WatchNamespaces, world.MachineNamespace, observe.HoldsMachines))
	err = c.checkNodePool(ctx, r, world)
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

// vmsToCome counts the new VMs, and those of the pool's records that the platform does not have yet. A trial makes one.
func (n needs) vmsToCome(pool *hub.Pool, trial bool) int64 {
	if trial {
		return 1
	}
	vms := n.newVMs
	for _, vm := range pool.Status.OwnedVMs {
		if vm.MACAddress == "" {
			vms++
		}
	}
	return vms
}
