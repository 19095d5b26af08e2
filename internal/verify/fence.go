package verify

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
)

const reasonInUse = "VMInUse"

// errBound ends the steps before the release, which then names the Machine and the remedy.
var errBound = problem.Config(reasonInUse, "somebody approved the Agent, and a Machine has bound it")

// host is what it takes to find the VM's Agent and Machine. It looks for the Agent first, because without a cache
// the package hub finds one only by its name.
func (r *run) host(ctx context.Context) (hub.Host, error) {
	if _, err := r.findAgent(ctx); err != nil {
		return hub.Host{}, err
	}
	return r.world().Host(r.member()), nil
}

// proveUnused reads that nothing uses the VM and fences its Agent, by the same code and rule as a pool's release.
// The proof holds for one change only, because a Machine that has let go strips the fence every few seconds.
// With the problem VMInUse it returns what uses the VM.
func (r *run) proveUnused(ctx context.Context) (hub.Usage, error) {
	host, err := r.host(ctx)
	if err != nil {
		return hub.Usage{}, err
	}
	clients := hub.Clients{Live: r.Hub}
	usage, err := clients.FenceAgent(ctx, host, r.checkUnused)
	if problem.Is(err, reasonInUse) {
		return usage, err
	}
	return usage, hubProblem("making sure that no Machine uses the VM", err)
}

func (r *run) checkUnused(usage hub.Usage) error {
	r.rememberMachine(usage.Machine)
	vm := r.world().VM(r.member(), usage)
	// The pool's policy does not apply to the VM of a run, so use is the only reason to keep it.
	if plan.Holds(plan.Policy{}, &vm).Any(plan.HoldInUse) {
		return inUse(usage)
	}
	return nil
}

// rememberMachine records that the VM has served a Machine. A label that such a Machine leaves on the Agent as it
// goes is then no claim on the VM.
func (r *run) rememberMachine(pair *hub.Pair) {
	if pair == nil || pair.Machine == nil {
		return
	}
	r.record.Machine = &corev1.ObjectReference{Namespace: pair.Key.Namespace, Name: pair.Key.Name, UID: pair.Machine.UID}
}

// awaitUnused is proveUnused, but it keeps the host from going on to a second Machine, and waits for a Machine
// that is being deleted to let go of it.
func (r *run) awaitUnused(ctx context.Context) error {
	var outcome error
	// If the context ends in a pause, the outcome is still that of the last look, which names the Machine.
	_ = poll(ctx, growingPause(), func(ctx context.Context) (done bool, _ error) {
		var draining bool
		draining, outcome = r.tryToFence(ctx)
		return !draining, nil
	})
	return outcome
}

// tryToFence is one look of awaitUnused. With the problem VMInUse it reports whether that Machine is being deleted.
func (r *run) tryToFence(ctx context.Context) (draining bool, err error) {
	usage, err := r.proveUnused(ctx)
	if !problem.Is(err, reasonInUse) {
		return false, err
	}
	usage.Agent, err = r.unapprove(ctx, usage)
	if err != nil {
		return false, err
	}
	if isDraining(usage) {
		r.say("waiting for the Machine %s to be drained and to let go of the Agent", usage.Machine.Key)
	}
	return isDraining(usage), inUse(usage)
}

func isDraining(usage hub.Usage) bool { return usage.Machine != nil && usage.Machine.Draining() }

// unapprove withdraws the approval of an Agent that is in use, and returns the Agent as it is then. The provider
// keeps that field when it unbinds, so no other Machine can bind the host. An installation that a Machine still
// waits for needs the approval, and keeps it.
func (r *run) unapprove(ctx context.Context, usage hub.Usage) (*hub.Agent, error) {
	if usage.Agent == nil {
		return nil, nil
	}
	agent, err := hub.Patch(ctx, r.Hub, usage.Agent, func(agent *hub.Agent) error {
		claimant, claimed := agent.ClaimedBy()
		abandoned := isDraining(usage) && (!claimed || claimant.Name == usage.Machine.Key.Name)
		if abandoned || agent.Installed() || agent.InstallationFailed() {
			agent.Unapprove()
		}
		return nil
	})
	return agent, hubProblem("withdrawing the Agent's approval", client.IgnoreNotFound(err))
}

// inUse says what has taken the VM, and how to free it.
func inUse(usage hub.Usage) error {
	if isDraining(usage) {
		return problem.Config(reasonInUse, "the Machine %s is being deleted but has not let go of the Agent, so the VM is kept; "+
			"see what holds up that deletion", usage.Machine.Key)
	}
	machine := "a Machine"
	if usage.Machine != nil {
		machine = "the Machine " + usage.Machine.Key.String()
	}
	remedy := "delete that Machine first"
	if usage.Agent != nil && usage.Agent.Spec.Approved {
		remedy = "set the Agent's spec.approved to false, so that no other Machine takes it, and delete that Machine first"
	}
	return problem.Config(reasonInUse, "somebody approved the Agent and %s has bound it, so the VM is kept; %s", machine, remedy)
}
