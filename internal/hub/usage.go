package hub

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Host is what is known of a VM for finding its Agent and its Machine.
type Host struct {
	BIOSUUID string
	// FormerUUIDs are the BIOS UUIDs that the VM had before. Each may have an Agent of its own.
	FormerUUIDs []string
	// AgentNamespace is where its Agent belongs, and MachineNamespace where its Machine most likely is.
	AgentNamespace, MachineNamespace string
	// AgentRef and MachineRef were seen earlier.
	AgentRef, MachineRef *corev1.ObjectReference
}

// Usage is the Agents of a host and the Machine that uses it.
type Usage struct {
	// Agent is the one in the host's own namespace, the only one that Poolforge writes to.
	Agent *Agent
	// Former are unbound Agents in the same namespace, from when the VM had another BIOS UUID.
	Former []*Agent
	// Elsewhere is another Agent of the same host that is bound.
	Elsewhere *Agent
	// OutsideClusters has the namespace and name of each Agent of the host that is in no cluster.
	OutsideClusters []string
	// Machine is nil if none uses the host. One that is not draining takes precedence.
	Machine *Pair
	// Rival names a second Machine that has taken the host, if neither is draining.
	Rival string
	// LetGo says that Machine needs the host no more: it is drained, the provider has unbound the Agent, and any
	// other Machine that names it is drained too. All that it waits for is the host's reclaim.
	LetGo bool
}

// OwnAgents returns every Agent of the host that Poolforge may write to.
func (u Usage) OwnAgents() []*Agent {
	if u.Agent == nil {
		return nil
	}
	return append([]*Agent{u.Agent}, u.Former...)
}

// Get reads an object, or returns nil if it does not exist. From a cache the object is shared: copy it to change it.
func Get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, r client.Reader, key types.NamespacedName) (P, error) {
	object := P(new(T))
	if err := r.Get(ctx, key, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// GetPair reads a Machine and its AgentMachine.
func GetPair(ctx context.Context, r client.Reader, key types.NamespacedName) (pair Pair, err error) {
	pair.Key = key
	pair.Machine, err = Get[Machine](ctx, r, key)
	if err != nil {
		return pair, err
	}
	pair.AgentMachine, err = Get[AgentMachine](ctx, r, key)
	return pair, err
}

// CachedUsage answers from the caches. That is good enough to plan with. A Machine that may use the host, and whose
// namespace is not granted, is taken to use it, so that one such VM does not keep a whole pool from being planned.
func (c *Clients) CachedUsage(ctx context.Context, host Host) (Usage, error) {
	if host.BIOSUUID == "" {
		return Usage{}, nil
	}
	agents, err := c.cachedAgents(ctx, host)
	if err != nil {
		return Usage{}, err
	}
	search := newSearch(host, agents)
	search.assumesUse = true
	if err := search.addIndexed(ctx, c.Cache); err != nil {
		return Usage{}, err
	}
	return search.finish(ctx, func(key types.NamespacedName) client.Reader {
		if c.watches(key.Namespace) {
			return c.Cache
		}
		return c.Live
	})
}

// LiveUsage asks the API server, taking from the caches only more places to look. Any failed read is an error.
func (c *Clients) LiveUsage(ctx context.Context, host Host) (Usage, error) {
	if host.BIOSUUID == "" {
		return Usage{}, nil
	}
	agents, err := c.liveAgents(ctx, host)
	if err != nil {
		return Usage{}, err
	}
	search := newSearch(host, agents)
	if c.Cache != nil {
		if err := search.addIndexed(ctx, c.Cache); err != nil {
			return Usage{}, err
		}
	}
	// A bind writes to the Agent first. With no Agent to tell of one, only the Machines themselves can.
	nearby := client.InNamespace(host.MachineNamespace)
	switch {
	case search.usage.Agent == nil || c.Cache == nil:
		err = search.addListed(ctx, c.Live, nearby)
	case search.mayHideBind():
		err = search.addAgentMachines(ctx, c.Live, nearby)
	}
	if err != nil {
		return Usage{}, err
	}
	return search.finish(ctx, func(types.NamespacedName) client.Reader { return c.Live })
}

func (c *Clients) cachedAgents(ctx context.Context, host Host) ([]Agent, error) {
	if c.Cache == nil {
		return nil, nil
	}
	var all []Agent
	for _, biosUUID := range host.uuids() {
		var agents AgentList
		if err := c.Cache.List(ctx, &agents, client.MatchingFields{IndexUUID: biosUUID}); err != nil {
			return nil, err
		}
		all = append(all, agents.Items...)
	}
	return all, nil
}

// liveAgents reads the Agents that the cache knows. For a UUID that has none there, it tries the names that one can have.
func (c *Clients) liveAgents(ctx context.Context, host Host) ([]Agent, error) {
	known, err := c.cachedAgents(ctx, host)
	if err != nil {
		return nil, err
	}
	var keys []types.NamespacedName
	for i := range known {
		keys = append(keys, client.ObjectKeyFromObject(&known[i]))
	}
	allKnown := !slices.ContainsFunc(host.uuids(), func(biosUUID string) bool {
		return !slices.ContainsFunc(known, func(agent Agent) bool { return host.isOwn(&agent, biosUUID) })
	})
	for _, name := range host.agentNames() {
		key := types.NamespacedName{Namespace: host.AgentNamespace, Name: name}
		if !allKnown && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	var agents []Agent
	for _, key := range keys {
		agent, err := Get[Agent](ctx, c.Live, key)
		if err != nil {
			return nil, err
		}
		if agent != nil {
			agents = append(agents, *agent)
		}
	}
	return agents, nil
}

// uuids are the host's BIOS UUIDs, the present one first.
func (h Host) uuids() []string { return append([]string{h.BIOSUUID}, h.FormerUUIDs...) }

// isOwn reports whether the Agent is the one that the host registered, in its own namespace, under a UUID.
func (h Host) isOwn(agent *Agent, biosUUID string) bool {
	return agent.Namespace == h.AgentNamespace && slices.Contains(agent.UUIDs(), biosUUID)
}

func (h Host) agentNames() []string {
	var names []string
	for _, biosUUID := range h.uuids() {
		names = append(names, AgentNames(biosUUID)...)
	}
	if h.AgentRef != nil && !slices.Contains(names, h.AgentRef.Name) {
		names = append(names, h.AgentRef.Name)
	}
	return names
}
