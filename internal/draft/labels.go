package draft

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
)

const defaultRole = "worker"

// ownLabel names the NodePool where its selector asks the pool for no label, because a pool must set at least one.
var ownLabel = v1alpha1.GroupVersion.Group + "/nodepool"

// setByOthers are the labels whose values are not a pool's to choose.
var setByOthers = []string{hub.LabelInfraEnv, hub.LabelMachineRef, v1alpha1.LabelAgentPool}

func parseLabels(pairs []string) (labels.Set, error) {
	set := labels.Set{}
	for _, pair := range pairs {
		key, value, paired := strings.Cut(pair, "=")
		key = strings.TrimSpace(key)
		value = strings.TrimSpace(value)
		faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...)
		switch {
		case !paired:
			return nil, Mistake{fmt.Errorf("--label %q: write it as key=value", pair)}
		case len(faults) > 0:
			return nil, Mistake{fmt.Errorf("--label %q: %s", pair, faults[0])}
		case slices.Contains(setByOthers, key):
			return nil, Mistake{fmt.Errorf("--label %q: a pool cannot set that label; leave it out", pair)}
		}
		set[key] = value
	}
	return set, nil
}

// labelNeeds returns each label that the pool must set, beside those of own, with the values that the selector takes.
func labelNeeds(w *observe.World, own labels.Set) (map[string][]string, error) {
	selector, err := w.Selector()
	if err != nil {
		return nil, err
	}
	requirements, _ := selector.Requirements()
	byKey := map[string]labels.Requirements{}
	for _, requirement := range requirements {
		byKey[requirement.Key()] = append(byKey[requirement.Key()], requirement)
	}
	present := labels.Merge(w.NewAgentLabels(), own)
	needs := map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		rules := labels.NewSelector().Add(byKey[key]...)
		// A label that tells of the hardware would be a lie if the pool set it.
		if rules.Matches(present) || (observe.IsLateLabel(key) && !present.Has(key)) {
			continue
		}
		if own.Has(key) {
			return nil, Mistake{fmt.Errorf("--label %s=%s does not meet the NodePool's selector (%s); correct it", key, own[key], rules)}
		}
		values := valuesThatMeet(key, byKey[key], hub.LabelValue(w.NodePool.Name))
		if len(values) == 0 || slices.Contains(setByOthers, key) {
			return nil, fmt.Errorf("its Agents can never meet the NodePool's selector (%s)", rules)
		}
		needs[key] = values
	}
	return needs, nil
}

// valuesThatMeet returns those of the values named by one key's requirements that meet all of them. Where any value
// would do that is not excluded, it makes one up, beginning with free.
func valuesThatMeet(key string, requirements labels.Requirements, free string) []string {
	rules := labels.NewSelector().Add(requirements...)
	fails := func(value string) bool { return !rules.Matches(labels.Set{key: value}) }
	var named []string
	for _, requirement := range requirements {
		named = append(named, requirement.ValuesUnsorted()...)
	}
	slices.Sort(named)
	if meeting := slices.DeleteFunc(slices.Compact(slices.Clone(named)), fails); len(meeting) > 0 {
		return meeting
	}
	for serial := 1; slices.Contains(named, free); serial++ {
		free = fmt.Sprint("pool-", serial)
	}
	return slices.DeleteFunc([]string{free}, fails)
}

func overridesAny(needs map[string][]string, infraEnv *hub.InfraEnv) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(needs)), labels.Set(infraEnv.Spec.AgentLabels).Has)
}

func (d *drafter) chooseLabels(context.Context) error {
	own, err := parseLabels(d.Labels)
	if err != nil {
		return err
	}
	needs, err := labelNeeds(d.world, own)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(needs)) {
		var pairs []string
		for _, value := range needs[key] {
			pairs = append(pairs, key+"="+value)
		}
		chosen, err := d.choose("value of the label "+key, "label", "", offersOf(pairs))
		if err != nil {
			return err
		}
		own[key] = strings.TrimPrefix(chosen.Name, key+"=")
	}
	// The role has a field of its own, which sets the label too.
	if role := own[v1alpha1.LabelRole]; role != "" {
		d.page.Role = role
		delete(own, v1alpha1.LabelRole)
	}
	if len(own) == 0 {
		own[ownLabel] = hub.LabelValue(d.world.NodePool.Name)
		d.page.MadeUpLabel = true
	}
	d.page.Labels = own
	return d.page.describeHub(d.world)
}
