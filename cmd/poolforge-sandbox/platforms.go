package main

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/openstack"
	"github.com/poolforge/poolforge/internal/sandbox/openstack/standin"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

// platform is what the demo's story is told on.
type platform struct {
	// name is what the story calls the platform. kind, resources and idPrefix are for kubectl and Temporal.
	name, kind, resources, idPrefix string

	cluster    *sandbox.Cluster
	newPool    func() client.Object
	keepSpares func(ctx context.Context, spares int32) error
	// has reports whether the platform has a VM that the pool lists.
	has        func(ctx context.Context, vm v1alpha1.VMStatus) bool
	violations func() []string
	// tally counts the VMs that were created and destroyed.
	tally func() (created, destroyed int)
	close func() error
}

var platforms = map[string]func(context.Context, *sandbox.Hub, string) (*platform, error){"vsphere": onVSphere, "openstack": onOpenStack}

// The delays of both are slow enough to follow.

func onVSphere(ctx context.Context, hub *sandbox.Hub, namespace string) (*platform, error) {
	v, err := hub.StartVCenter(ctx)
	if err != nil {
		return nil, err
	}
	v.SetDelays(vcenter.Delays{Create: time.Second, PowerOn: time.Second})
	c, err := hub.NewCluster(ctx, v, sandbox.ClusterOptions{Namespace: namespace})
	return &platform{
		name: "vCenter", kind: "VsphereAgentPool", resources: "vsphereagentpools,vsphereagents", idPrefix: "pool",
		cluster: c,
		newPool: func() client.Object { return c.NewPool() },
		keepSpares: func(ctx context.Context, spares int32) error {
			return c.EditPool(ctx, func(p *v1alpha1.VsphereAgentPool) { p.Spec.Scaling.Spares = spares })
		},
		has: func(_ context.Context, vm v1alpha1.VMStatus) bool {
			_, found := v.VM(vm.Name)
			return found
		},
		violations: func() (described []string) {
			for _, violation := range v.Violations() {
				described = append(described, fmt.Sprint(violation))
			}
			return described
		},
		tally: func() (int, int) { return v.Count(vcenter.Create), v.Count(vcenter.Destroy) },
		close: func() error { return nil },
	}, err
}

func onOpenStack(ctx context.Context, hub *sandbox.Hub, namespace string) (*platform, error) {
	cloud, err := openstack.Start(ctx, openstack.Account{})
	if err != nil {
		return nil, err
	}
	cloud.StandIn.Tune(func(s *standin.Settings) { s.Build = time.Second })
	c, err := hub.NewCluster(ctx, nil, sandbox.ClusterOptions{Namespace: namespace})
	if err != nil {
		return nil, err
	}
	return &platform{
		name: "OpenStack", kind: "OpenStackAgentPool", resources: "openstackagentpools,openstackagents", idPrefix: "openstack-pool",
		cluster: c,
		newPool: func() client.Object { return c.NewOpenStackPool(sandbox.PoolName) },
		keepSpares: func(ctx context.Context, spares int32) error {
			return c.EditOpenStackPool(ctx, func(p *v1alpha1.OpenStackAgentPool) { p.Spec.Scaling.Spares = spares })
		},
		has: func(ctx context.Context, vm v1alpha1.VMStatus) bool {
			_, err := cloud.Server(ctx, vm.BIOSUUID)
			return err == nil
		},
		violations: cloud.Violations,
		tally:      func() (int, int) { return cloud.Count("POST servers"), cloud.Count("DELETE servers/*") },
		close:      cloud.Close,
	}, c.UseOpenStack(ctx, cloud)
}
