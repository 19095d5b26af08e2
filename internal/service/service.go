// Package service wires the starter and the worker into a process.
package service

import (
	"context"
	"slices"

	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/logins"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/openstack"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/starter"
	"github.com/poolforge/poolforge/worker"
)

// Run serves until ctx ends.
func (c *Config) Run(ctx context.Context) error {
	if err := c.validate(); err != nil {
		return err
	}
	c.limitMemory()
	logger := zap.New(zap.UseFlagOptions(&c.log))
	log.SetLogger(logger)
	klog.SetLogger(logger)

	config, err := c.loadKubeconfig()
	if err != nil {
		return err
	}
	mgr, err := c.newManager(ctx, config)
	if err != nil {
		return err
	}
	live, err := client.New(config, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}
	clients := &hub.Clients{Cache: mgr.GetCache(), Live: live, Namespaces: c.namespaces, NamespacedRoles: c.namespacedRoles}
	if c.namespacedRoles {
		clients.Live = hub.Confined{Client: live, Namespaces: c.namespaces}
		clients.IDNamespace = c.systemNamespace
	}
	events, stopEvents, err := newRecorder(mgr)
	if err != nil {
		return err
	}
	defer stopEvents()
	connection, err := dialTemporal(logger)
	if err != nil {
		return err
	}
	defer connection.Close()

	if c.Starter {
		controller := &starter.Starter{
			Temporal:  connection,
			TaskQueue: c.taskQueue,
			Hub:       clients,
			Events:    events,
		}
		if err := controller.AddTo(mgr); err != nil {
			return err
		}
	}
	if c.Worker {
		drivers, logOut := c.newDrivers(live)
		defer logOut()
		err := mgr.Add(&worker.Worker{
			Options:   c.worker,
			Temporal:  connection,
			TaskQueue: c.taskQueue,
			Hub:       clients,
			Events:    events,
			Drivers:   &drivers,
			Informers: mgr.GetCache(),
			Namespace: c.systemNamespace,
			// A process whose starter needs no Lease is the only one of its kind.
			WatchesAlone: c.Starter && !c.leaderElect,
		})
		if err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}

// newDrivers returns the driver of every platform that the hub has pools for, and a function that ends their logins.
func (c *Config) newDrivers(live client.Client) (drivers platform.Drivers, logOut func()) {
	gate := &logins.Gate[vsphere.Credentials]{Client: live, Namespace: c.systemNamespace, Refusal: vsphere.LoginRefused}
	sessions := vsphere.NewSessions(gate, c.worker.VSphereConcurrency)
	sessions.Allowed = c.allowed.VCenters
	drivers = platform.Drivers{hub.VSphere: sessions}
	if slices.Contains(hub.KindsIn(live.Scheme()), hub.OpenStack) {
		gate := &logins.Gate[openstack.Credentials]{Client: live, Namespace: c.systemNamespace, Refusal: openstack.LoginRefused}
		drivers[hub.OpenStack] = &openstack.Sessions{Gate: gate, Allowed: c.allowed.Clouds}
	}
	return drivers, sessions.Close
}
