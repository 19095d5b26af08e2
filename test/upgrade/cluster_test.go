package upgrade

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

// cluster is one hosted cluster and its pool.
type cluster struct{ *rig.Rig }

// scale sets the number of nodes, and waits for them and for the spares.
func (c cluster) scale(nodes, spares int) {
	c.T.Helper()
	c.Must(c.Scale(c.T.Context(), nodes))
	c.Settle(nodes, spares)
}

// awaitPlan makes a harmless change to the pool, and waits until the running binary has planned with it.
func (c cluster) awaitPlan() {
	c.T.Helper()
	c.Edit(func(p *v1alpha1.VsphereAgentPool) { p.Spec.Scaling.MaxConcurrent++ })
	c.Until("the pool is planned again", func() bool {
		pool := c.Current()
		return pool.Status.ObservedGeneration == pool.Generation
	})
}

// awaitMembers waits until that many VsphereAgents have a condition with that reason, and returns their names.
func (c cluster) awaitMembers(count int, kind, reason string) []string {
	c.T.Helper()
	var names []string
	c.Until("enough VsphereAgents show "+kind+" with the reason "+reason, func() bool {
		names = nil
		for _, member := range c.Members() {
			condition := meta.FindStatusCondition(member.Status.Conditions, kind)
			if condition != nil && condition.Reason == reason {
				names = append(names, member.Name)
			}
		}
		return len(names) == count
	})
	return names
}

// fact is the part of a condition that stays the same for as long as nothing happens.
type fact struct {
	Status metav1.ConditionStatus
	Reason string
	Since  metav1.Time
}

// fact reads a condition that a VsphereAgent must have.
func (c cluster) fact(name, kind string) fact {
	c.T.Helper()
	members := c.Members()
	index := slices.IndexFunc(members, func(member v1alpha1.VsphereAgent) bool { return member.Name == name })
	require.NotEqual(c.T, -1, index, "the VsphereAgent %s is gone", name)
	condition := meta.FindStatusCondition(members[index].Status.Conditions, kind)
	require.NotNil(c.T, condition, "%s lacks the condition %s", name, kind)
	return fact{Status: condition.Status, Reason: condition.Reason, Since: condition.LastTransitionTime}
}

// vm returns a VM that must exist.
func (c cluster) vm(name string) vcenter.VM {
	c.T.Helper()
	vm, found := c.VCenter.VM(name)
	require.True(c.T, found, "the VM %s is gone", name)
	return vm
}

// holdAfter withholds vCenter's reply to the next write whose description has that text, until the test ends.
// It returns a function that waits for that write.
func (c cluster) holdAfter(text string) (await func()) {
	var reached atomic.Bool
	testEnded := c.T.Context().Done()
	c.VCenter.AfterWrite(func(description string) bool {
		if strings.Contains(description, text) && reached.CompareAndSwap(false, true) {
			<-testEnded
		}
		return false
	})
	return func() { c.Until("vCenter has had the write "+text, reached.Load) }
}

// workflowID spells out an ID below the pool's, because the IDs are among what must not change.
func (c cluster) workflowID(parts ...string) string {
	poolID := []string{"pool", c.Namespace, sandbox.PoolName}
	return strings.Join(slices.Concat(poolID, parts), "/")
}
