package vsphere

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// ruleRecheck is how often unchanged DRS rules are read, in case someone has edited them.
const ruleRecheck = 30 * time.Minute

// ruleCheck is when a pool's rules were last read, under which hub ID, and how many hosts each cluster had then.
type ruleCheck struct {
	at           time.Time
	hubID, hosts string
}

// clusterVMs are the IDs of the pool's VMs in one cluster.
type clusterVMs struct {
	Cluster
	vmIDs []string
}

// layout says where a pool's VMs run.
type layout struct {
	// clusters are by ID.
	clusters map[string]clusterVMs
	// known are the IDs of the VMs that the inventory is new enough to speak for.
	known []string
}

// KeepApart keeps DRS rules that hold the pool's VMs in each cluster.
func (d *poolDriver) KeepApart(ctx context.Context, spread platform.Spread) (string, error) {
	maxAge := oldInventory
	// The drift may be in the hosts or in where the VMs run, and may have been found with a newer inventory than ours.
	if spread.Recheck && spread.Recorded != nil {
		maxAge = freshInventory
	}
	inv, err := d.session.Inventory(ctx, maxAge)
	if err != nil {
		return "", err
	}
	layout := d.layout(inv, spread)
	crowded := layout.crowded()
	if spread.ReadOnly {
		return crowded, d.reportDrift(ctx, spread, layout)
	}
	if !spread.Changed() && !d.rulesNeedRecheck(spread, layout) {
		return crowded, nil
	}
	return crowded, d.writeRules(ctx, spread, layout)
}

func (d *poolDriver) layout(inv *Inventory, spread platform.Spread) layout {
	found := layout{clusters: map[string]clusterVMs{}}
	for id, startedAt := range spread.VMs {
		// A VM that is newer than the inventory stays out of the recorded hash, so that the next call adds it.
		if inv.listing.VMs[id] != nil || !inv.listing.Predates(startedAt) {
			found.known = append(found.known, id)
		}
	}
	for _, vm := range inv.vmsOfPool[d.pool.Key().String()] {
		_, wanted := spread.VMs[vm.ID]
		if !wanted {
			continue
		}
		cluster, ok := inv.ClusterOf(vm)
		if !ok {
			continue
		}
		entry := found.clusters[cluster.ID]
		entry.Cluster = cluster
		entry.vmIDs = append(entry.vmIDs, vm.ID)
		found.clusters[cluster.ID] = entry
	}
	return found
}

// crowded names the clusters in which the pool has more VMs than there are hosts.
func (l layout) crowded() string {
	var crowded []string
	for _, cluster := range l.clusters {
		if cluster.HostsKnown && len(cluster.vmIDs) > max(1, cluster.Hosts) {
			crowded = append(crowded, fmt.Sprintf("%d VMs on the %d active hosts of %s", len(cluster.vmIDs), cluster.Hosts, cluster.Name))
		}
	}
	if len(crowded) == 0 {
		return ""
	}
	slices.Sort(crowded)
	return "some VMs share a host despite spec.vsphere.antiAffinity: the pool has " + problem.List(crowded) +
		"; add hosts or failure domains to keep all apart"
}

// hostCounts changes when a cluster gains or loses an active host, which changes how many VMs a rule may hold.
func (l layout) hostCounts() string {
	var counts []string
	for _, id := range slices.Sorted(maps.Keys(l.clusters)) {
		counts = append(counts, fmt.Sprint(id, "=", l.clusters[id].Hosts))
	}
	return strings.Join(counts, ",")
}

func (d *poolDriver) rulesNeedRecheck(spread platform.Spread, layout layout) bool {
	if spread.Recorded == nil {
		return false
	}
	if spread.Recheck {
		return true
	}
	// A new process has no last check, so its first survey takes over the rules of an earlier release.
	stored, _ := d.session.rulesChecked.Load(d.pool.UID)
	last, _ := stored.(ruleCheck)
	return time.Since(last.at) > ruleRecheck || last.hubID != hub.IDOf(d.pool) || last.hosts != layout.hostCounts()
}

func (d *poolDriver) noteRulesChecked(layout layout) {
	d.session.rulesChecked.Store(d.pool.UID, ruleCheck{at: time.Now(), hubID: hub.IDOf(d.pool), hosts: layout.hostCounts()})
}

// clustersWithRules returns the sorted IDs of the clusters, without the standalone hosts.
func (l layout) clustersWithRules() []string {
	var ids []string
	for id, cluster := range l.clusters {
		if !cluster.Standalone {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// clustersToVisit returns the sorted IDs of the clusters that have the pool's VMs, and of those that had some before.
func (l layout) clustersToVisit(spread platform.Spread) []string {
	all := slices.Concat(l.clustersWithRules(), recordedClusters(spread))
	slices.Sort(all)
	return slices.Compact(all)
}

func recordedClusters(spread platform.Spread) []string {
	if spread.Recorded == nil {
		return nil
	}
	return spread.Recorded.Clusters
}

// cluster gives a cluster that the VMs have left no VMs, which removes its rules.
func (l layout) cluster(id string) clusterVMs {
	cluster := l.clusters[id]
	cluster.ID = id
	return cluster
}

func (d *poolDriver) ruleOwner(spread platform.Spread) RuleOwner {
	return RuleOwner{
		Hub:  hub.IDOf(d.pool),
		Pool: d.pool.Namespace + "." + d.pool.Name,
		VMs:  slices.AppendSeq(slices.Clone(spread.Owned), maps.Keys(spread.VMs)),
	}
}

// writeRules brings the pool's rules up to date.
func (d *poolDriver) writeRules(ctx context.Context, spread platform.Spread, layout layout) error {
	all := layout.clustersToVisit(spread)
	// A cluster is recorded before it gets a rule, so that a crash cannot leave the rule behind.
	if len(all) > len(recordedClusters(spread)) {
		if err := spread.Record(ctx, &v1alpha1.AntiAffinityStatus{Clusters: all}); err != nil {
			return err
		}
	}
	owner := d.ruleOwner(spread)
	for _, id := range all {
		cluster := layout.cluster(id)
		if err := d.session.SetAntiAffinity(ctx, cluster.Cluster, owner, cluster.vmIDs); err != nil {
			return fmt.Errorf("spec.vsphere.antiAffinity: %w", err)
		}
	}

	if len(layout.known) == 0 {
		d.session.rulesChecked.Delete(d.pool.UID)
		return spread.Record(ctx, nil)
	}
	d.noteRulesChecked(layout)
	return spread.Record(ctx, &v1alpha1.AntiAffinityStatus{Clusters: layout.clustersWithRules(), Members: platform.MembersHash(layout.known)})
}
