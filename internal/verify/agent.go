package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/problem"
)

const (
	reasonInUse = "VMInUse"
	// lateRegistration is how long after the VM's end its Agent may still appear.
	lateRegistration = 5 * time.Second
	// deregistration is how long assisted-service gets to let a deleted Agent go.
	deregistration = time.Minute
)

// findAgent returns the VM's Agent, or nil. One that is not named after the VM's UUID is found by its serial number.
func (r *run) findAgent(ctx context.Context) (*hub.Agent, error) {
	options := []client.ListOption{client.InNamespace(r.record.AgentNamespace)}
	if r.record.Agent != "" {
		options = append(options, client.MatchingFields{"metadata.name": r.record.Agent})
	}
	var agents hub.AgentList
	if err := r.Hub.List(ctx, &agents, options...); err != nil {
		return nil, hubProblem("looking for the Agent", err)
	}
	uuid := r.biosUUID()
	for i := range agents.Items {
		if agent := &agents.Items[i]; slices.Contains(agent.UUIDs(), uuid) {
			r.record.Agent = agent.Name
			return agent, nil
		}
	}
	return nil, nil
}

// usage asks the API server for the VM's Agent and for any Machine that uses it.
func (r *run) usage(ctx context.Context) (hub.Usage, error) {
	if _, err := r.findAgent(ctx); err != nil {
		return hub.Usage{}, err
	}
	host := hub.Host{BIOSUUID: r.biosUUID(), AgentNamespace: r.record.AgentNamespace, MachineNamespace: r.record.MachineNamespace}
	if r.record.Agent != "" {
		host.AgentRef = &corev1.ObjectReference{Name: r.record.Agent}
	}
	clients := hub.Clients{Live: r.Hub}
	usage, err := clients.LiveUsage(ctx, host)
	return usage, hubProblem("looking for a Machine that uses the VM", err)
}

// register waits for the Agent, and gives it a hostname as a pool does, since the one from DHCP may not validate.
func (r *run) register(ctx context.Context) (string, error) {
	err := r.until(ctx, func() (string, error) {
		agent, err := r.findAgent(ctx)
		if err != nil {
			return "", err
		}
		if agent == nil {
			return "no Agent has registered yet; if none does, see the VM's console, and check DHCP, DNS and the route " +
				"from its network to assisted-service", r.stillRunning(ctx)
		}
		if agent.Bound() {
			return "", inUse(hub.Usage{Agent: agent})
		}
		before := client.MergeFromWithOptions(agent.DeepCopy(), client.MergeFromWithOptimisticLock{})
		agent.Spec.Hostname = r.name
		return "", hubProblem("setting the Agent's hostname", r.Hub.Patch(ctx, agent, before))
	})
	if err != nil {
		return "", err
	}
	return "the Agent " + r.agentKey(), r.save(ctx)
}

func (r *run) agentKey() string { return r.record.AgentNamespace + "/" + r.record.Agent }

func (r *run) stillRunning(ctx context.Context) error {
	vm, err := r.madeVM(ctx)
	if err != nil {
		return err
	}
	if trouble := vm.Trouble(); trouble != nil {
		return fmt.Errorf("%s: %w; see its events in vCenter", r.name, trouble)
	}
	return nil
}

func (r *run) validate(ctx context.Context) (string, error) {
	err := r.until(ctx, func() (string, error) {
		agent, err := r.findAgent(ctx)
		switch {
		case err != nil:
			return "", err
		case agent == nil:
			return "", problem.Config("AgentVanished", "somebody deleted the Agent %s; run this again", r.agentKey())
		case agent.Bound():
			return "", inUse(hub.Usage{Agent: agent})
		}
		if lack := lackOf(agent, r.record.Disks); lack != "" {
			return lack, r.stillRunning(ctx)
		}
		return "", nil
	})
	if err != nil {
		return "", err
	}
	return "the inventory has arrived, and the Agent is connected and passes its validations", nil
}

// lackOf says what keeps a pool from using the Agent of a VM with these disks, approval aside.
func lackOf(agent *hub.Agent, disks []string) string {
	inventory := agent.Status.Inventory
	arrived := inventory.SystemVendor.SerialNumber != "" || len(inventory.Disks) > 0
	switch {
	case !arrived || agent.Discovering():
		return "the Agent's inventory has not arrived or not been validated yet"
	case !agent.Healthy():
		return "the Agent does not pass its validations: " + cmp.Or(agent.Complaint(), "they are pending")
	case len(disks) > 1 && agent.DiskID(disks[0]) == "":
		return "the Agent's inventory does not show which disk is the system disk"
	}
	return ""
}

// inUse returns a problem if anything says that the VM is taken.
func inUse(usage hub.Usage) error {
	by := ""
	switch {
	case usage.Machine != nil:
		by = "the Machine " + usage.Machine.Key.String()
	case usage.Elsewhere != nil || (usage.Agent != nil && usage.Agent.Bound()):
		by = "a Machine"
	default:
		return nil
	}
	return problem.Config(reasonInUse, "somebody approved the Agent and %s has bound it, so the VM is kept; delete that Machine first", by)
}

// fence proves that nothing uses the VM, and returns its Agent, if any, which no Machine can take from then on.
// The write carries the resourceVersion that the proof saw, so either it or a competing bind conflicts.
func (r *run) fence(ctx context.Context) (*hub.Agent, error) {
	usage, err := r.usage(ctx)
	if err != nil {
		return nil, err
	}
	if err := inUse(usage); err != nil || usage.Agent == nil {
		return nil, err
	}
	agent, err := hub.Patch(ctx, r.Hub, usage.Agent, func(agent *hub.Agent) error {
		if err := inUse(hub.Usage{Agent: agent}); err != nil {
			return err
		}
		agent.Spec.Approved = false
		metav1.SetMetaDataLabel(&agent.ObjectMeta, hub.LabelMachineRef, hub.Fence)
		return nil
	})
	if problem.Is(err, reasonInUse) {
		return nil, err
	}
	return agent, hubProblem("fencing the Agent", err)
}

// removeAgent deletes the Agent of a VM that is gone, and waits until it has gone too.
func (r *run) removeAgent(ctx context.Context) error {
	agent, err := r.fence(ctx)
	if err == nil && r.record.Agent == "" {
		r.say("waiting %s for an Agent that registered at the last moment", lateRegistration)
		if err := sleep(ctx, lateRegistration); err != nil {
			return err
		}
		agent, err = r.fence(ctx)
	}
	if err != nil || agent == nil {
		return err
	}
	err = r.Hub.Delete(ctx, agent, client.Preconditions{UID: &agent.UID})
	if client.IgnoreNotFound(err) != nil {
		return hubProblem("deleting the Agent", err)
	}
	waiting, cancel := context.WithTimeout(ctx, deregistration)
	defer cancel()
	err = r.until(waiting, func() (string, error) {
		agent, err := r.findAgent(waiting)
		if agent == nil {
			return "", err
		}
		return fmt.Sprintf("waiting for the Agent %s to go", r.agentKey()), nil
	})
	if err != nil && waiting.Err() != nil {
		return problem.Config("AgentStuck", "the Agent %s is deleted but has not gone; check that assisted-service runs", r.agentKey())
	}
	return err
}
