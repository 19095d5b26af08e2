package draft

import (
	"context"
	"strings"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
)

// VSphereAnswers are those that only a vSphere pool takes. Datastore may name a datastore cluster.
type VSphereAnswers struct {
	Datacenter, ResourcePool, Datastore, ISODatastore, Folder string
	CPUs, MemoryMiB                                           int32
}

// inventoryField is one question about vCenter's inventory, and where its answer goes.
type inventoryField struct {
	vsphere.Field
	flag, given string
	into        *string
}

func (d *drafter) placeOnVSphere(ctx context.Context) error {
	pool := d.world.Pool.Object.(*v1alpha1.VsphereAgentPool)
	spec := &pool.Spec
	spec.Template = v1alpha1.TemplateSpec{NumCPUs: d.VSphere.CPUs, MemoryMiB: d.VSphere.MemoryMiB, DiskGiB: d.DiskGiB}
	view, err := d.complete(pool)
	if err != nil {
		return err
	}
	session, err := d.rules.VCenter(d.secret)
	if err != nil {
		return err
	}
	isoBytes, _ := d.rules.Needs(ctx, view)
	chooser, err := session.NewChooser(ctx, spec, isoBytes)
	if err != nil {
		return err
	}
	if err := d.chooseInventory(chooser, &spec.VSphere); err != nil {
		return err
	}
	d.page.VSphere = spec
	spec.VSphere.Folder, err = d.chooseFolder(ctx, chooser)
	return err
}

func (d *drafter) chooseInventory(chooser *vsphere.Chooser, place *v1alpha1.VSphereSpec) error {
	fields := []inventoryField{
		{vsphere.DatacenterField, "datacenter", d.VSphere.Datacenter, &place.Datacenter},
		{vsphere.ResourcePoolField, "resource-pool", d.VSphere.ResourcePool, &place.ResourcePool},
		{vsphere.StorageField, "datastore", d.VSphere.Datastore, &place.Datastore},
		{vsphere.ISODatastoreField, "iso-datastore", d.VSphere.ISODatastore, &place.ISODatastore},
		{vsphere.NetworkField, "network", d.Network, &place.Network},
	}
	// Every flag counts before the first question, because a network may leave only one cluster.
	for _, field := range fields {
		if strings.TrimSpace(field.given) == "" {
			continue
		}
		if err := chooser.Narrow(field.Field, field.given); err != nil {
			return &Unanswered{Question: newQuestion(field.Noun(), field.flag, chooser.Offers(field.Field)), Why: err}
		}
	}
	for _, field := range fields {
		chosen, err := d.choose(field.Noun(), field.flag, "", chooser.Offers(field.Field))
		if err != nil {
			return err
		}
		chooser.Take(field.Field, chosen)
		*field.into = chosen.Name
		if chooser.IsDatastoreCluster(chosen) {
			place.DatastoreCluster = chosen.Name
			place.Datastore = ""
		}
	}
	return nil
}

// chooseFolder returns nothing if the default will do. A folder that was given need not exist, so only the check judges it.
func (d *drafter) chooseFolder(ctx context.Context, chooser *vsphere.Chooser) (string, error) {
	if given := strings.TrimSpace(d.VSphere.Folder); given != "" {
		return given, nil
	}
	offers, err := chooser.FolderOffers(ctx)
	if len(offers) == 0 {
		return "", err
	}
	chosen, err := d.choose("VM folder", "folder", "", offers)
	return chosen.Name, err
}
