package hub

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Host is what is known of a VM for finding its Agent and its Machine.
type Host struct {
	BIOSUUID string
	// AgentNamespace is where its Agent belongs, and MachineNamespace where its Machine most likely is.
	AgentNamespace, MachineNamespace string
	// AgentRef and MachineRef were seen earlier.
	AgentRef, MachineRef *corev1.ObjectReference
}

// Usage is the Agents of a host and the Machine that uses it.
type Usage struct {
	// Agent is the one in the host's own namespace, the only one that Poolforge writes to.
	Agent *Agent
	// Elsewhere is another Agent of the same host that is bound.
	Elsewhere *Agent
	// Machine is nil if none uses the host. One that is not draining takes precedence.
	Machine *Pair
	// LetGo says that Machine needs the host no more: it is drained, the provider has unbound the Agent, and no
	// other Machine names that. All that it waits for is the host's reclaim.
	LetGo bool
}

// Get reads an object, or returns nil if it does not exist. From a cache the object is shared: copy it to change it.
func Get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, r client.Reader, key types.NamespacedName) (P, error) {
	object := P(new(T))
	if err := r.Get(ctx, key, object); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return object, nil
}

// GetPair reads a Machine and its AgentMachine.
func GetPair(ctx context.Context, r client.Reader, key types.NamespacedName) (pair Pair, err error) {
	pair.Key = key
	if pair.Machine, err = Get[Machine](ctx, r, key); err == nil {
		pair.AgentMachine, err = Get[AgentMachine](ctx, r, key)
	}
	return pair, err
}

// CachedUsage answers from the caches. That is good enough to plan with.
func (c *Clients) CachedUsage(ctx context.Context, host Host) (Usage, error) {
	if host.BIOSUUID == "" {
		return Usage{}, nil
	}
	var agents AgentList
	if err := c.Cache.List(ctx, &agents, client.MatchingFields{IndexUUID: host.BIOSUUID}); err != nil {
		return Usage{}, err
	}
	search := newSearch(host, agents.Items)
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
	switch nearby := client.InNamespace(host.MachineNamespace); {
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

func (c *Clients) liveAgents(ctx context.Context, host Host) ([]Agent, error) {
	var known AgentList
	if c.Cache != nil {
		if err := c.Cache.List(ctx, &known, client.MatchingFields{IndexUUID: host.BIOSUUID}); err != nil {
			return nil, err
		}
	}
	var keys []types.NamespacedName
	for i := range known.Items {
		keys = append(keys, client.ObjectKeyFromObject(&known.Items[i]))
	}
	if !slices.ContainsFunc(keys, func(key types.NamespacedName) bool { return key.Namespace == host.AgentNamespace }) {
		for _, name := range host.agentNames() {
			keys = append(keys, types.NamespacedName{Namespace: host.AgentNamespace, Name: name})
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

func (h Host) agentNames() []string {
	names := AgentNames(h.BIOSUUID)
	if h.AgentRef != nil && !slices.Contains(names, h.AgentRef.Name) {
		names = append(names, h.AgentRef.Name)
	}
	return names
}

// search gathers every Machine that might use a host.
type search struct {
	host  Host
	usage Usage
	names []string
	// claimants are named on an Agent, which is evidence by itself. candidates have yet to be checked.
	claimants, candidates []types.NamespacedName
}

func newSearch(host Host, agents []Agent) *search {
	s := &search{host: host, names: host.agentNames()}
	for i := range agents {
		agent := &agents[i]
		own := agent.Namespace == host.AgentNamespace && slices.Contains(agent.UUIDs(), host.BIOSUUID)
		if own && s.usage.Agent == nil {
			s.usage.Agent = agent
		} else if agent.Bound() {
			s.usage.Elsewhere = agent
		}
		if !slices.Contains(s.names, agent.Name) {
			s.names = append(s.names, agent.Name)
		}
		if key, ok := agent.ClaimedBy(); ok && key.Name != "" {
			key.Namespace = cmp.Or(key.Namespace, host.MachineNamespace)
			s.claimants = append(s.claimants, key)
			s.add(key)
		}
	}
	if ref := host.MachineRef; ref != nil {
		s.add(types.NamespacedName{Namespace: cmp.Or(ref.Namespace, host.MachineNamespace), Name: ref.Name})
	}
	return s
}

func (s *search) add(key types.NamespacedName) {
	if !slices.Contains(s.candidates, key) {
		s.candidates = append(s.candidates, key)
	}
}

// mayHideBind reports whether a second AgentMachine may have bound the Agent and left no trace on it, because a
// dying one strips every binding. That takes an approved host that is back from its cluster, so it is rare,
// and the list that settles it is not read for each step of each release.
func (s *search) mayHideBind() bool {
	agent := s.usage.Agent
	served := len(s.candidates) > 0
	return served && agent.Spec.Approved && !agent.Bound() && !agent.stillNode()
}

func (s *search) addIndexed(ctx context.Context, cache client.Reader) error {
	for _, name := range s.names {
		if err := s.addListed(ctx, cache, client.MatchingFields{IndexAgent: name}); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) addAgentMachines(ctx context.Context, r client.Reader, filter client.ListOption) error {
	var claims AgentMachineList
	if err := r.List(ctx, &claims, filter); err != nil {
		return err
	}
	for i := range claims.Items {
		if slices.Contains(s.names, claims.Items[i].AgentName()) {
			s.add(client.ObjectKeyFromObject(&claims.Items[i]))
		}
	}
	return nil
}

func (s *search) addListed(ctx context.Context, r client.Reader, filter client.ListOption) error {
	if err := s.addAgentMachines(ctx, r, filter); err != nil {
		return err
	}
	var machines MachineList
	if err := r.List(ctx, &machines, filter); err != nil {
		return err
	}
	for i := range machines.Items {
		if slices.Contains(s.names, machines.Items[i].AgentName()) {
			s.add(client.ObjectKeyFromObject(&machines.Items[i]))
		}
	}
	return nil
}

func (s *search) finish(ctx context.Context, reader func(types.NamespacedName) client.Reader) (Usage, error) {
	users := 0
	for _, key := range s.candidates {
		pair, err := GetPair(ctx, reader(key), key)
		if err != nil {
			return Usage{}, err
		}
		if !s.uses(pair) {
			continue
		}
		users++
		if s.usage.Machine == nil || s.usage.Machine.Draining() {
			s.usage.Machine = &pair
		}
	}
	s.usage.LetGo = users == 1 && s.usage.drainedAndUnbound()
	return s.usage, nil
}

func (u Usage) drainedAndUnbound() bool {
	machine := u.Machine.Machine
	unbound := u.Agent != nil && !u.Agent.Bound() && u.Elsewhere == nil
	return unbound && machine != nil && machine.Drained()
}

func (s *search) uses(pair Pair) bool {
	claimed := slices.Contains(s.claimants, pair.Key)
	if am := pair.AgentMachine; am != nil && (claimed || slices.Contains(s.names, am.AgentName())) {
		return true
	}
	m, earlier := pair.Machine, s.host.MachineRef
	return m != nil && (claimed || slices.Contains(s.names, m.AgentName()) || (earlier != nil && earlier.UID == m.UID))
}
