// Package activities holds the steps of the workflows. Each can be repeated, reads what it needs by
// reference, and shows its progress and its failures on the resources.
package activities

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

// Activities holds what the steps depend on. The worker package builds it.
type Activities struct {
	Hub      *hub.Clients
	Status   status.Writer
	Sessions *vsphere.Sessions
	Images   *iso.Cache

	// NoDeletions stops all destruction. AnySecret waives the consent of Secrets in other namespaces.
	NoDeletions, AnySecret bool
	// SurveyInterval is how often a healthy pool's VMs are looked at.
	SurveyInterval time.Duration

	// rulesChecked is when each pool's DRS rules were last read, by UID.
	rulesChecked sync.Map
}

type (
	poolResource = v1alpha1.VsphereAgentPool
	vmResource   = v1alpha1.VsphereAgent
)

func (r PoolRef) key() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
}

// halt ends a step as Stopped. It is an error so that it can also abort a status write.
type halt string

func (h halt) Error() string { return string(h) }

const (
	poolGone = halt("the pool is gone")
	vmGone   = halt("the VsphereAgent is gone")
	frozen   = halt("the pool is paused or only observes")
)

func done(format string, args ...any) (Outcome, error) {
	return Outcome{Done, fmt.Sprintf(format, args...)}, nil
}

// world reads the pool from r, and what it names from the cache.
func (a *Activities) world(ctx context.Context, r client.Reader, ref PoolRef) (*observe.World, error) {
	pool, err := hub.Get[poolResource](ctx, r, ref.key())
	if err != nil {
		return nil, err
	}
	if pool == nil {
		return nil, poolGone
	}
	return observe.Read(ctx, a.Hub.Cache, pool)
}

func (a *Activities) limits(w *observe.World) plan.Policy {
	policy := w.Limits(time.Now())
	policy.NoDeletions = a.NoDeletions
	return policy
}

// members returns the pool's VsphereAgents from the cache.
func (a *Activities) members(ctx context.Context, ref PoolRef) ([]*vmResource, error) {
	var list v1alpha1.VsphereAgentList
	err := a.Hub.Cache.List(ctx, &list, client.MatchingFields{hub.IndexPool: ref.String()})
	return membersOf(&list, ref), err
}

func membersOf(list *v1alpha1.VsphereAgentList, ref PoolRef) []*vmResource {
	var members []*vmResource
	for i := range list.Items {
		if list.Items[i].Spec.PoolRef.Name == ref.Name {
			members = append(members, &list.Items[i])
		}
	}
	return members
}

// session reads the pool's Secret anew each time, which is how a changed one takes effect.
func (a *Activities) session(ctx context.Context, pool *poolResource) (*vsphere.Session, error) {
	secret, err := hub.Secret(ctx, a.Hub.Live, pool, a.AnySecret)
	if err != nil {
		return nil, err
	}
	source := client.ObjectKeyFromObject(secret).String()
	creds, err := vsphere.ParseCredentials(secret.Data)
	if err != nil {
		return nil, problem.Config("InvalidSecret", "%s: in the Secret %s, %w", hub.SecretField, source, err)
	}
	return a.Sessions.Get(source, creds), nil
}

const (
	// A survey keeps the inventory much fresher than oldInventory, at least on the worker that runs it.
	oldInventory   = 5 * time.Minute
	freshInventory = 2 * time.Second
)

// site resolves the pool's names. An old inventory is good enough to succeed with, but not to fail with.
func site(ctx context.Context, session *vsphere.Session, pool *poolResource) (found *vsphere.Site, inv *vsphere.Inventory, err error) {
	for _, age := range []time.Duration{oldInventory, freshInventory} {
		if inv, err = session.Inventory(ctx, age); err != nil {
			break
		}
		if found, err = session.Resolve(ctx, inv, &pool.Spec); err == nil {
			break
		}
	}
	return found, inv, err
}

// job is one step's work on one VM.
type job struct {
	*Activities
	*observe.World
	ref     VMRef
	va      *vmResource
	vcenter *vsphere.Session
}

// step runs work for a VM and shows its failure on a condition.
func (a *Activities) step(ctx context.Context, ref VMRef, condition string, work func(*job) (Outcome, error)) (Outcome, error) {
	j := &job{Activities: a, ref: ref}
	var out Outcome
	var err error
	if j.World, err = a.world(ctx, a.Hub.Cache, ref.Pool); err == nil {
		out, err = work(j)
	}
	if stop, stopped := errors.AsType[halt](err); stopped {
		out, err = Outcome{Stopped, string(stop)}, nil
	}
	if err == nil {
		log.FromContext(ctx).Info(out.Note, "result", out.Result)
		return out, nil
	}
	if reportErr := j.report(ctx, condition, err); reportErr != nil {
		log.FromContext(ctx).V(1).Info("Could not show the failure on the VsphereAgent", "error", reportErr.Error())
	}
	return Outcome{}, err
}

func (j *job) report(ctx context.Context, condition string, failure error) error {
	if err := j.load(ctx); err != nil {
		return err
	}
	return j.write(ctx, func(va *vmResource) error {
		// That the VM is gone must not be forgotten: the last step relies on it.
		if status.OfVM(va).Get(condition).Reason != observe.ReasonDestroyed {
			status.OfVM(va).Fail(condition, failure)
		}
		return nil
	})
}

// load reads the VsphereAgent from the API server.
func (j *job) load(ctx context.Context) error {
	va, err := hub.Get[vmResource](ctx, j.Hub.Live, types.NamespacedName{Namespace: j.ref.Pool.Namespace, Name: j.ref.Name})
	if err != nil {
		return err
	}
	if va == nil || string(va.UID) != j.ref.UID || va.Spec.PoolRef.Name != j.ref.Pool.Name {
		return vmGone
	}
	j.va = va
	return nil
}

func (j *job) write(ctx context.Context, change func(*vmResource) error) (err error) {
	if j.va, err = j.Status.VM(ctx, j.va, change); client.IgnoreNotFound(err) == nil && err != nil {
		return vmGone
	}
	return err
}

// enter waits for a turn at vCenter, and then reads the pool and the VsphereAgent as they are by then.
func (j *job) enter(ctx context.Context, pools client.Reader) (leave func(), err error) {
	if j.vcenter, err = j.session(ctx, j.Pool); err != nil {
		return nil, err
	}
	if leave, err = j.vcenter.Acquire(ctx, j.ref.Pool.String(), j.limits(j.World).MaxConcurrent); err != nil {
		return nil, err
	}
	world, err := j.world(ctx, pools, j.ref.Pool)
	if err == nil {
		j.World, err = world, j.load(ctx)
	}
	if err != nil {
		leave()
		return nil, err
	}
	return leave, nil
}
