package vsphere

import (
	"context"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/platform"
)

// confirmAbsence follows a search that found nothing, since the search index may leave out a VM that vCenter cannot
// read. It reads each VM that the inventory has under the UUID, which fails for such a one.
func (s *Session) confirmAbsence(ctx context.Context, by platform.UUIDKind, uuid string) error {
	// Every create begins with a search for a BIOS UUID that finds nothing, so that must cost no read of the inventory.
	maxAge := oldInventory
	if by == platform.ByInstanceUUID {
		maxAge = freshInventory
	}
	inv, err := s.Inventory(ctx, maxAge)
	if err != nil {
		return err
	}
	for _, id := range inv.remembered[vmUUID{kind: by, value: strings.ToLower(uuid)}] {
		if _, err := s.Get(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// vmUUID is one of a VM's UUIDs, in lower case.
type vmUUID struct {
	kind  platform.UUIDKind
	value string
}

// summaryUUIDs are the properties in which a VM's UUIDs can outlast its configuration.
var summaryUUIDs = map[string]platform.UUIDKind{
	"summary.config.instanceUuid": platform.ByInstanceUUID,
	"summary.config.uuid":         platform.ByBIOSUUID,
}

// remember notes a VM under a property's value, if that is one of the summaryUUIDs.
func (inv *Inventory) remember(id string, property types.DynamicProperty) {
	kind, isUUID := summaryUUIDs[property.Name]
	if !isUUID {
		return
	}
	text, _ := property.Val.(string)
	key := vmUUID{kind: kind, value: strings.ToLower(text)}
	inv.remembered[key] = append(inv.remembered[key], id)
}
