package hub

import (
	"context"
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Indexes of the cache.
const (
	// IndexUUID finds Agents and members by BIOS UUID.
	IndexUUID = "uuid"
	// IndexAgent finds Machines and AgentMachines by their Agent's name.
	IndexAgent = "agent"
	// IndexNodePool finds AgentMachines and pools by "<namespace>/<NodePool>".
	IndexNodePool = "nodePool"
	// IndexPool finds members by "<namespace>/<pool>".
	IndexPool = "pool"
)

func index[T client.Object](ctx context.Context, indexer client.FieldIndexer, kind T, name string, keys func(T) []string) error {
	return indexer.IndexField(ctx, kind, name, func(object client.Object) []string {
		return slices.DeleteFunc(keys(object.(T)), func(key string) bool { return key == "" })
	})
}

// AddIndexes teaches a cache the indexes.
func AddIndexes(ctx context.Context, cache client.FieldIndexer) error {
	errs := []error{
		index(ctx, cache, &Agent{}, IndexUUID, (*Agent).UUIDs),
		index(ctx, cache, &Machine{}, IndexAgent, func(m *Machine) []string { return []string{m.AgentName()} }),
		index(ctx, cache, &AgentMachine{}, IndexAgent, func(m *AgentMachine) []string { return []string{m.AgentName()} }),
		index(ctx, cache, &AgentMachine{}, IndexNodePool, func(m *AgentMachine) []string { return []string{m.Annotations[AnnotationNodePool]} }),
	}
	for _, kind := range Kinds {
		errs = append(errs, kind.addIndexes(ctx, cache))
	}
	return errors.Join(errs...)
}

func (k *Kind) addIndexes(ctx context.Context, cache client.FieldIndexer) error {
	nodePool := func(pool client.Object) []string {
		return []string{pool.GetNamespace() + "/" + k.poolAsStored(pool).Spec.NodePool}
	}
	pool := func(member client.Object) []string { return []string{k.memberAsStored(member).PoolKey().String()} }
	biosUUID := func(member client.Object) []string {
		status := k.memberAsStored(member).Status
		return append([]string{strings.ToLower(status.VM.BIOSUUID)}, status.Record.FormerBIOSUUIDs...)
	}
	return errors.Join(
		index(ctx, cache, k.resources.newPool(), IndexNodePool, nodePool),
		index(ctx, cache, k.resources.newMember(""), IndexPool, pool),
		index(ctx, cache, k.resources.newMember(""), IndexUUID, biosUUID),
	)
}
