// Package observe reads a pool's surroundings on the hub and turns them into the facts that the planner judges.
package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/digest"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
)

// World is a pool and the objects that it names. Those that are missing are nil.
type World struct {
	Pool          *hub.Pool
	HostedCluster *hypershift.HostedCluster
	NodePool      *hypershift.NodePool
	InfraEnv      *hub.InfraEnv

	AgentNamespace, MachineNamespace string
}

// Read looks up what the pool names.
func Read(ctx context.Context, r client.Reader, pool *hub.Pool) (*World, error) {
	w, err := ReadOwnNamespace(ctx, r, pool)
	if err != nil {
		return nil, err
	}
	w.InfraEnv, err = hub.Get[hub.InfraEnv](ctx, r, types.NamespacedName{Namespace: w.AgentNamespace, Name: pool.Spec.InfraEnv})
	return w, err
}

// ReadOwnNamespace is Read without the InfraEnv, which can be in a namespace that is not granted.
func ReadOwnNamespace(ctx context.Context, r client.Reader, pool *hub.Pool) (*World, error) {
	w := &World{Pool: pool, MachineNamespace: MachineNamespace(pool)}
	var err error
	w.HostedCluster, w.AgentNamespace, err = AgentNamespace(ctx, r, pool)
	if err != nil {
		return nil, err
	}
	w.NodePool, err = hub.Get[hypershift.NodePool](ctx, r, w.nodePoolKey())
	return w, err
}

// What a pool has in its other namespaces, in the words of a message.
const (
	HoldsAgents   = "the pool's InfraEnv and Agents"
	HoldsMachines = "the NodePool's Machines"
)

// AgentNamespace returns the pool's HostedCluster, if it exists, and the namespace of its Agents.
func AgentNamespace(ctx context.Context, r client.Reader, pool *hub.Pool) (*hypershift.HostedCluster, string, error) {
	cluster, err := hub.Get[hypershift.HostedCluster](ctx, r, types.NamespacedName{Namespace: pool.Namespace, Name: pool.Spec.HostedCluster})
	if cluster != nil && cluster.Spec.Platform.Agent != nil {
		return cluster, cmp.Or(cluster.Spec.Platform.Agent.AgentNamespace, pool.Namespace), err
	}
	return cluster, pool.Namespace, err
}

// MachineNamespace is where the pool's Machines and AgentMachines are.
func MachineNamespace(pool *hub.Pool) string {
	return cmp.Or(pool.Spec.ControlPlaneNamespace, derivedNamespace(pool))
}

func derivedNamespace(pool *hub.Pool) string {
	return pool.Namespace + "-" + strings.ReplaceAll(pool.Spec.HostedCluster, ".", "-")
}

func (w *World) nodePoolKey() types.NamespacedName {
	return types.NamespacedName{Namespace: w.Pool.Namespace, Name: w.Pool.Spec.NodePool}
}

// DemandProblem says why the pool cannot follow its NodePool. pools include all that name that NodePool.
func (w *World) DemandProblem(pools []*hub.Pool) error {
	spec := &w.Pool.Spec
	var errs []error
	if w.HostedCluster == nil {
		errs = append(errs, problem.Config("HostedClusterNotFound",
			"spec.hostedClusterRef: there is no HostedCluster %s/%s; create it or correct the name", w.Pool.Namespace, spec.HostedCluster))
	}
	switch {
	case w.NodePool == nil:
		errs = append(errs, problem.Config("NodePoolNotFound",
			"spec.nodePoolRef: there is no NodePool %s; create it or correct the name", w.nodePoolKey()))
	case w.NodePool.Spec.ClusterName != spec.HostedCluster:
		errs = append(errs, problem.Config("NodePoolMismatch", "spec.nodePoolRef: the NodePool %s belongs to the HostedCluster %q; "+
			"correct spec.nodePoolRef or spec.hostedClusterRef", w.nodePoolKey(), w.NodePool.Spec.ClusterName))
	}
	for _, other := range pools {
		if w.sharesNodePool(other) && other.DeletionTimestamp == nil && older(other, w.Pool) {
			errs = append(errs, problem.Config("NodePoolTaken", "spec.nodePoolRef: the older %s %s already follows the NodePool %s; "+
				"delete one of the pools or name another NodePool", other.Kind.Pool, other.Name, w.nodePoolKey()))
		}
	}
	return errors.Join(append(errs, w.labelProblem())...)
}

func (w *World) sharesNodePool(other *hub.Pool) bool {
	return other.Namespace == w.Pool.Namespace && other.Key() != w.Pool.Key() && other.Spec.NodePool == w.Pool.Spec.NodePool
}

