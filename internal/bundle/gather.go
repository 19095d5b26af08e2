package bundle

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
)

// resources are the objects of a bundle, as the hub has them.
type resources map[*kind]objects

type objects map[client.ObjectKey]*unstructured.Unstructured

func (r resources) add(k *kind, object *unstructured.Unstructured) {
	if r[k] == nil {
		r[k] = objects{}
	}
	r[k][client.ObjectKeyFromObject(object)] = object
}

// gather reads the pools and the VMs in scope, and whatever they have to do with.
func (c *collector) gather(ctx context.Context) (resources, error) {
	found := resources{}
	poolList := c.list(ctx, pools, c.Scope.Namespace)
	for key, pool := range poolList.objects {
		if c.Scope.hasPool(key.Name) {
			found.add(pools, pool)
		}
	}
	// These include the VMs whose pool is gone.
	recordList := c.list(ctx, records, c.Scope.Namespace)
	for _, record := range recordList.objects {
		if c.Scope.hasPool(textAt(record, "spec.poolRef.name")) {
			found.add(records, record)
		}
	}
	if len(found) == 0 && poolList.complete {
		if c.Scope.Pool != "" {
			return nil, ErrNoPool
		}
		c.miss(pools.plural+inNamespace(c.Scope.Namespace), "there are none; check -n and --context")
	}
	for _, pool := range found[pools].sorted() {
		c.gatherForPool(ctx, found, pool)
	}
	for _, record := range found[records].sorted() {
		c.gatherForVM(ctx, found, record)
	}
	c.gatherEvents(ctx, found, recordList.objects)
	return found, nil
}

func (s Scope) hasPool(name string) bool { return s.Pool == "" || s.Pool == name }

func (c *collector) gatherForPool(ctx context.Context, found resources, object *unstructured.Unstructured) {
	var typed v1alpha1.VsphereAgentPool
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
		c.miss("what the pool "+client.ObjectKeyFromObject(object).String()+" names", "%v", err)
		return
	}
	pool := hub.VSphere.ViewPool(&typed)
	agentNamespace := pool.Namespace
	cluster := c.take(ctx, found, hostedClusters, pool.Namespace, pool.Spec.HostedCluster)
	if cluster != nil {
		agentNamespace = cmp.Or(textAt(cluster, "spec.platform.agent.agentNamespace"), pool.Namespace)
	}
	c.take(ctx, found, nodePools, pool.Namespace, pool.Spec.NodePool)
	c.take(ctx, found, infraEnvs, agentNamespace, pool.Spec.InfraEnv)

	// Agents of others count as supply if they have the pool's labels.
	poolLabels := labels.SelectorFromValidatedSet(pool.Spec.Agent.Labels)
	for _, agent := range c.list(ctx, agents, agentNamespace).objects {
		agentLabels := labels.Set(agent.GetLabels())
		if agentLabels[hub.LabelInfraEnv] == pool.Spec.InfraEnv || poolLabels.Matches(agentLabels) {
			found.add(agents, agent)
		}
	}
	nodePool := pool.Namespace + "/" + pool.Spec.NodePool
	machineNamespace := observe.MachineNamespace(pool)
	for _, k := range []*kind{machines, agentMachines} {
		for key, machine := range c.list(ctx, k, machineNamespace).objects {
			if machine.GetAnnotations()[hub.AnnotationNodePool] == nodePool {
				c.takePair(ctx, found, key.Namespace, key.Name)
			}
		}
	}
}

// gatherForVM follows a record's references, which may lead outside its pool's NodePool and outlast the pool.
func (c *collector) gatherForVM(ctx context.Context, found resources, record *unstructured.Unstructured) {
	agentNamespace := cmp.Or(textAt(record, "status.vm.agentRef.namespace"), textAt(record, "status.record.agentNamespace"), record.GetNamespace())
	c.take(ctx, found, agents, agentNamespace, textAt(record, "status.vm.agentRef.name"))
	c.takePair(ctx, found, textAt(record, "status.vm.machineRef.namespace"), textAt(record, "status.vm.machineRef.name"))
}

func (c *collector) takePair(ctx context.Context, found resources, namespace, name string) {
	c.take(ctx, found, machines, namespace, name)
	c.take(ctx, found, agentMachines, namespace, name)
}

// take adds an object and returns it, if it exists.
func (c *collector) take(ctx context.Context, found resources, k *kind, namespace, name string) *unstructured.Unstructured {
	if namespace == "" || name == "" {
		return nil
	}
	object := c.list(ctx, k, namespace).objects[client.ObjectKey{Namespace: namespace, Name: name}]
	if object != nil {
		found.add(k, object)
	}
	return object
}
