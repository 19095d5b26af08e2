package openstack

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/pagination"
)

// Inventory is all that the project has.
type Inventory struct {
	Servers []servers.Server
	Volumes []volumes.Volume
	Ports   []ports.Port
	Images  []images.Image
	Groups  []servergroups.ServerGroup
}

// Counts is an Inventory in numbers.
type Counts struct{ Servers, Volumes, Ports, Images, Groups int }

// Counts counts the inventory.
func (i Inventory) Counts() Counts {
	return Counts{Servers: len(i.Servers), Volumes: len(i.Volumes), Ports: len(i.Ports), Images: len(i.Images), Groups: len(i.Groups)}
}

// Volume returns the volume with an ID, or nil.
func (i Inventory) Volume(id string) *volumes.Volume {
	found := slices.IndexFunc(i.Volumes, func(volume volumes.Volume) bool { return volume.ID == id })
	if found < 0 {
		return nil
	}
	return &i.Volumes[found]
}

func all[T any](ctx context.Context, pages pagination.Pager, extract func(pagination.Page) ([]T, error)) (items []T, err error) {
	err = pages.EachPage(ctx, func(_ context.Context, page pagination.Page) (bool, error) {
		more, err := extract(page)
		items = append(items, more...)
		return true, err
	})
	return items, err
}

// Servers lists the servers.
func (p *Project) Servers(ctx context.Context) ([]servers.Server, error) {
	// A test may make the stand-in an older cloud.
	plain := *p.Compute
	plain.Microversion = ""
	return all(ctx, servers.List(&plain, nil), servers.ExtractServers)
}

// Volumes lists the volumes.
func (p *Project) Volumes(ctx context.Context) ([]volumes.Volume, error) {
	return all(ctx, volumes.List(p.BlockStorage, nil), volumes.ExtractVolumes)
}

// Ports lists the ports.
func (p *Project) Ports(ctx context.Context) ([]ports.Port, error) {
	return all(ctx, ports.List(p.Networking, nil), ports.ExtractPorts)
}

// Images lists the images. It asks for large pages, since the front may leave nothing of a small one.
func (p *Project) Images(ctx context.Context) ([]images.Image, error) {
	return all(ctx, images.List(p.Glance, images.ListOpts{Owner: p.ID, Limit: 1000}), images.ExtractImages)
}

// Groups lists the server groups.
func (p *Project) Groups(ctx context.Context) ([]servergroups.ServerGroup, error) {
	plain := *p.Compute
	plain.Microversion = ""
	return all(ctx, servergroups.List(&plain, nil), servergroups.ExtractServerGroups)
}

// Inventory reads everything.
func (p *Project) Inventory(ctx context.Context) (Inventory, error) {
	var found Inventory
	var errs [5]error
	found.Servers, errs[0] = p.Servers(ctx)
	found.Volumes, errs[1] = p.Volumes(ctx)
	found.Ports, errs[2] = p.Ports(ctx)
	found.Images, errs[3] = p.Images(ctx)
	found.Groups, errs[4] = p.Groups(ctx)
	return found, errors.Join(errs[:]...)
}

// RemoveAll deletes everything, in as many rounds as it takes.
func (p *Project) RemoveAll(ctx context.Context) error {
	var refusals []error
	err := p.until(ctx, func(ctx context.Context) (bool, error) {
		left, err := p.Inventory(ctx)
		refusals = []error{fmt.Errorf("left: %+v", left.Counts())}
		for _, server := range left.Servers {
			// Deleting a server in the middle of its build can leave its volumes held for good.
			if server.Status != "BUILD" {
				refusals = append(refusals, remove(ctx, p.Compute, "servers/"+server.ID))
			}
		}
		if len(left.Servers) == 0 {
			refusals = append(refusals, p.removeParts(ctx, left))
		}
		return left.Counts() == Counts{}, err
	})
	if err != nil {
		return errors.Join(append(refusals, err)...)
	}
	return nil
}

func (p *Project) removeParts(ctx context.Context, left Inventory) error {
	var errs []error
	for _, volume := range left.Volumes {
		errs = append(errs, remove(ctx, p.BlockStorage, "volumes/"+volume.ID))
	}
	for _, port := range left.Ports {
		errs = append(errs, remove(ctx, p.Networking, "ports/"+port.ID))
	}
	for _, image := range left.Images {
		errs = append(errs, remove(ctx, p.Glance, "images/"+image.ID))
	}
	for _, group := range left.Groups {
		errs = append(errs, remove(ctx, p.Compute, "os-server-groups/"+group.ID))
	}
	return errors.Join(errs...)
}
