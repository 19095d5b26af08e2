package draft

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/openstack"
)

// OpenStackAnswers are those that only an OpenStack pool takes.
type OpenStackAnswers struct {
	Cloud, Region, Flavor string
	SecurityGroups        []string
	// These two are never asked for, because the cloud has a default for each.
	AvailabilityZone, VolumeType string
}

func (d *drafter) placeOnOpenStack(ctx context.Context) error {
	known := d.world.Pool
	pool := &v1alpha1.OpenStackAgentPool{ObjectMeta: *known.ObjectMeta, Spec: v1alpha1.OpenStackAgentPoolSpec{
		HostedClusterRef: v1alpha1.LocalObjectReference{Name: known.Spec.HostedCluster},
		NodePoolRef:      v1alpha1.LocalObjectReference{Name: known.Spec.NodePool},
		InfraEnvRef:      v1alpha1.LocalObjectReference{Name: known.Spec.InfraEnv},
		OpenStack:        v1alpha1.OpenStackSpec{CredentialsSecretRef: d.page.Secret, AvailabilityZone: strings.TrimSpace(d.OpenStack.AvailabilityZone)},
		Template:         v1alpha1.OpenStackTemplateSpec{DiskGiB: d.DiskGiB, VolumeType: strings.TrimSpace(d.OpenStack.VolumeType)},
	}}
	view, err := d.complete(pool)
	if err != nil {
		return err
	}
	d.page.OpenStack = &pool.Spec
	place := &pool.Spec.OpenStack
	if err := d.chooseCloud(place); err != nil {
		return err
	}
	if err := d.chooseRegion(ctx, pool); err != nil {
		return err
	}
	cloud, err := d.openCloud(pool)
	if err != nil {
		return err
	}
	_, servers := d.rules.Needs(ctx, view)
	if err := d.chooseFlavor(ctx, cloud, servers, place); err != nil {
		return err
	}
	return d.chooseNetwork(ctx, cloud, place)
}

// openCloud takes a new view of the pool, because a view is a copy and would lack the latest answers.
func (d *drafter) openCloud(pool *v1alpha1.OpenStackAgentPool) (*openstack.Inspection, error) {
	return d.rules.OpenStack(hub.OpenStack.ViewPool(pool), d.secret)
}

func (d *drafter) chooseCloud(place *v1alpha1.OpenStackSpec) error {
	offers := offersOf(openstack.CloudNames(d.secret.Data))
	if len(offers) < 2 && d.OpenStack.Cloud == "" {
		return nil
	}
	for i := range offers {
		if _, err := openstack.ParseCredentials(d.secret.Data, offers[i].Name); err != nil {
			offers[i].Unfit = err.Error()
		}
	}
	chosen, err := d.choose("entry of the Secret's clouds.yaml", "cloud", d.OpenStack.Cloud, offers)
	place.CloudName = chosen.Name
	return err
}

// chooseRegion writes the region even if there is only one, so that the pool outlasts the opening of a second.
func (d *drafter) chooseRegion(ctx context.Context, pool *v1alpha1.OpenStackAgentPool) error {
	cloud, err := d.openCloud(pool)
	if err != nil {
		return err
	}
	regions, ofSecret, err := cloud.Regions(ctx)
	// A catalog without Nova is reported by the first call that needs it.
	if err != nil || len(regions) == 0 {
		return err
	}
	chosen, err := d.choose("region", "region", cmp.Or(d.OpenStack.Region, ofSecret), offersOf(regions))
	pool.Spec.OpenStack.Region = chosen.Name
	return err
}

func (d *drafter) chooseFlavor(ctx context.Context, cloud *openstack.Inspection, servers int64, place *v1alpha1.OpenStackSpec) error {
	offers, err := cloud.FlavorOffers(ctx, servers, d.rules.JudgeFlavor)
	if err != nil {
		return err
	}
	chosen, err := d.choose("flavor", "flavor", d.OpenStack.Flavor, offers)
	place.FlavorName, place.FlavorID = nameOrID(chosen)
	return err
}

// nameOrID returns the name if that is enough, and otherwise the ID.
func nameOrID(offer platform.Offer) (name, id string) {
	if offer.Name == offer.Called {
		return offer.Name, ""
	}
	return "", offer.ID
}

func (d *drafter) chooseNetwork(ctx context.Context, cloud *openstack.Inspection, place *v1alpha1.OpenStackSpec) error {
	offers, err := cloud.NetworkOffers(ctx)
	if err != nil {
		return err
	}
	chosen, err := d.choose("network", "network", d.Network, offers)
	if err != nil {
		return err
	}
	place.NetworkName, place.NetworkID = nameOrID(chosen)
	d.page.Unfiltered, err = cloud.Unfiltered(ctx, chosen.ID)
	switch {
	case err != nil:
		return err
	case !d.page.Unfiltered:
		return d.chooseSecurityGroups(ctx, cloud)
	case len(d.OpenStack.SecurityGroups) > 0:
		return Mistake{errors.New("the network has no port security, so no security group applies; leave out --security-group")}
	}
	return nil
}

// chooseSecurityGroups wants at least one where the cloud has any, because Neutron drops the traffic of a port with none.
func (d *drafter) chooseSecurityGroups(ctx context.Context, cloud *openstack.Inspection) error {
	offers, err := cloud.SecurityGroupOffers(ctx)
	if err != nil {
		return err
	}
	wanted := d.OpenStack.SecurityGroups
	if len(wanted) == 0 && len(offers) > 0 {
		wanted = []string{""}
	}
	for _, given := range wanted {
		chosen, err := d.choose("security group", "security-group", given, offers)
		if err != nil {
			return err
		}
		if !slices.Contains(d.page.SecurityGroups, chosen) {
			d.page.SecurityGroups = append(d.page.SecurityGroups, chosen)
		}
	}
	return nil
}
