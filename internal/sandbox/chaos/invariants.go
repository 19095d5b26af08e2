package chaos

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

const (
	isoStore     = "[" + vcenter.ISODatastore + "] "
	isoDirectory = isoStore + "agent-forge"

	// patience is how long a convergence may take. A back-off alone lasts up to five minutes, and a failure domain rests for two.
	patience = 8 * time.Minute
	// lookInterval leaves the cores to Poolforge. No harm is missed in between, because it is logged or lasts.
	lookInterval = 700 * time.Millisecond
)

// converge waits, with no further fault, until exactly the right things exist.
func (r *run) converge(ctx context.Context) error {
	start := time.Now()
	if err := r.await(ctx, r.checkExact); err != nil {
		return err
	}
	took := time.Since(start)
	r.tally.slowest = max(r.tally.slowest, took)
	r.say("      converged on %d nodes and %d spares in %v", r.nodes(), r.spec.Scaling.Spares, took.Round(time.Second))
	return r.discardCopies(ctx)
}

// await follows the remedies that Poolforge asks for until the check passes. Harm ends the wait at once.
func (r *run) await(ctx context.Context, check func(context.Context) error) error {
	var harm error
	err := sandbox.Eventually(ctx, patience, func() error {
		time.Sleep(lookInterval)
		harm = r.checkHarm()
		if harm != nil {
			return nil
		}
		return errors.Join(r.followRemedies(ctx), check(ctx))
	})
	return errors.Join(err, cmp.Or(harm, r.checkHarm()), r.checkSecrets(ctx))
}

// nodes is how many Machines both NodePools want.
func (r *run) nodes() int { return r.replicas + r.neighbour.replicas }

func (r *run) checkExact(ctx context.Context) error {
	if err := r.checkCensus(ctx, sandbox.Settled(r.nodes(), int(r.spec.Scaling.Spares))); err != nil {
		return err
	}
	pools, err := r.pools(ctx)
	if err != nil {
		return err
	}
	var listed []v1alpha1.VMStatus
	for i := range pools {
		pool := &pools[i]
		if err := r.checkAtRest(pool); err != nil {
			return err
		}
		listed = append(listed, pool.Status.OwnedVMs...)
	}
	vms := r.ledger.ownVMs()
	for _, vm := range vms {
		known := slices.ContainsFunc(listed, func(owned v1alpha1.VMStatus) bool { return owned.BIOSUUID == vm.UUID })
		if !known || len(listed) != len(vms) {
			return fmt.Errorf("status.ownedVMs does not agree with vCenter on %s", vm.Name)
		}
	}
	return r.checkISOs(ctx)
}

// checkCensus finds what is missing or leaked. want leaves out the VMs of others.
func (r *run) checkCensus(ctx context.Context, want sandbox.Census) error {
	members, err := r.VsphereAgents(ctx)
	if err != nil {
		return err
	}
	if err := r.ledger.checkLeaks(members); err != nil {
		return err
	}
	have, err := r.Census(ctx)
	if err != nil {
		return err
	}
	want.VMs += r.ledger.countForeignVMs()
	for _, agent := range r.supersededAgents() {
		want.Agents++
		if agent.Free() {
			want.FreeAgents++
		}
	}
	if have != want {
		return fmt.Errorf("want %v, have %v", want, have)
	}
	return nil
}

func (r *run) pools(ctx context.Context) ([]v1alpha1.VsphereAgentPool, error) {
	var list v1alpha1.VsphereAgentPoolList
	err := r.Hub.Client.List(ctx, &list, client.InNamespace(r.Namespace))
	return list.Items, err
}