func older(a, b *hub.Pool) bool {
	// A pool from a file has not been applied yet, so it is the younger.
	if b.CreationTimestamp.IsZero() {
		return true
	}
	// Timestamps are whole seconds. Within one, the pool that has VMs keeps the NodePool.
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(min(b.Status.NextSerial, 1), min(a.Status.NextSerial, 1)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind.Name, b.Kind.Name)) < 0
}

// InfraEnvProblem says why the InfraEnv offers no ISO that the pool can use.
func (w *World) InfraEnvProblem() error {
	name := w.AgentNamespace + "/" + w.Pool.Spec.InfraEnv
	if w.InfraEnv == nil {
		return problem.Config("InfraEnvNotFound", "spec.infraEnvRef: there is no InfraEnv %s; create it in that namespace or correct the name", name)
	}
	ref := w.InfraEnv.Spec.ClusterRef
	if ref != nil && ref.Name != "" {
		return problem.Config("InfraEnvBound", "spec.infraEnvRef: the InfraEnv %s has a spec.clusterRef, so its Agents "+
			"can never be taken by a Machine; use one without", name)
	}
	// Its message is not quoted: it may hold the URL.
	created, reason := w.InfraEnv.ImageCreated()
	if !created {
		return problem.Transient("ImageNotReady", "spec.infraEnvRef: the InfraEnv %s has no ISO yet (%s); see its ImageCreated condition",
			name, cmp.Or(reason, "no status"))
	}
	return nil
}

// ISO returns the rules of the pool's ISO cache.
func (w *World) ISO() plan.ISO {
	rules := plan.ISO{
		Spec:       w.Pool.Spec.ISO,
		Status:     &w.Pool.Status.ISO,
		Generation: w.Pool.Generation,
		ForceToken: w.Pool.Annotations[v1alpha1.AnnotationForceISORefresh],
	}
	if w.InfraEnvProblem() == nil {
		rules.URLHash = iso.HashURL(w.InfraEnv.Status.ISODownloadURL)
		rules.InfraEnvUID = string(w.InfraEnv.UID)
		rules.SpecHash = w.imageSpecHash()
		rules.Networked = w.InfraEnv.HasHadNetworkConfigs()
	}
	return rules
}

// imageSpecHash includes the part of the URL that names the release, which the service chooses if the spec does not.
func (w *World) imageSpecHash() string {
	return digest.Short(fmt.Sprintln(w.InfraEnv.UID, w.InfraEnv.Spec.ImageHash, iso.Redact(w.InfraEnv.Status.ISODownloadURL)))
}

// MayRefreshISO reports whether the pool is in a state to check and replace its ISO.
func (w *World) MayRefreshISO(now time.Time) bool {
	policy := w.Limits(now)
	return !policy.Deleting && !policy.Frozen() && w.InfraEnvProblem() == nil && w.Pool.PlatformReady() && !w.Pool.AllDomainsClosed()
}

// Pause says what pauses the pool, if anything does.
func (w *World) Pause(now time.Time) string {
	if isTrue(w.Pool.Annotations[v1alpha1.AnnotationPaused]) {
		return "the annotation " + v1alpha1.AnnotationPaused
	}
	if w.NodePool != nil && pausedAt(w.NodePool.Spec.PausedUntil, now) {
		return fmt.Sprintf("the NodePool's pausedUntil (%s)", *w.NodePool.Spec.PausedUntil)
	}
	if w.HostedCluster != nil && pausedAt(w.HostedCluster.Spec.PausedUntil, now) {
		return fmt.Sprintf("the HostedCluster's pausedUntil (%s)", *w.HostedCluster.Spec.PausedUntil)
	}
	return ""
}

// PauseEnds returns the next time at which a pausedUntil runs out, or zero.
func (w *World) PauseEnds(now time.Time) time.Time {
	var untils []*string
	if w.NodePool != nil {
		untils = append(untils, w.NodePool.Spec.PausedUntil)
	}
	if w.HostedCluster != nil {
		untils = append(untils, w.HostedCluster.Spec.PausedUntil)
	}
	var next time.Time
	for _, until := range untils {
		end, err := time.Parse(time.RFC3339, ptr.Deref(until, ""))
		if err == nil && end.After(now) && (next.IsZero() || end.Before(next)) {
			next = end
		}
	}
	return next
}

// pausedAt reads pausedUntil as HyperShift does: a value that it cannot read does not pause.
func pausedAt(until *string, now time.Time) bool {
	if until == nil {
		return false
	}
	paused, err := strconv.ParseBool(*until)
	if err == nil {
		return paused
	}
	end, err := time.Parse(time.RFC3339, *until)
	return err == nil && now.Before(end)
}

// isTrue reads an annotation as people type it. A value that cannot be read counts as false.
func isTrue(annotation string) bool {
	set, _ := strconv.ParseBool(strings.ToLower(strings.TrimSpace(annotation)))
	return set
}
