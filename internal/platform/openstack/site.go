package openstack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	volumezones "github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/availabilityzones"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumetypes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/availabilityzones"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"

	"github.com/poolforge/poolforge/internal/digest"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/problem"
)

// site is all that a pool's spec names, as the cloud knows it.
type site struct {
	flavor flavors.Flavor
	// ports has, by failure domain, how to make each of a server's ports.
	ports map[string][]portPlan
}

// site remembers a success for a while, and no failure.
func (p *project) site(ctx context.Context) (*site, error) {
	return p.sites.Get(p.siteKey(), catalogAge, func() (*site, error) {
		found := &site{}
		var flavorErr, portsErr error
		found.flavor, flavorErr = p.findFlavor(ctx)
		found.ports, portsErr = p.planPorts(ctx)
		return found, joinDistinct(flavorErr, portsErr, p.checkZones(ctx), p.checkVolumeZones(ctx), p.checkVolumeTypes(ctx), p.checkMetadata())
	})
}

// siteKey lets pools that name the same things share one look at them.
func (p *project) siteKey() string {
	// The types have no field that cannot be encoded.
	place, _ := json.Marshal(p.spec.OpenStack)
	template, _ := json.Marshal(p.spec.Template)
	return digest.Short(string(place) + string(template))
}

// joinDistinct reports an outage once, however many look-ups have met it.
func joinDistinct(errs ...error) error {
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	transient := slices.IndexFunc(errs, func(err error) bool { return !problem.Of(err).NeedsPerson })
	if transient >= 0 {
		return errs[transient]
	}
	seen := map[string]bool{}
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool {
		repeated := seen[err.Error()]
		seen[err.Error()] = true
		return repeated
	})...)
}

func (p *project) findFlavor(ctx context.Context) (flavors.Flavor, error) {
	id := strings.TrimSpace(p.spec.OpenStack.FlavorID)
	name := strings.TrimSpace(p.spec.OpenStack.FlavorName)
	all, err := collect(ctx, flavors.ListDetail(p.compute, flavors.ListOpts{AccessType: flavors.AllAccess}), flavors.ExtractFlavors, everything)
	if err != nil {
		return flavors.Flavor{}, explain("listing the flavors", err)
	}
	var names, ids []string
	var match flavors.Flavor
	for _, flavor := range all {
		names = append(names, flavor.Name)
		if flavor.ID == id || (id == "" && flavor.Name == name) {
			match = flavor
			ids = append(ids, flavor.ID)
		}
	}
	switch len(ids) {
	case 1:
		return match, nil
	case 0:
		return match, notFound("FlavorNotFound", "spec.openstack.flavorID or flavorName", "flavor", id+name, names)
	}
	return match, problem.Config("FlavorAmbiguous", "spec.openstack.flavorName: the flavors %s are all called %q; give one as flavorID", problem.List(ids), name)
}

func notFound(reason, field, what, name string, offered []string) error {
	slices.Sort(offered)
	choice := "none at all"
	if len(offered) > 0 {
		choice = problem.List(offered)
	}
	return problem.Config(reason, "%s: the project has no %s %q; it has %s", field, what, name, choice)
}

// named returns the values that the pool's active failure domains have for a field, each once, and without the empty one.
func (p *project) named(field func(hub.Zone) string, more ...string) []string {
	for _, zone := range hub.ActiveZones(p.spec) {
		more = append(more, field(zone))
	}
	slices.Sort(more)
	return slices.DeleteFunc(slices.Compact(more), func(name string) bool { return name == "" })
}

// checkOffered asks for what is on offer only if the pool names something.
func checkOffered(wanted []string, offer func() ([]string, error), missing func(name string, offered []string) error) error {
	if len(wanted) == 0 {
		return nil
	}
	offered, err := offer()
	if err != nil {
		return err
	}
	var errs []error
	for _, name := range wanted {
		if !slices.Contains(offered, name) {
			errs = append(errs, missing(name, offered))
		}
	}
	return errors.Join(errs...)
}

// checkZones takes a zone that is down for one that exists. The other failure domains must go on meanwhile.
func (p *project) checkZones(ctx context.Context) error {
	// An administrator may write "zone:host".
	wanted := p.named(func(zone hub.Zone) string { return strings.Split(zone.Compute, ":")[0] })
	offer := func() (names []string, err error) {
		zones, err := onlyPage(ctx, availabilityzones.List(p.compute), availabilityzones.ExtractAvailabilityZones)
		for _, zone := range zones {
			names = append(names, zone.ZoneName)
		}
		return names, explain("listing Nova's zones", err)
	}
	return checkOffered(wanted, offer, func(name string, offered []string) error {
		return notFound("ZoneNotFound", "spec.openstack.availabilityZone or failureDomains", "zone in Nova called", name, offered)
	})
}

func (p *project) checkVolumeZones(ctx context.Context) error {
	offer := func() (names []string, err error) {
		zones, err := onlyPage(ctx, volumezones.List(p.volume), volumezones.ExtractAvailabilityZones)
		for _, zone := range zones {
			names = append(names, zone.ZoneName)
		}
		return names, explain("listing Cinder's zones", err)
	}
	return checkOffered(p.named(func(zone hub.Zone) string { return zone.Volume }), offer, func(name string, offered []string) error {
		return notFound("ZoneNotFound", "volumeAvailabilityZone", "zone in Cinder called", name, offered)
	})
}

func (p *project) checkVolumeTypes(ctx context.Context) error {
	wanted := p.named(func(zone hub.Zone) string { return zone.VolumeType }, strings.TrimSpace(p.spec.Template.DiscoveryVolumeType))
	var names []string
	offer := func() (namesAndIDs []string, err error) {
		types, err := collect(ctx, volumetypes.List(p.volume, volumetypes.ListOpts{}), volumetypes.ExtractVolumeTypes, everything)
		for _, found := range types {
			names = append(names, found.Name)
			namesAndIDs = append(namesAndIDs, found.Name, found.ID)
		}
		return namesAndIDs, explain("listing the volume types", err)
	}
	return checkOffered(wanted, offer, func(name string, _ []string) error {
		return notFound("VolumeTypeNotFound", "volumeType or discoveryVolumeType", "volume type", name, names)
	})
}

func (p *project) checkMetadata() error {
	const limit = 255
	metadata := p.spec.Template.VolumeMetadata
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		var fault string
		switch {
		case key == keyOwner || strings.HasPrefix(key, keyPrefix):
			fault = "is set by Poolforge; remove it"
		case key == "" || utf8.RuneCountInString(key) > limit || utf8.RuneCountInString(metadata[key]) > limit:
			fault = fmt.Sprintf("is empty, or it or its value has over %d characters; shorten it", limit)
		default:
			continue
		}
		return problem.Config("InvalidMetadata", "spec.template.volumeMetadata: the key %q %s", problem.Clip(key, 80), fault)
	}
	return nil
}
