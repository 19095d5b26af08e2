package activities

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/status"
)

// PruneISOs deletes the pool's ISOs beyond spec.iso.retainVersions.
func (a *Activities) PruneISOs(ctx context.Context, ref PoolRef) (Outcome, error) {
	return a.refreshStep(ctx, ref, func(r *refresh) (Outcome, error) {
		history, keep := r.Pool.Status.ISO.History, plan.Retained(r.Pool)
		if len(history) <= keep || a.NoDeletions {
			return done("nothing to prune")
		}
		settled, failure := r.prune(ctx, history[keep:])
		note := fmt.Sprintf("pruned %d old ISOs; %d are still attached to VMs", len(settled), len(history)-keep-len(settled))
		if failure != nil { // the active ISO is fine, and the next check tries again
			note = "could not prune: " + failure.Error()
			a.Status.Events.Event(r.Pool, "Warning", "PruneFailed", note)
		}
		return Outcome{Done, note}, r.write(ctx, func(pool *poolResource) error {
			pool.Status.ISO.History = slices.DeleteFunc(pool.Status.ISO.History, func(v v1alpha1.ISOVersion) bool {
				return slices.ContainsFunc(settled, sameFile(v))
			})
			return nil
		})
	})
}

// prune deletes the files that nothing needs. It returns those that the pool no longer answers for:
// the deleted ones, and those that another pool keeps and will delete in its turn.
func (r *refresh) prune(ctx context.Context, candidates []v1alpha1.ISOVersion) (settled []v1alpha1.ISOVersion, err error) {
	// Read before the VMs: one that is created in between is then in one list or the other.
	members, err := r.members(ctx, PoolRef{Namespace: r.Pool.Namespace, Name: r.Pool.Name})
	if err != nil {
		return nil, err
	}
	var shared []v1alpha1.ISOVersion
	var sharedKnown bool
	for _, version := range candidates {
		file, found := r.file(version)
		// The pool's own VMs keep an old ISO for months, and their records say so at no cost to vCenter.
		if slices.ContainsFunc(members, func(va *vmResource) bool { return holdsISO(va, version.Path) }) {
			continue
		}
		if found {
			attached, err := r.vcenter.Attached(ctx, file)
			if err != nil {
				return settled, err
			}
			if attached {
				continue
			}
		}
		if !sharedKnown {
			if shared, err = r.keptByOthers(ctx); err != nil {
				return nil, err
			}
			sharedKnown = true
		}
		// Status can be edited, so only a name that the cache could have made is ever deleted.
		ours := path.Base(version.Path) == version.SHA256+".iso" && !strings.Contains(version.Path, "..")
		if found && ours && !slices.ContainsFunc(shared, sameFile(version)) {
			if err := r.vcenter.Remove(ctx, file); err != nil {
				return settled, err
			}
		}
		settled = append(settled, version)
	}
	return settled, nil
}

func holdsISO(va *vmResource, isoPath string) bool {
	ejected := status.OfVM(va).Get(v1alpha1.ConditionISOEjected).Status == metav1.ConditionTrue
	return va.Status.Record.ISOPath == isoPath && !ejected
}

func (r *refresh) keptByOthers(ctx context.Context) ([]v1alpha1.ISOVersion, error) {
	var pools v1alpha1.VsphereAgentPoolList
	if err := r.Hub.Cache.List(ctx, &pools); err != nil {
		return nil, err
	}
	var kept []v1alpha1.ISOVersion
	for i := range pools.Items {
		other := &pools.Items[i]
		s := &other.Status.ISO
		if other.UID == r.Pool.UID || (other.DeletionTimestamp != nil && other.Status.VMs == 0) {
			continue
		}
		kept = append(kept, s.History[:min(len(s.History), plan.Retained(other))]...)
		if s.Pending != nil {
			kept = append(kept, s.Pending.ISOVersion)
		}
	}
	return kept, nil
}
