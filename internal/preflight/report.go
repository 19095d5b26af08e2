// Package preflight finds out, changing nothing, what would keep a pool from working.
package preflight

import (
	"fmt"
	"slices"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
)

// Result is how a check came out.
type Result string

// Results. Only Failed keeps a pool from working.
const (
	Passed  Result = "ok"
	Warning Result = "warning"
	Failed  Result = "failed"
	Skipped Result = "skipped"
)

// Topic is what a check looks at.
type Topic string

// Topics.
const (
	Manifest   Topic = "manifest"
	Hardware   Topic = "hardware"
	NodePool   Topic = "nodepool"
	ISO        Topic = "iso"
	Login      Topic = "login"
	Inventory  Topic = "inventory"
	Privileges Topic = "privileges"
	Space      Topic = "space"
	Addresses  Topic = "addresses"
	Quota      Topic = "quota"
	Schedules  Topic = "schedules"
	Temporal   Topic = "temporal"
	Changes    Topic = "changes"
)

// Finding is one result of a check. Its message includes the remedy.
type Finding struct {
	Check   Topic  `json:"check"`
	Result  Result `json:"result"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message"`
}

// Report is all that was found for one pool.
type Report struct {
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Findings  []Finding `json:"findings"`
	// Changes is what applying a file would do to the pool's VMs.
	Changes []plan.Fate `json:"changes,omitempty"`
}

func newReport(pool hub.PoolKey) Report {
	return Report{Kind: pool.Kind.Pool, Namespace: pool.Namespace, Name: pool.Name}
}

// Has reports whether any check came out that way.
func (r *Report) Has(result Result) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Result == result })
}

// passed reports whether a topic's check has come out well.
func (r *Report) passed(topic Topic) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Check == topic && f.Result == Passed })
}

func (r *Report) add(topic Topic, result Result, reason, format string, args ...any) {
	r.Findings = append(r.Findings, Finding{Check: topic, Result: result, Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// fail records every problem in err, and reports whether there was any.
func (r *Report) fail(topic Topic, err error) bool {
	for _, p := range problem.All(err) {
		r.add(topic, Failed, p.Reason, "%s", p.Message)
	}
	return err != nil
}

// judge records err, or else a success.
func (r *Report) judge(topic Topic, err error, format string, args ...any) {
	if !r.fail(topic, err) {
		r.add(topic, Passed, "", format, args...)
	}
}

func (r *Report) skip(needs string, topics ...Topic) {
	for _, topic := range topics {
		r.add(topic, Skipped, "", "needs %s", needs)
	}
}
