package activities

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
)

// ruleRecheck is how often unchanged DRS rules are read, in case someone has edited them.
const ruleRecheck = 30 * time.Minute

func ruleName(pool *poolResource) string {
	return "poolforge-" + observe.LabelValue(pool.Namespace+"."+pool.Name)
}

// ruleMembers are the IDs of the VMs to keep apart. They join after power-on, which a rule could block.
func ruleMembers(pool *poolResource, members []observe.Member) []string {
	var ids []string
	for _, member := range members {
		s := &member.Resource.Status
		if pool.Spec.VSphere.AntiAffinity && s.Record.PoweredOnAt != nil && s.VM.Phase != v1alpha1.PhaseReleased && s.VM.Phase != v1alpha1.PhaseOrphaned {
			ids = append(ids, s.Record.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func membersHash(ids []string) string { return plan.Hash(strings.Join(ids, ",")) }

func rulesChanged(pool *poolResource, members []observe.Member) bool {
	ids, recorded := ruleMembers(pool, members), pool.Status.AntiAffinity
	if recorded == nil {
		return len(ids) > 0
	}
	return recorded.Members != membersHash(ids)
}

// ruleCheck is when a pool's rules were last read, and how many hosts each cluster had then.
type ruleCheck struct {
	at    time.Time
	hosts string
}

// clusterVMs are the IDs of the pool's VMs in one cluster.
type clusterVMs struct {
	vsphere.Cluster
	vmIDs []string
}

// byCluster sorts the VMs to keep apart by the ID of their cluster. It also returns those that it could judge.
func (s *survey) byCluster() (groups map[string]clusterVMs, placed []string) {
	groups = map[string]clusterVMs{}
	for _, id := range ruleMembers(s.Pool, s.crew) {
		vm := s.byID[id]
		if vm == nil && s.startedSinceInventory(id) {
			continue // left out of the hash too, so that the next survey adds it
		}
		placed = append(placed, id)
		if vm == nil || vm.Marker.Pool != s.ref.String() {
			continue
		}
		if cluster, ok := s.inv.ClusterOf(vm); ok {
			groups[cluster.ID] = clusterVMs{Cluster: cluster, vmIDs: append(groups[cluster.ID].vmIDs, id)}
		}
	}
	return groups, placed
}

func hostCounts(groups map[string]clusterVMs) string {
	var counts []string
	for _, id := range slices.Sorted(maps.Keys(groups)) {
		counts = append(counts, fmt.Sprint(id, "=", groups[id].Hosts))
	}
	return strings.Join(counts, ",")
}

// sharedHosts reports the clusters in which the pool has more VMs to keep apart than there are hosts.
func (s *survey) sharedHosts() plan.Finding {
	groups, _ := s.byCluster()
	var crowded []string
	for _, group := range groups {
		if group.HostsKnown && len(group.vmIDs) > max(1, group.Hosts) {
			crowded = append(crowded, fmt.Sprintf("%d VMs on the %d active hosts of %s", len(group.vmIDs), group.Hosts, group.Name))
		}
	}
	if len(crowded) == 0 {
		return plan.Finding{}
	}
	slices.Sort(crowded)
	return plan.Finding{Reason: "MoreVMsThanHosts", Message: "some VMs share a host despite spec.vsphere.antiAffinity: the pool has " +
		problem.List(crowded) + "; add hosts or failure domains to keep all apart"}
}

// keepRules makes each cluster's DRS rules hold the pool's VMs there.
func (s *survey) keepRules(ctx context.Context) error {
	byCluster, placed := s.byCluster()
	hosts := hostCounts(byCluster)
	checked, _ := s.rulesChecked.Load(s.Pool.UID)
	last, _ := checked.(ruleCheck)
	recheck := s.Pool.Status.AntiAffinity != nil && (time.Since(last.at) > ruleRecheck || last.hosts != hosts)
	if s.limits(s.World).Frozen() || (!recheck && !rulesChanged(s.Pool, s.crew)) {
		return nil
	}
	maps.DeleteFunc(byCluster, func(_ string, group clusterVMs) bool { return group.Standalone })
	current := slices.Sorted(maps.Keys(byCluster))
	all := current
	if recorded := s.Pool.Status.AntiAffinity; recorded != nil {
		all = slices.Compact(slices.Sorted(slices.Values(slices.Concat(current, recorded.Clusters))))
	}
	// The clusters are recorded first, so that a crash cannot leave a rule that nothing knows of.
	if recorded := s.Pool.Status.AntiAffinity; recorded == nil || len(all) > len(recorded.Clusters) {
		if err := s.recordRules(ctx, &v1alpha1.AntiAffinityStatus{Clusters: all}); err != nil {
			return err
		}
	}
	if err := setRules(ctx, s.vcenter, s.Pool, all, byCluster); err != nil {
		return err
	}
	if len(placed) == 0 {
		s.rulesChecked.Delete(s.Pool.UID)
		return s.recordRules(ctx, nil)
	}
	s.rulesChecked.Store(s.Pool.UID, ruleCheck{at: time.Now(), hosts: hosts})
	return s.recordRules(ctx, &v1alpha1.AntiAffinityStatus{Clusters: current, Members: membersHash(placed)})
}

func (s *survey) startedSinceInventory(id string) bool {
	return slices.ContainsFunc(s.crew, func(m observe.Member) bool {
		record := &m.Resource.Status.Record
		return record.ID == id && record.PoweredOnAt.Add(time.Second).After(s.inv.TakenAt)
	})
}

func setRules(ctx context.Context, vcenter *vsphere.Session, pool *poolResource, clusters []string, groups map[string]clusterVMs) error {
	for _, id := range clusters {
		group := groups[id]
		group.ID = id
		if err := vcenter.SetAntiAffinity(ctx, group.Cluster, ruleName(pool), group.vmIDs); err != nil {
			p := problem.Of(err)
			p.Message = "spec.vsphere.antiAffinity: " + p.Message
			return &p
		}
	}
	return nil
}

func (s *survey) recordRules(ctx context.Context, rules *v1alpha1.AntiAffinityStatus) (err error) {
	s.Pool, err = s.Status.Pool(ctx, s.Pool, func(pool *poolResource) error {
		pool.Status.AntiAffinity = rules
		return nil
	})
	return err
}