func (r *run) checkAtRest(pool *v1alpha1.VsphereAgentPool) error {
	machines := r.replicas
	if pool.Name == neighbourName {
		machines = r.neighbour.replicas
	}
	status := &pool.Status
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	rollout := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionRollingOut)
	overlaps := meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionSelectorOverlap)
	switch {
	case pool.DeletionTimestamp != nil:
		return fmt.Errorf("the deleted pool %s is still there", pool.Name)
	case status.ObservedGeneration != pool.Generation || int(status.AgentMachines) != machines:
		return fmt.Errorf("the status of the pool %s is behind", pool.Name)
	case ready == nil || ready.Status != metav1.ConditionTrue:
		return fmt.Errorf("the pool %s is not ready: %v", pool.Name, ready)
	case rollout != nil && !r.rightlyStopped(rollout):
		return fmt.Errorf("the pool %s is rolling out: %v", pool.Name, rollout)
	case r.neighbour.exists && !overlaps:
		return fmt.Errorf("the pool %s does not report the overlap", pool.Name)
	}
	return nil
}

// rightlyStopped reports whether a rollout has done all that it may. It moves no node to a domain that a fault has made
// full, and deletes no Machine of the other NodePool.
func (r *run) rightlyStopped(rollout *metav1.Condition) bool {
	keptForNeighbour := rollout.Reason == "NodesKept" && r.neighbour.replicas > 0
	return keptForNeighbour || rollout.Reason == "DomainsUneven"
}

func (r *run) checkISOs(ctx context.Context) error {
	pool, err := r.Pool(ctx)
	if err != nil {
		return err
	}
	if !r.VCenter.HasFile(isoStore + pool.Status.ISO.Path) {
		return fmt.Errorf("the active ISO %q is missing", pool.Status.ISO.Path)
	}
	return r.checkFiles(isoFiles(pool))
}

func isoFiles(pool *v1alpha1.VsphereAgentPool) (files []string) {
	for _, version := range pool.Status.ISO.History {
		files = append(files, isoStore+version.Path)
	}
	pending := pool.Status.ISO.Pending
	if pending != nil {
		files = append(files, isoStore+pending.Path)
	}
	return files
}

// checkFiles finds ISOs that no pool accounts for, and temporary files.
func (r *run) checkFiles(known []string) error {
	files, err := r.VCenter.Files(isoDirectory)
	for _, file := range files {
		if !slices.Contains(known, file) && !slices.ContainsFunc(r.forsaken, func(iso string) bool { return strings.HasPrefix(file, iso) }) {
			return fmt.Errorf("the file %s is left over", file)
		}
	}
	return err
}

func (r *run) checkSecrets(ctx context.Context) error {
	pools, poolsErr := r.pools(ctx)
	members, membersErr := r.VsphereAgents(ctx)
	events, eventsErr := r.Events(ctx)
	shown, err := json.Marshal([]any{pools, members, events, r.products[0].Logs(), r.products[1].Logs()})
	for _, secret := range r.secrets {
		if strings.Contains(string(shown), secret) {
			return errors.New("the password or an ISO token shows in status, an Event or a log")
		}
	}
	if strings.Contains(string(shown), "panic") || strings.Contains(string(shown), "DATA RACE") {
		return errors.New("a log shows a panic or a data race")
	}
	return errors.Join(poolsErr, membersErr, eventsErr, err)
}

// tearDown deletes everything. Whatever is left then was leaked.
func (r *run) tearDown(ctx context.Context) error {
	if err := errors.Join(r.Scale(ctx, 0), r.Hub.Client.Delete(ctx, r.NewPool()), r.deleteNeighbour(ctx)); err != nil {
		return err
	}
	return r.await(ctx, r.checkNothingLeft)
}

func (r *run) checkNothingLeft(ctx context.Context) error {
	if err := r.checkCensus(ctx, sandbox.Census{}); err != nil {
		return err
	}
	pools, err := r.pools(ctx)
	if err != nil {
		return err
	}
	if len(pools) > 0 {
		return fmt.Errorf("the pool %s is still there", pools[0].Name)
	}
	return errors.Join(r.checkFiles(nil), r.checkSlotsLeft(ctx))
}
