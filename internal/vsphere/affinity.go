package vsphere

import (
	"cmp"
	"context"
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const clusterType = "ClusterComputeResource"

// ClusterOf returns the ID of the cluster that runs vm, or "" for a standalone host.
func (inv *Inventory) ClusterOf(vm *VM) string {
	if pool := inv.nodes[vm.pool]; pool != nil && pool.owner.Type == clusterType {
		return pool.owner.Value
	}
	return ""
}

// SetAntiAffinity makes the cluster's rule of that name hold exactly vmIDs. vSphere has no rule for
// fewer than two VMs, so then it is removed.
func (s *Session) SetAntiAffinity(ctx context.Context, clusterID, name string, vmIDs []string) error {
	ref := moRef{Type: clusterType, Value: clusterID}
	cluster, err := readOne[mo.ClusterComputeResource](ctx, s, ref, "configurationEx")
	if isGone(err) {
		return nil
	} else if err != nil {
		return s.explain("reading DRS rules", err)
	}
	var current *types.ClusterAntiAffinityRuleSpec
	if config, ok := cluster.ConfigurationEx.(*types.ClusterConfigInfoEx); ok {
		for _, rule := range config.Rule {
			if rule, ok := rule.(*types.ClusterAntiAffinityRuleSpec); ok && rule.Name == name {
				current = rule
			}
		}
	}
	wanted := &types.ClusterAntiAffinityRuleSpec{ClusterRuleInfo: types.ClusterRuleInfo{Name: name, Enabled: new(true), Mandatory: new(false)}}
	for _, id := range slices.Sorted(slices.Values(vmIDs)) {
		wanted.Vm = append(wanted.Vm, vmRef(id))
	}
	var change types.ClusterRuleSpec
	switch {
	case current == nil && len(vmIDs) < 2:
		return nil
	case current == nil:
		change.Operation, change.Info = types.ArrayUpdateOperationAdd, wanted
	case len(vmIDs) < 2:
		change.Operation, change.RemoveKey = types.ArrayUpdateOperationRemove, current.Key
	default:
		slices.SortFunc(current.Vm, func(a, b moRef) int { return cmp.Compare(a.Value, b.Value) })
		if slices.EqualFunc(current.Vm, wanted.Vm, func(a, b moRef) bool { return a.Value == b.Value }) {
			return nil
		}
		wanted.Key, wanted.RuleUuid = current.Key, current.RuleUuid
		change.Operation, change.Info = types.ArrayUpdateOperationEdit, wanted
	}
	return s.explain("writing the DRS rule "+name, s.run(ctx, func() (*object.Task, error) {
		spec := &types.ClusterConfigSpecEx{RulesSpec: []types.ClusterRuleSpec{change}}
		return object.NewClusterComputeResource(s.vim, ref).Reconfigure(ctx, spec, true)
	}))
}
