package starter

import (
	"context"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
)

// The functions of this file find, in the cache, the pools that an object concerns.

func poolItself(_ context.Context, pool client.Object) ([]hub.PoolKey, error) {
	return []hub.PoolKey{poolKey(client.ObjectKeyFromObject(pool))}, nil
}

func poolOfMember(_ context.Context, record client.Object) ([]hub.PoolKey, error) {
	return []hub.PoolKey{hub.VSphere.ViewMember(record).PoolKey()}, nil
}

// poolsOfAgent returns the pool that owns the Agent's VM. An Agent of no pool concerns all that could use it.
func (s *Starter) poolsOfAgent(ctx context.Context, agent *hub.Agent) ([]hub.PoolKey, error) {
	owners, err := s.poolsOwning(ctx, agent.UUIDs())
	if err != nil {
		return nil, err
	}
	if len(owners) > 0 || agent.Labels[v1alpha1.LabelAgentPool] != "" {
		return owners, nil
	}
	return s.poolsWhere(ctx, func(pool *hub.Pool) bool {
		_, namespace, err := observe.AgentNamespace(ctx, s.Hub.Cache, pool)
		return err == nil && namespace == agent.Namespace
	})
}

func (s *Starter) poolsOfMachine(ctx context.Context, machine *hub.Machine) ([]hub.PoolKey, error) {
	return s.poolsServing(ctx, machine.Annotations[hub.AnnotationNodePool], machine.AgentName())
}

func (s *Starter) poolsOfAgentMachine(ctx context.Context, machine *hub.AgentMachine) ([]hub.PoolKey, error) {
	return s.poolsServing(ctx, machine.Annotations[hub.AnnotationNodePool], machine.AgentName())
}

// poolsServing returns the pools that follow a Machine's NodePool, and the one whose VM the Machine has taken.
func (s *Starter) poolsServing(ctx context.Context, nodePool, agent string) ([]hub.PoolKey, error) {
	owners, err := s.poolsOwning(ctx, hub.AgentNames(agent))
	if err != nil {
		return nil, err
	}
	followers, err := s.poolsWhere(ctx, anyPool, client.MatchingFields{hub.IndexNodePool: nodePool})
	return append(owners, followers...), err
}

func (s *Starter) poolsOfInfraEnv(ctx context.Context, infraEnv *hub.InfraEnv) ([]hub.PoolKey, error) {
	return s.poolsWhere(ctx, func(pool *hub.Pool) bool { return pool.Spec.InfraEnv == infraEnv.Name })
}

func (s *Starter) poolsOfNodePool(ctx context.Context, nodePool *hypershift.NodePool) ([]hub.PoolKey, error) {
	return s.poolsWhere(ctx, anyPool, client.MatchingFields{hub.IndexNodePool: client.ObjectKeyFromObject(nodePool).String()})
}

func (s *Starter) poolsOfHostedCluster(ctx context.Context, cluster *hypershift.HostedCluster) ([]hub.PoolKey, error) {
	namesCluster := func(pool *hub.Pool) bool { return pool.Spec.HostedCluster == cluster.Name }
	return s.poolsWhere(ctx, namesCluster, client.InNamespace(cluster.Namespace))
}

// poolsOwning returns the pools that have a VM with one of the BIOS UUIDs.
func (s *Starter) poolsOwning(ctx context.Context, uuids []string) ([]hub.PoolKey, error) {
	var keys []hub.PoolKey
	for _, uuid := range uuids {
		var records v1alpha1.VsphereAgentList
		if err := s.Hub.Cache.List(ctx, &records, client.MatchingFields{hub.IndexUUID: uuid}); err != nil {
			return nil, err
		}
		for i := range records.Items {
			keys = append(keys, hub.VSphere.ViewMember(&records.Items[i]).PoolKey())
		}
	}
	return keys, nil
}

func anyPool(*hub.Pool) bool { return true }

func (s *Starter) poolsWhere(ctx context.Context, matches func(*hub.Pool) bool, options ...client.ListOption) ([]hub.PoolKey, error) {
	pools, err := hub.VSphere.ListPools(ctx, s.Hub.Cache, options...)
	if err != nil {
		return nil, err
	}
	var keys []hub.PoolKey
	for _, pool := range pools {
		if matches(pool) {
			keys = append(keys, pool.Key())
		}
	}
	return keys, nil
}
