package vcenter

import (
	"context"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// AddRule gives a cluster, such as ClusterA, a rule that keeps VMs apart.
func (v *VCenter) AddRule(ctx context.Context, cluster, name string, vms ...VM) error {
	rule := &types.ClusterAntiAffinityRuleSpec{ClusterRuleInfo: types.ClusterRuleInfo{Name: name, Enabled: new(true)}}
	for _, vm := range vms {
		rule.Vm = append(rule.Vm, vm.Ref)
	}
	addition := types.ClusterRuleSpec{ArrayUpdateSpec: types.ArrayUpdateSpec{Operation: types.ArrayUpdateOperationAdd}, Info: rule}
	return v.reconfigureCluster(ctx, cluster, &types.ClusterConfigSpecEx{RulesSpec: []types.ClusterRuleSpec{addition}})
}

// RemoveRule deletes a cluster's rule by its name.
func (v *VCenter) RemoveRule(ctx context.Context, cluster, name string) error {
	found, err := v.Finder.ClusterComputeResource(ctx, cluster)
	if err != nil {
		return err
	}
	config, err := found.Configuration(ctx)
	if err != nil {
		return err
	}
	for _, rule := range config.Rule {
		info := rule.GetClusterRuleInfo()
		if info.Name == name {
			removal := types.ArrayUpdateSpec{Operation: types.ArrayUpdateOperationRemove, RemoveKey: info.Key}
			return v.reconfigureCluster(ctx, cluster, &types.ClusterConfigSpecEx{RulesSpec: []types.ClusterRuleSpec{{ArrayUpdateSpec: removal}}})
		}
	}
	return fmt.Errorf("the cluster %s has no rule %q", cluster, name)
}

// leaveRules takes a VM that has left the inventory out of its cluster's rules, which the simulator does not.
func (v *VCenter) leaveRules(vm VM) {
	if vm.pool == nil {
		return
	}
	inspect(v, v.clusterOf(*vm.pool), func(source *simulator.ClusterComputeResource) {
		// An answer that is being written may share the old configuration.
		config := *source.ConfigurationEx.(*types.ClusterConfigInfoEx)
		config.Rule = slices.Clone(config.Rule)
		for i, rule := range config.Rule {
			apart, ok := rule.(*types.ClusterAntiAffinityRuleSpec)
			if !ok {
				continue
			}
			changed := *apart
			changed.Vm = slices.DeleteFunc(slices.Clone(apart.Vm), func(member moRef) bool { return member == vm.Ref })
			config.Rule[i] = &changed
		}
		source.ConfigurationEx = &config
	})
}
