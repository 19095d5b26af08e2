package vsphere

import (
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/digest"
	"github.com/poolforge/poolforge/internal/hub"
)

const (
	rulePrefix = "poolforge-"
	// longestRuleName leaves room for a number such as " (12)" within vSphere's 80 characters.
	longestRuleName = 73
)

// RuleOwner is the pool that some DRS rules are kept for.
type RuleOwner struct {
	// Hub is empty until the pool's hub has an ID. Pool is "<namespace>.<name>".
	Hub, Pool string
	// VMs are the IDs of all the pool's VMs, whether or not they are to be in a rule.
	VMs []string
}

func (o RuleOwner) ruleName() string { return ruleName(o.Hub, o.Pool) }

// ruleName is the name of a pool's first rule. Without a hub, it is the name that the first release gives it.
func ruleName(hubID, pool string) string {
	if hubID == "" {
		return rulePrefix + hub.LabelValue(pool)
	}
	name := rulePrefix + hubID + "-" + pool
	if len(name) <= longestRuleName {
		return name
	}
	suffix := "-" + digest.Short(pool)
	return name[:longestRuleName-len(suffix)] + suffix
}

// sortRules returns the rules that are the owner's alone, by name, and those others that are named for its pool.
// Any hub with such a pool may have made the latter.
func (o RuleOwner) sortRules(config *types.ClusterConfigInfoEx) (own map[string]*apartRule, shared []*apartRule) {
	own = map[string]*apartRule{}
	for _, entry := range config.Rule {
		rule, ok := entry.(*apartRule)
		if !ok {
			continue
		}
		name, _, _ := strings.Cut(rule.Name, " (")
		// A name without a hub does not say whose the rule is, so its VMs must.
		proven := o.Hub != "" || len(o.othersIn(rule)) == 0
		switch {
		case name == o.ruleName() && proven:
			own[rule.Name] = rule
		case o.isNamedForPool(name):
			shared = append(shared, rule)
		}
	}
	return own, shared
}

// isNamedForPool reports whether some hub would give the pool's first rule that name. A hub's ID can have dashes, so
// the text before each dash is tried as one.
func (o RuleOwner) isNamedForPool(name string) bool {
	rest := strings.TrimPrefix(name, rulePrefix)
	for i, letter := range rest {
		if letter == '-' && name == ruleName(rest[:i], o.Pool) {
			return true
		}
	}
	return name == ruleName("", o.Pool)
}

// othersIn returns the VMs of a rule that are not the owner's.
func (o RuleOwner) othersIn(rule *apartRule) []moRef {
	return filter(rule.Vm, func(vm moRef) bool { return !slices.Contains(o.VMs, vm.Value) })
}

// withdrawals takes the owner's VMs out of shared rules. A rule that this leaves with nothing to keep apart goes.
func (o RuleOwner) withdrawals(shared []*apartRule) []types.ClusterRuleSpec {
	var changes []types.ClusterRuleSpec
	for _, rule := range shared {
		others := o.othersIn(rule)
		if len(others) == len(rule.Vm) {
			continue
		}
		if len(others) < 2 {
			changes = append(changes, ruleRemoval(rule))
			continue
		}
		edited := *rule
		edited.Vm = others
		edit := types.ArrayUpdateSpec{Operation: types.ArrayUpdateOperationEdit}
		changes = append(changes, types.ClusterRuleSpec{ArrayUpdateSpec: edit, Info: &edited})
	}
	return changes
}
