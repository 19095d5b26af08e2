// Package status writes the status of both resources. Ready is computed here and nowhere else.
//
// Conditions are output: they are read to compose other conditions and to show them, and never to decide anything.
package status

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
)

// Conditions edits the conditions of one object.
type Conditions struct {
	list       *[]metav1.Condition
	generation int64
}

// OfPool returns a pool's conditions.
func OfPool(pool *hub.Pool) Conditions {
	return Conditions{&pool.Status.Conditions, pool.Generation}
}

// OfVM returns the conditions of a VM's record.
func OfVM(member *hub.Member) Conditions {
	return Conditions{&member.Status.Conditions, member.Generation}
}

// At makes edits speak for the generation that was looked at, which may no longer be the object's.
func (c Conditions) At(generation int64) Conditions { return Conditions{c.list, generation} }

// Get returns a condition, or a zero one.
func (c Conditions) Get(kind string) metav1.Condition {
	found := meta.FindStatusCondition(*c.list, kind)
	if found != nil {
		return *found
	}
	return metav1.Condition{}
}

// Failure returns the reason and message of a condition that is False.
func (c Conditions) Failure(kind string) plan.Finding {
	found := c.Get(kind)
	if found.Status == metav1.ConditionFalse {
		return plan.Finding{Reason: found.Reason, Message: found.Message}
	}
	return plan.Finding{}
}

func (c Conditions) set(kind string, status metav1.ConditionStatus, reason, message string) {
	const limit = 2000
	meta.SetStatusCondition(c.list, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: problem.Clip(message, limit), ObservedGeneration: c.generation,
	})
}

// True records a success.
func (c Conditions) True(kind, reason, message string) {
	c.set(kind, metav1.ConditionTrue, reason, message)
}

// False records a failure.
func (c Conditions) False(kind, reason, message string) {
	c.set(kind, metav1.ConditionFalse, reason, message)
}

// Unknown records a step under way.
func (c Conditions) Unknown(kind, reason, message string) {
	c.set(kind, metav1.ConditionUnknown, reason, message)
}

// UnderWay records a step that is being tried. An earlier failure stays in view until the step succeeds.
func (c Conditions) UnderWay(kind, reason, message string) {
	if c.Get(kind).Status != metav1.ConditionFalse {
		c.Unknown(kind, reason, message)
	}
}

// Fail records an error.
func (c Conditions) Fail(kind string, err error) {
	p := problem.Of(err)
	c.False(kind, p.Reason, p.Message)
}

// Result records err, or else a success.
func (c Conditions) Result(kind string, err error, reason, message string) {
	if err != nil {
		c.Fail(kind, err)
	} else {
		c.True(kind, reason, message)
	}
}

// While keeps a condition True for as long as there is a finding, and removes it otherwise.
func (c Conditions) While(kind string, f plan.Finding) {
	if f.Reason == "" {
		c.Remove(kind)
	} else {
		c.True(kind, f.Reason, f.Message)
	}
}

// Remove drops a condition.
func (c Conditions) Remove(kind string) {
	// Most calls find nothing to drop, and the library would copy the list all the same.
	if meta.FindStatusCondition(*c.list, kind) != nil {
		meta.RemoveStatusCondition(c.list, kind)
	}
}
