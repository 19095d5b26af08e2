package openstack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/utils"

	"github.com/poolforge/poolforge/internal/allow"
	"github.com/poolforge/poolforge/internal/problem"
)

// Minor versions of Nova's API.
const (
	// oldestCompute has a server's description, and soft anti-affinity.
	oldestCompute = 19
	// wantedCompute is the first that takes a volume of a multiattach type.
	wantedCompute = 60
)

// discover finds the services in the catalog, and agrees on a version with Nova.
func (s *session) discover(ctx context.Context, granted *grant) (*cloud, error) {
	if err := s.checkProject(granted.Project); err != nil {
		return nil, err
	}
	region, err := chooseRegion(granted.Catalog, s.region)
	if err != nil {
		return nil, err
	}
	c := &cloud{session: s, project: granted.Project.ID, region: region}
	endpoints := catalog{entries: granted.Catalog, region: region, kind: s.endpoints, allowHTTP: s.allowHTTP, allowed: s.allowed}

	compute, computeErr := endpoints.find("Nova", "compute")
	network, networkErr := endpoints.find("Neutron", "network")
	image, imageErr := endpoints.find("Glance", "image")
	volume, volumeErr := endpoints.find("Cinder v3", "block-storage", "volumev3")
	if err := errors.Join(computeErr, networkErr, imageErr, volumeErr); err != nil {
		return nil, err
	}
	if !strings.Contains(volume, "/v3/") {
		volume += "v3/" + c.project + "/"
	}
	c.compute = s.client("compute", compute, "")
	c.volume = s.client("volume", volume, "")
	c.network = s.client("network", strings.TrimSuffix(network, "v2.0/"), "v2.0/")
	c.image = s.client("image", strings.TrimSuffix(image, "v2/"), "v2/")
	return c, c.agreeOnVersion(ctx)
}

func (s *session) client(service, endpoint, version string) *gophercloud.ServiceClient {
	return &gophercloud.ServiceClient{ProviderClient: s.provider, Type: service, Endpoint: endpoint, ResourceBase: endpoint + version}
}

// computeRegions returns the regions that have a Nova.
func computeRegions(entries []tokens.CatalogEntry) []string {
	regions := map[string]bool{}
	for _, entry := range entries {
		for _, endpoint := range entry.Endpoints {
			if entry.Type == "compute" {
				regions[endpoint.Region] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(regions))
}

func chooseRegion(entries []tokens.CatalogEntry, wanted string) (string, error) {
	names := computeRegions(entries)
	switch {
	case wanted == "" && len(names) == 1:
		return names[0], nil
	case slices.Contains(names, wanted) || len(names) == 0:
		return wanted, nil
	}
	return "", problem.Config("RegionNotFound", "spec.openstack.region: the cloud has Nova in %s, and not in %q; name one of those", problem.List(names), wanted)
}

// catalog is the endpoints of one kind in one region.
type catalog struct {
	entries      []tokens.CatalogEntry
	region, kind string
	allowHTTP    bool
	allowed      *allow.List
}

// oldVolumeAPI matches the address of a Cinder before v3, which some clouds list as block-storage too.
var oldVolumeAPI = regexp.MustCompile(`/v[12]/`)

// find returns the address of the first of the service types that the catalog has.
func (c catalog) find(name string, types ...string) (string, error) {
	for _, address := range c.addresses(types) {
		if slices.Contains(types, "volumev3") && oldVolumeAPI.MatchString(address) {
			continue
		}
		if !strings.HasPrefix(address, "https://") && !c.allowHTTP {
			return "", problem.Config(reasonPlainHTTP, "the catalog has %s at %s, which is plain HTTP; have the cloud serve HTTPS, "+
				`or set the Secret's key "allow-insecure-http" to true`, name, address)
		}
		return address, c.checkAllowed(name, address)
	}
	return "", problem.Config("ServiceNotFound", "the catalog has no %s endpoint of %s (type %s) in the region %q; "+
		"check spec.openstack.region, or ask the cloud's operators", c.kind, name, strings.Join(types, " or "), c.region)
}

// checkAllowed finds at the login what the transport would refuse only in the midst of making a server.
func (c catalog) checkAllowed(name, address string) error {
	parsed, err := url.Parse(address)
	if err == nil {
		err = c.allowed.Check(parsed)
	}
	if err != nil {
		return fmt.Errorf("the catalog's endpoint of %s: %w", name, err)
	}
	return nil
}

func (c catalog) addresses(types []string) []string {
	var found []string
	for _, entry := range c.entries {
		for _, endpoint := range entry.Endpoints {
			if slices.Contains(types, entry.Type) && endpoint.Region == c.region && endpoint.Interface == c.kind {
				found = append(found, gophercloud.NormalizeURL(endpoint.URL))
			}
		}
	}
	return found
}

// agreeOnVersion reads the version document itself, because gophercloud takes a failure to read it for an old cloud.
func (c *cloud) agreeOnVersion(ctx context.Context) error {
	address, err := utils.BaseVersionedEndpoint(c.compute.Endpoint)
	if err != nil {
		return explain("reading Nova's address", err)
	}
	var document struct {
		Version struct {
			Newest string `json:"version"`
		} `json:"version"`
	}
	if err := closing(c.compute.Get(ctx, address, &document, nil)); err != nil {
		return explain("asking Nova for its versions", err)
	}
	c.newestCompute = document.Version.Newest
	_, newest, err := utils.ParseMicroversion(c.newestCompute)
	if err != nil || newest < oldestCompute {
		return problem.Config("CloudTooOld", "Nova at %s offers its API up to the version %q, and Poolforge needs 2.%d; "+
			"use the endpoint of v2.1 on a newer cloud", address, c.newestCompute, oldestCompute)
	}
	c.compute.Microversion = fmt.Sprintf("2.%d", min(newest, wantedCompute))
	return nil
}
