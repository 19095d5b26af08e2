package openstack

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/pagination"
	"go.yaml.in/yaml/v3"

	"github.com/poolforge/poolforge/internal/platform"
)

// CloudNames returns the entries of a Secret's clouds.yaml. It has none if that cannot be read; ParseCredentials says why.
func CloudNames(data map[string][]byte) []string {
	var file cloudsFile
	text := secretData(data).text(cloudsKey)
	if len(text) > maxCloudsBytes || yaml.Unmarshal([]byte(text), &file) != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(file.Clouds))
}

// Regions returns those that have a Nova, and the one that the pool or its Secret names, if any.
func (i *Inspection) Regions(ctx context.Context) (all []string, named string, err error) {
	granted, err := i.session.logIn(ctx)
	return computeRegions(granted.Catalog), i.session.region, err
}

// FlavorOffers returns every flavor. judge says what is wrong with a size, and the quota must have room for the servers.
func (i *Inspection) FlavorOffers(ctx context.Context, servers int64, judge func(Flavor) string) ([]platform.Offer, error) {
	p, err := i.connect(ctx)
	if err != nil {
		return nil, err
	}
	all, err := collect(ctx, flavors.ListDetail(p.compute, flavors.ListOpts{AccessType: flavors.AllAccess}), flavors.ExtractFlavors, everything)
	if err != nil {
		return nil, explain("listing the flavors", err)
	}
	// For a flavor of one unit each, a limit's room is the number of cores or MiB that are left.
	quota := p.computeQuota(ctx, Flavor{CPUs: 1, MemoryMiB: 1})
	var offers []platform.Offer
	for _, found := range all {
		flavor := Flavor{Name: found.Name, CPUs: int64(found.VCPUs), MemoryMiB: int64(found.RAM)}
		offer := platform.Offer{ID: found.ID, Called: found.Name, Unfit: judge(flavor)}
		offer.Detail = fmt.Sprintf("%d CPUs, %d MiB", flavor.CPUs, flavor.MemoryMiB)
		takes := map[string]int64{"cores": flavor.CPUs, "ram": flavor.MemoryMiB}
		for _, limit := range quota.Limits {
			if offer.Unfit == "" && servers*takes[limit.Name] > limit.Room() {
				offer.Unfit = fmt.Sprintf("Nova's quota of %s has no room for %d such servers", limit.Name, servers)
			}
		}
		offers = append(offers, offer)
	}
	return nameApart(offers), nil
}

// offeredNetwork has what tells whether the project can put a server on a network.
type offeredNetwork struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Project  string   `json:"project_id"`
	Shared   bool     `json:"shared"`
	External bool     `json:"router:external"`
	Subnets  []string `json:"subnets"`
}

// NetworkOffers returns every network that the project sees.
func (i *Inspection) NetworkOffers(ctx context.Context) ([]platform.Offer, error) {
	p, err := i.connect(ctx)
	if err != nil {
		return nil, err
	}
	extract := func(page pagination.Page) (found []offeredNetwork, err error) {
		return found, networks.ExtractNetworksInto(page, &found)
	}
	all, err := collect(ctx, networks.List(p.network, networks.ListOpts{}), extract, everything)
	if err != nil {
		return nil, explain("listing the networks", err)
	}
	var offers []platform.Offer
	for _, found := range all {
		// Only an administrator can make ports on another project's network that is not shared, such as the one for routers.
		offer := platform.Offer{ID: found.ID, Called: found.Name, Unlikely: found.Project != p.project && !found.Shared}
		if found.External {
			offer.Detail = "external"
		}
		if len(found.Subnets) == 0 {
			offer.Unfit = "it has no subnet"
		}
		offers = append(offers, offer)
	}
	return nameApart(offers), nil
}

// Unfiltered reports whether the ports of a network have no port security unless they ask for it.
func (i *Inspection) Unfiltered(ctx context.Context, networkID string) (bool, error) {
	p, err := i.connect(ctx)
	if err != nil {
		return false, err
	}
	found, err := p.findNetwork(ctx, networkID)
	if err != nil {
		return false, err
	}
	return found.Filtered != nil && !*found.Filtered, nil
}

// SecurityGroupOffers returns every group that the project sees. A cloud without the extension has none.
func (i *Inspection) SecurityGroupOffers(ctx context.Context) ([]platform.Offer, error) {
	p, err := i.connect(ctx)
	if err != nil {
		return nil, err
	}
	offered, err := p.extensions(ctx)
	if err != nil || !slices.Contains(offered, extensionGroups) {
		return nil, err
	}
	all, err := collect(ctx, groups.List(p.network, groups.ListOpts{}), groups.ExtractGroups, everything)
	if err != nil {
		return nil, explain("listing the security groups", err)
	}
	var offers []platform.Offer
	for _, group := range all {
		// An administrator sees the groups of all projects.
		foreign := group.ProjectID != "" && group.ProjectID != p.project
		offers = append(offers, platform.Offer{ID: group.ID, Called: group.Name, Detail: group.Description, Unlikely: foreign})
	}
	return nameApart(offers), nil
}

// nameApart gives each offer its own name where a spec could use that, and otherwise its ID.
func nameApart(offers []platform.Offer) []platform.Offer {
	uses := map[string]int{}
	for _, offer := range offers {
		uses[offer.Called]++
		if offer.ID != offer.Called {
			uses[offer.ID]++
		}
	}
	for i := range offers {
		offer := &offers[i]
		offer.Name = offer.Called
		// A spec's names are trimmed before they are looked up.
		if offer.Called == "" || offer.Called != strings.TrimSpace(offer.Called) || uses[offer.Called] > 1 {
			offer.Name = offer.ID
			offer.Detail = strings.TrimSuffix(fmt.Sprintf("called %q, %s", offer.Called, offer.Detail), ", ")
		}
	}
	return offers
}
