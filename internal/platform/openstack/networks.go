package openstack

import (
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2/openstack/common/extensions"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/gophercloud/gophercloud/v2/pagination"
	"k8s.io/utils/ptr"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/problem"
)

// Neutron's optional extensions.
const (
	extensionPortSecurity = "port-security"
	extensionGroups       = "security-group"
	extensionTags         = "standard-attr-tag"
)

// portPlan is how to make one port. A field that is nil is not sent.
type portPlan struct {
	networkID, subnetID string
	// filtered is sent only if the network's own setting differs, because policy often forbids the field to a tenant.
	filtered *bool
	// groups is sent even if it is empty, or Neutron would add the project's default group.
	groups *[]string
}

type network struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Filtered *bool  `json:"port_security_enabled"`
}

func (p *project) planPorts(ctx context.Context) (map[string][]portPlan, error) {
	offered, err := p.extensions(ctx)
	if err != nil {
		return nil, err
	}
	errs := []error{p.checkExtensions(offered)}
	var groupIDs *[]string
	if slices.Contains(offered, extensionGroups) {
		groupIDs = new(hub.SecurityGroups(&p.spec.OpenStack))
		errs = append(errs, p.checkGroups(ctx, *groupIDs))
	}

	plans := map[string][]portPlan{}
	for _, zone := range hub.ActiveZones(p.spec) {
		for i, wanted := range zone.Networks {
			plan, err := p.planPort(ctx, wanted, i == 0)
			plan.groups = groupIDs
			plans[zone.Name] = append(plans[zone.Name], plan)
			errs = append(errs, err)
		}
	}
	return plans, joinDistinct(errs...)
}

func (p *project) extensions(ctx context.Context) (aliases []string, err error) {
	found, err := collect(ctx, extensions.List(p.network), extensions.ExtractExtensions, everything)
	for _, extension := range found {
		aliases = append(aliases, extension.Alias)
	}
	return aliases, explain("listing Neutron's extensions", err)
}

func (p *project) wantsFiltering() bool { return ptr.Deref(p.spec.OpenStack.PortSecurityEnabled, true) }

// checkExtensions asks only for those that the spec needs.
func (p *project) checkExtensions(offered []string) error {
	place := &p.spec.OpenStack
	needs := []struct {
		field, extension string
		needed           bool
	}{
		{"portSecurityEnabled", extensionPortSecurity, !p.wantsFiltering()},
		{"securityGroupIDs", extensionGroups, len(place.SecurityGroupIDs) > 0},
		{"portTags", extensionTags, len(place.PortTags) > 0},
	}
	var errs []error
	for _, need := range needs {
		if need.needed && !slices.Contains(offered, need.extension) {
			errs = append(errs, problem.Config("ExtensionMissing", "spec.openstack.%s needs Neutron's extension %s, which this cloud lacks; "+
				"remove the field", need.field, need.extension))
		}
	}
	return joinDistinct(errs...)
}

func (p *project) checkGroups(ctx context.Context, ids []string) error {
	var errs []error
	for _, id := range ids {
		found, err := collect(ctx, groups.List(p.network, groups.ListOpts{ID: id}), groups.ExtractGroups, func(g *groups.SecGroup) bool { return g.ID == id })
		if err == nil && len(found) == 0 {
			err = problem.Config("SecurityGroupNotFound", "spec.openstack.securityGroupIDs: the project has no security group with the ID %q; "+
				"see: openstack security group list", id)
		}
		errs = append(errs, explain("reading the security groups", err))
	}
	return joinDistinct(errs...)
}

func (p *project) planPort(ctx context.Context, wanted v1alpha1.OpenStackNetwork, first bool) (portPlan, error) {
	found, err := p.findNetwork(ctx, wanted.Network)
	if err != nil {
		return portPlan{}, err
	}
	plan := portPlan{networkID: found.ID, subnetID: strings.ToLower(wanted.SubnetID)}
	if found.Filtered != nil && *found.Filtered != p.wantsFiltering() {
		plan.filtered = new(p.wantsFiltering())
	}
	if plan.subnetID == "" {
		return plan, nil
	}
	var dhcp *bool
	if first {
		dhcp = p.spec.OpenStack.DHCPEnabled
	}
	return plan, p.checkSubnet(ctx, found, plan.subnetID, dhcp)
}

// findNetwork takes an ID or a name. It does not filter by project, because the network may be another's that is shared.
func (p *project) findNetwork(ctx context.Context, text string) (*network, error) {
	extract := func(page pagination.Page) (found []network, err error) {
		return found, networks.ExtractNetworksInto(page, &found)
	}
	var found []network
	var err error
	if uuid.Validate(text) == nil {
		id := strings.ToLower(text)
		found, err = collect(ctx, networks.List(p.network, networks.ListOpts{ID: id}), extract, func(n *network) bool { return n.ID == id })
	}
	if err == nil && len(found) == 0 {
		found, err = collect(ctx, networks.List(p.network, networks.ListOpts{Name: text}), extract, func(n *network) bool { return n.Name == text })
	}
	if err != nil {
		return nil, explain("listing the networks", err)
	}

	var ids []string
	for _, match := range found {
		ids = append(ids, match.ID)
	}
	slices.Sort(ids)
	switch len(found) {
	case 1:
		return &found[0], nil
	case 0:
		return nil, problem.Config("NetworkNotFound", "the project sees no network with the name or ID %q; see: openstack network list", text)
	}
	return nil, problem.Config("NetworkAmbiguous", "the networks %s are all called %q; give the ID of one, for the first port as "+
		"spec.openstack.networkID", problem.List(ids), text)
}

func (p *project) checkSubnet(ctx context.Context, of *network, id string, dhcp *bool) error {
	pages := subnets.List(p.network, subnets.ListOpts{NetworkID: of.ID})
	found, err := collect(ctx, pages, subnets.ExtractSubnets, func(s *subnets.Subnet) bool { return s.ID == id && s.NetworkID == of.ID })
	switch {
	case err != nil:
		return explain("listing the subnets", err)
	case len(found) == 0:
		return problem.Config("SubnetNotFound", "subnetID: the network %q has no subnet with the ID %q; see: openstack subnet list", of.Name, id)
	case dhcp != nil && found[0].EnableDHCP != *dhcp:
		return problem.Config("DHCPMismatch", "spec.openstack.dhcpEnabled is %t, but the subnet %s has the other setting, and is never changed; "+
			"correct one of them", *dhcp, id)
	}
	return nil
}
