package hub

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/problem"
)

// search gathers every Machine that might use a host.
type search struct {
	host  Host
	usage Usage
	names []string
	// claimants are named on an Agent, which is evidence by itself. candidates have yet to be checked.
	claimants, candidates []types.NamespacedName
	// assumesUse takes a candidate in a namespace that is not granted to use the host, where otherwise the search fails.
	assumesUse bool
}

func newSearch(host Host, agents []Agent) *search {
	s := &search{host: host, names: host.agentNames()}
	slices.SortStableFunc(agents, func(a, b Agent) int { return host.rank(&a) - host.rank(&b) })
	for i := range agents {
		agent := &agents[i]
		s.sort(agent)
		if !slices.Contains(s.names, agent.Name) {
			s.names = append(s.names, agent.Name)
		}
		key, ok := agent.ClaimedBy()
		if ok && key.Name != "" {
			key.Namespace = cmp.Or(key.Namespace, host.MachineNamespace)
			s.claimants = append(s.claimants, key)
			s.add(key)
		}
	}
	ref := host.MachineRef
	if ref != nil {
		s.add(types.NamespacedName{Namespace: cmp.Or(ref.Namespace, host.MachineNamespace), Name: ref.Name})
	}
	return s
}

// rank puts first the Agent that speaks for the host: a bound one, or else that of the present UUID.
func (h Host) rank(agent *Agent) int {
	switch {
	case agent.Bound():
		return 0
	case h.isOwn(agent, h.BIOSUUID):
		return 1
	}
	return 2
}

func (s *search) sort(agent *Agent) {
	if !agent.InCluster() {
		s.usage.OutsideClusters = append(s.usage.OutsideClusters, client.ObjectKeyFromObject(agent).String())
	}
	own := slices.ContainsFunc(s.host.uuids(), func(biosUUID string) bool { return s.host.isOwn(agent, biosUUID) })
	switch {
	case own && s.usage.Agent == nil:
		s.usage.Agent = agent
	case agent.Bound():
		s.usage.Elsewhere = agent
	case own:
		s.usage.Former = append(s.usage.Former, agent)
	}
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
	served := len(s.candidates) > 0
	return served && s.usage.Agent.mayHaveBeenFree()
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
	allDrained := true
	var unread *Pair
	for _, key := range s.candidates {
		pair, err := GetPair(ctx, reader(key), key)
		if s.assumesUse && problem.Is(err, ReasonNamespaceNotGranted) {
			unread = cmp.Or(unread, &Pair{Key: key, NotGranted: err})
			allDrained = false
			continue
		}
		if err != nil {
			return Usage{}, err
		}
		if !s.uses(pair) {
			continue
		}
		allDrained = allDrained && pair.Machine != nil && pair.Machine.Drained()
		if s.usage.Machine == nil || s.usage.Machine.Draining() {
			s.usage.Machine = &pair
		} else if !pair.Draining() {
			s.usage.Rival = pair.Key.Name
		}
	}
	if unread != nil && (s.usage.Machine == nil || s.usage.Machine.Draining()) {
		s.usage.Machine = unread
	}
	unbound := s.usage.Agent != nil && !s.usage.Agent.Bound() && s.usage.Elsewhere == nil
	s.usage.LetGo = s.usage.Machine != nil && allDrained && unbound
	return s.usage, nil
}

func (s *search) uses(pair Pair) bool {
	claimed := slices.Contains(s.claimants, pair.Key)
	am := pair.AgentMachine
	if am != nil && (claimed || slices.Contains(s.names, am.AgentName())) {
		return true
	}
	if pair.Machine == nil {
		return false
	}
	seenBefore := s.host.MachineRef != nil && s.host.MachineRef.UID == pair.Machine.UID
	return claimed || seenBefore || slices.Contains(s.names, pair.Machine.AgentName())
}
