package vsphere

import (
	"context"
	"fmt"
	"time"

	"github.com/poolforge/poolforge/internal/platform"
)

// sharedRulesAge lets pools share one read of a cluster's rules. After a start, all of them are due at once.
const sharedRulesAge = time.Minute

// reportDrift calls Drifted if the rules are due to be read, and writeRules would change any.
func (d *poolDriver) reportDrift(ctx context.Context, spread platform.Spread, layout layout) error {
	if spread.Drifted == nil || !d.rulesNeedRecheck(spread, layout) {
		return nil
	}
	// Another worker may have put a VM in a rule that this inventory is too old to show.
	if len(layout.known) < len(spread.VMs) {
		return nil
	}
	drifted, err := d.hasDrifted(ctx, spread, layout)
	if err != nil {
		return fmt.Errorf("spec.vsphere.antiAffinity: %w", err)
	}
	if !drifted {
		d.noteRulesChecked(layout)
		return nil
	}
	// The rules stay due, so the drift is reported again until it is repaired.
	d.session.rulesChecked.Delete(d.pool.UID)
	spread.Drifted()
	return nil
}

// hasDrifted counts a difference only if a fresh read confirms it.
func (d *poolDriver) hasDrifted(ctx context.Context, spread platform.Spread, layout layout) (bool, error) {
	if !spread.Recheck {
		differ, err := d.rulesDiffer(ctx, spread, layout, sharedRulesAge)
		if err != nil || !differ {
			return false, err
		}
	}
	return d.rulesDiffer(ctx, spread, layout, 0)
}

func (d *poolDriver) rulesDiffer(ctx context.Context, spread platform.Spread, layout layout, maxAge time.Duration) (bool, error) {
	owner := d.ruleOwner(spread)
	for _, id := range layout.clustersToVisit(spread) {
		cluster := layout.cluster(id)
		changes, err := d.session.planRules(ctx, cluster.Cluster, owner, cluster.vmIDs, maxAge)
		if err != nil {
			return false, err
		}
		if len(changes) > 0 {
			return true, nil
		}
	}
	return false, nil
}
