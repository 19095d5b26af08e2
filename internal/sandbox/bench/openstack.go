package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/openstack"
	"github.com/poolforge/poolforge/internal/sandbox/proc"
)

const dozen = 12

// onOpenStack measures the bare calls and then the product. Both have their image beforehand and go through the sandbox's
// front, and both look at the cloud once a second. No guest is played, because that would be more load on the services.
func onOpenStack(ctx context.Context, options Options, f *figures) error {
	if options.OpenStack.CloudsFile == "" {
		f.say("The case openstack is left out, because it needs --clouds.")
		return nil
	}
	for _, measure := range []func(context.Context, *openstack.Cloud, Options, *figures) error{bareServers, pooledServers} {
		cloud, err := openstack.Start(ctx, options.OpenStack)
		if err != nil {
			return err
		}
		if err := errors.Join(measure(ctx, cloud, options, f), cloud.Close()); err != nil {
			return err
		}
	}
	return nil
}

func bareServers(ctx context.Context, cloud *openstack.Cloud, _ Options, f *figures) error {
	image, err := images.Create(ctx, cloud.Glance, images.CreateOpts{Name: "bare", DiskFormat: "iso", ContainerFormat: "bare"}).Extract()
	if err != nil {
		return err
	}
	if err := imagedata.Upload(ctx, cloud.Glance, image.ID, bytes.NewReader(make([]byte, isoBytes))).ExtractErr(); err != nil {
		return err
	}
	networkID, err := cloud.NetworkID(ctx)
	if err != nil {
		return err
	}

	start := time.Now()
	err = parallel(dozen, dozen, func(i int) error {
		server := openstack.NewServer{Name: fmt.Sprint("bare-", i), Flavor: cloud.FlavorID, Volumes: make([]string, 2)}
		var parts errgroup.Group
		for slot, volume := range []volumes.CreateOpts{{Size: 120}, {Size: 2, ImageID: image.ID}} {
			parts.Go(func() (err error) {
				server.Volumes[slot], err = cloud.NewVolume(ctx, volume)
				return err
			})
		}
		port, err := ports.Create(ctx, cloud.Networking, ports.CreateOpts{NetworkID: networkID, SecurityGroups: &[]string{}}).Extract()
		if err := errors.Join(err, parts.Wait()); err != nil {
			return err
		}
		server.Port = port.ID
		_, err = cloud.Boot(ctx, server)
		return err
	})
	f.add(bareDozen, time.Since(start).Seconds())
	return err
}

// isoBytes is the size of the ISO on both sides.
const isoBytes = mib

func pooledServers(ctx context.Context, cloud *openstack.Cloud, options Options, f *figures) error {
	hub, err := sandbox.StartHub(ctx, sandbox.HubOptions{Temporal: sandbox.TemporalOptions{Headless: true, Postgres: options.Postgres}})
	if err != nil {
		return err
	}
	defer hub.Close()
	product, err := hub.StartProduct(ctx, sandbox.ProductOptions{Args: options.ProductArgs})
	if err != nil {
		return err
	}
	c, err := readyOpenStackPool(ctx, hub, cloud)
	if err != nil {
		return fmt.Errorf("%w\n%s", err, proc.Tail(product.LogFile))
	}

	callsBefore := len(cloud.Calls())
	start := time.Now()
	if err := c.Scale(ctx, dozen); err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, patience, false, func(ctx context.Context) (bool, error) {
		records, err := c.OpenStackAgents(ctx)
		started := 0
		for _, record := range records {
			if record.Status.Record.PoweredOnAt != nil {
				started++
			}
		}
		return started == dozen, err
	})
	f.add(pooledDozen, time.Since(start).Seconds())
	f.add(dozenCalls, float64(len(cloud.Calls())-callsBefore)/dozen)
	f.add(dozenLogins, float64(cloud.Count("POST tokens")))
	return err
}

func readyOpenStackPool(ctx context.Context, hub *sandbox.Hub, cloud *openstack.Cloud) (*sandbox.Cluster, error) {
	c, err := hub.NewCluster(ctx, nil, sandbox.ClusterOptions{})
	if err != nil {
		return nil, err
	}
	c.Image.SetSize(isoBytes)
	c.OpenStack = cloud
	if err := errors.Join(c.WriteOpenStackSecret(ctx), hub.Client.Create(ctx, c.NewOpenStackPool(sandbox.PoolName))); err != nil {
		return nil, err
	}
	return c, errors.Join(awaitReady(ctx, c), pause(ctx, lastPlans))
}
