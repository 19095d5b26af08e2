package vsphere_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func refsOf(vms ...vcenter.VM) []moRef {
	var refs []moRef
	for _, vm := range vms {
		refs = append(refs, vm.Ref)
	}
	return refs
}

func TestFirstSurveyAfterAnUpgradeTakesOnlyOurVMsOutOfOldRules(t *testing.T) {
	const released = "poolforge-demo.workers"
	s := newSite(t)
	// All have the same marker, as the VMs of two hubs of the first release do.
	vms := s.burst(5)
	running, stopped, theirs := vms[:2], vms[2], vms[3:]
	for name, members := range map[string][]vcenter.VM{
		released:                            {running[0], theirs[0], theirs[1]},
		released + " (2)":                   {running[1], theirs[0]},
		released + " (3)":                   {theirs[0]},
		"poolforge-north-west-demo.workers": {stopped, running[0]},
		"poolforge-west-demo.workers":       theirs,
		"poolforge-demo.others":             running,
		"made by hand":                      running,
	} {
		s.must(s.AddRule(t.Context(), vcenter.ClusterA, name, members...))
	}
	pool := poolWith("workers", s.spec)
	pool.Namespace = "demo"
	pool.Annotations = map[string]string{v1alpha1.AnnotationHubID: "east"}
	started := map[string]time.Time{running[0].Ref.Value: {}, running[1].Ref.Value: {}}
	spread := platform.Spread{
		VMs:   started,
		Owned: []string{stopped.Ref.Value},
		Recorded: &v1alpha1.AntiAffinityStatus{
			Clusters: []string{s.ref("/DC0/host/" + vcenter.ClusterA).Value},
			Members:  platform.MembersHash(slices.Collect(maps.Keys(started))),
		},
		Record: func(context.Context, *v1alpha1.AntiAffinityStatus) error { return nil },
	}
	require.False(t, spread.Changed())
	driver := s.session.Driver(pool)
	_, err := driver.List(t.Context(), 0)
	require.NoError(t, err)

	_, err = driver.KeepApart(t.Context(), spread)

	require.NoError(t, err)
	want := map[string][]moRef{
		"poolforge-east-demo.workers": refsOf(running...),
		released:                      refsOf(theirs...),
		released + " (3)":             refsOf(theirs[0]),
		"poolforge-west-demo.workers": refsOf(theirs...),
		"poolforge-demo.others":       refsOf(running...),
		"made by hand":                refsOf(running...),
	}
	rules := s.rules()
	assert.Len(t, rules, len(want))
	for name, members := range want {
		assert.ElementsMatch(t, members, rules[name], name)
	}

	before := s.Calls()
	_, err = driver.KeepApart(t.Context(), spread)
	require.NoError(t, err)
	assert.Empty(t, s.Calls().Since(before), "later surveys cost nothing")
}

func TestLongRuleNamesFitAndAreRecognised(t *testing.T) {
	s := newSite(t)
	vms := s.burst(2)
	ids := []string{vms[0].Ref.Value, vms[1].Ref.Value}
	inv, err := s.session.Inventory(t.Context(), 0)
	require.NoError(t, err)
	cluster, _ := inv.ClusterOf(inv.VMs[0])
	long := strings.Repeat("n", 63) + "." + strings.Repeat("p", 100)

	names := map[string]bool{}
	for _, hubID := range []string{"", "east", strings.Repeat("h-", 15) + "hh", "west"} {
		for _, pool := range []string{long + "1", long + "2"} {
			s.must(s.session.SetAntiAffinity(t.Context(), cluster, vsphere.RuleOwner{Hub: hubID, Pool: pool, VMs: ids}, ids))
		}
		require.Len(t, s.rules(), 2, hubID)
		for name := range s.rules() {
			assert.LessOrEqual(t, len(name+" (999)"), 80)
			assert.True(t, strings.HasPrefix(name, "poolforge-"+hubID), name)
			names[name] = true
		}
	}
	assert.Len(t, names, 8)
}

func TestLookingForDriftCostsFewCalls(t *testing.T) {
	s := newSite(t)
	vms := s.burst(2)
	spread := platform.Spread{VMs: map[string]time.Time{vms[0].Ref.Value: {}, vms[1].Ref.Value: {}}, ReadOnly: true}
	spread.Drifted = func() { t.Error("nothing has drifted") }
	s.must(s.AddRule(t.Context(), vcenter.ClusterA, "poolforge-demo.workers", vms...))
	_, err := s.session.Inventory(t.Context(), 0)
	require.NoError(t, err)
	callsFor := func(name string, spread platform.Spread) int {
		pool := poolWith(name, s.spec)
		pool.Namespace = "demo"
		before := s.Calls()
		_, err := s.session.Driver(pool).KeepApart(t.Context(), spread)
		require.NoError(t, err)
		return s.Calls().Since(before).Total()
	}

	assert.Zero(t, callsFor("workers", spread), "no rule is recorded")
	spread.Recorded = &v1alpha1.AntiAffinityStatus{Clusters: []string{s.ref("/DC0/host/" + vcenter.ClusterA).Value}}
	newer := spread
	newer.VMs = map[string]time.Time{"vm-new": time.Now()}
	assert.Zero(t, callsFor("workers", newer), "the inventory is too old to judge by")
	assert.Equal(t, 1, callsFor("workers", spread))
	assert.Zero(t, callsFor("workers", spread), "the rules were read lately")
	spread.VMs = nil
	assert.Zero(t, callsFor("others", spread), "pools share the read")
}
