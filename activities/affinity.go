package activities

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/vsphere"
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

// keepRules makes each cluster's DRS rule hold the pool's VMs there.
func (s *survey) keepRules(ctx context.Context) error {
	checked, _ := s.rulesChecked.Load(s.Pool.UID)
	last, _ := checked.(time.Time)
	recheck := s.Pool.Status.AntiAffinity != nil && time.Since(last) > ruleRecheck
	if s.limits(s.World).Frozen() || (!recheck && !rulesChanged(s.Pool, s.crew)) {
		return nil
	}
	byCluster := map[string][]string{}
	var placed []string
	for _, id := range ruleMembers(s.Pool, s.crew) {
		vm := s.byID[id]
		if vm == nil && s.startedSinceInventory(id) {
			continue // left out of the hash too, so that the next survey adds it
		}
		placed = append(placed, id)
		if vm != nil && vm.Marker.Pool == s.ref.String() && s.inv.ClusterOf(vm) != "" {
			byCluster[s.inv.ClusterOf(vm)] = append(byCluster[s.inv.ClusterOf(vm)], id)
		}
	}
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
	s.rulesChecked.Store(s.Pool.UID, time.Now())
	return s.recordRules(ctx, &v1alpha1.AntiAffinityStatus{Clusters: current, Members: membersHash(placed)})
}

func (s *survey) startedSinceInventory(id string) bool {
	return slices.ContainsFunc(s.crew, func(m observe.Member) bool {
		record := &m.Resource.Status.Record
		return record.ID == id && record.PoweredOnAt.Add(time.Second).After(s.inv.TakenAt)
	})
}

func setRules(ctx context.Context, vcenter *vsphere.Session, pool *poolResource, clusters []string, vms map[string][]string) error {
	for _, cluster := range clusters {
		if err := vcenter.SetAntiAffinity(ctx, cluster, ruleName(pool), vms[cluster]); err != nil {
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
