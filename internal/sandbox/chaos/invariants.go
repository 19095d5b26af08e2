package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/actors"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

const (
	isoStore     = "[" + vcenter.ISODatastore + "] "
	isoDirectory = isoStore + "agent-forge"
)

func (r *run) ownVMs() []vcenter.VM {
	return slices.DeleteFunc(r.VCenter.VMs(), func(vm vcenter.VM) bool { return !strings.Contains(vm.Notes, v1alpha1.MarkerUID) })
}

// checkSafety checks what must hold at every instant.
func (r *run) checkSafety() error {
	if violations := r.VCenter.Violations(); len(violations) > 0 {
		return fmt.Errorf("VMs were stopped while in use: %v", violations)
	}
	created := map[string]bool{}
	for _, vm := range r.ownVMs() {
		if created[vm.UUID] {
			return fmt.Errorf("there are two VMs with the UUID %s", vm.UUID)
		}
		created[vm.UUID] = true
	}
	for _, foreign := range r.foreign {
		if !slices.ContainsFunc(r.VCenter.VMs(), func(vm vcenter.VM) bool { return vm.Ref == foreign.Ref && !vm.PoweredOn && vm.Notes == "" }) {
			return fmt.Errorf("the foreign VM %s was destroyed, started or marked", foreign.Name)
		}
	}
	for _, volume := range r.volumes {
		if !r.VCenter.HasFile(volume) {
			return fmt.Errorf("the volume %s was erased", volume)
		}
	}
	return nil
}

// converge waits, with no further fault, until exactly the right things exist.
func (r *run) converge(ctx context.Context) error {
	start := time.Now()
	var unsafe error
	err := sandbox.Eventually(ctx, patience, func() error {
		time.Sleep(200 * time.Millisecond)
		if unsafe = r.checkSafety(); unsafe != nil {
			return nil
		}
		return errors.Join(r.repairMachines(ctx), r.checkExact(ctx))
	})
	if err = errors.Join(err, unsafe, r.checkSecrets(ctx)); err != nil {
		return err
	}
	r.slowest = max(r.slowest, time.Since(start))
	r.say("      converged on %d nodes and %d spares in %v", r.replicas, r.spec.Scaling.Spares, time.Since(start).Round(time.Second))
	return nil
}

// repairMachines plays the NodePool's autoRepair: it deletes Machines whose host is gone or off,
// and those that a dying AgentMachine has robbed of their binding.
func (r *run) repairMachines(ctx context.Context) error {
	for _, m := range r.AgentMachines() {
		ref := m.Status.AgentRef
		if ref == nil {
			continue
		}
		on := slices.ContainsFunc(r.ownVMs(), func(vm vcenter.VM) bool { return vm.PoweredOn && actors.AgentName(vm.UUID) == ref.Name })
		if on && slices.ContainsFunc(r.Agents(), func(a *actors.Agent) bool { return a.Name == ref.Name && a.Bound() }) {
			continue
		}
		if err := r.deleteMachine(ctx, m.Name); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) checkExact(ctx context.Context) error {
	want := sandbox.Settled(r.replicas, int(r.spec.Scaling.Spares))
	want.VMs += len(r.foreign)
	have, err := r.Census(ctx)
	if err != nil || have != want {
		return errors.Join(err, fmt.Errorf("want %v, have %v", want, have))
	}
	pool, err := r.Pool(ctx)
	if err != nil {
		return err
	}
	s := &pool.Status
	if !meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReady) || s.ObservedGeneration != pool.Generation ||
		meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionRollingOut) != nil || int(s.AgentMachines) != r.replicas {
		return fmt.Errorf("the pool is not at rest: %v", meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionReady))
	}
	vms := r.ownVMs()
	for _, vm := range vms {
		if len(s.OwnedVMs) != len(vms) || !slices.ContainsFunc(s.OwnedVMs, func(owned v1alpha1.VMStatus) bool { return owned.BIOSUUID == vm.UUID }) {
			return fmt.Errorf("status.ownedVMs does not agree with vCenter on %s", vm.Name)
		}
	}
	if !r.VCenter.HasFile(isoStore + s.ISO.Path) {
		return fmt.Errorf("the active ISO %q is missing", s.ISO.Path)
	}
	return r.checkFiles(isoFiles(pool))
}

func isoFiles(pool *v1alpha1.VsphereAgentPool) (files []string) {
	for _, version := range pool.Status.ISO.History {
		files = append(files, isoStore+version.Path)
	}
	if pending := pool.Status.ISO.Pending; pending != nil {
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
	pool, poolErr := r.Pool(ctx)
	members, membersErr := r.VsphereAgents(ctx)
	events, eventsErr := r.Events(ctx)
	shown, err := json.Marshal([]any{pool, members, events, r.products[0].Logs(), r.products[1].Logs()})
	for _, secret := range r.secrets {
		if strings.Contains(string(shown), secret) {
			return errors.New("the password or an ISO token shows in status, an Event or a log")
		}
	}
	if strings.Contains(string(shown), "panic") || strings.Contains(string(shown), "DATA RACE") {
		return errors.New("a log shows a panic or a data race")
	}
	return errors.Join(client.IgnoreNotFound(poolErr), membersErr, eventsErr, err)
}

// tearDown deletes everything. Whatever is left then was leaked.
func (r *run) tearDown(ctx context.Context) error {
	if err := errors.Join(r.Scale(ctx, 0), r.Hub.Client.Delete(ctx, r.NewPool())); err != nil {
		return err
	}
	if err := r.Await(ctx, patience, sandbox.Census{VMs: len(r.foreign)}); err != nil {
		return err
	}
	err := sandbox.Eventually(ctx, patience, func() error {
		if _, err := r.Pool(ctx); err == nil || client.IgnoreNotFound(err) != nil {
			return errors.Join(err, errors.New("the pool is still there"))
		}
		return r.checkFiles(nil)
	})
	return errors.Join(err, r.checkSafety(), r.checkSecrets(ctx))
}
