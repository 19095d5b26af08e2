package pool

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/poolforge/poolforge/internal/digest"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
)

// Survey identifies a survey, by what it was run for.
type Survey struct {
	// Cause changes with the pool's spec, which is then checked at once.
	Cause string
	At    time.Time
	// Chores identifies the upkeep that was wanted. Repeats counts the surveys before it that left just that undone.
	Chores  string
	Repeats int
}

// planSurvey asks for a survey if the spec is new, or if there is upkeep to do. Mere looking is the watcher's.
func (p *pass) planSurvey(next *Next) {
	last := p.memory.Surveyed
	survey := Survey{
		Cause:  fmt.Sprintln(p.Pool.UID, p.Pool.Generation, p.Snapshot.Policy.Frozen(), hub.IDOf(p.Pool)),
		At:     next.ObservedAt,
		Chores: p.chores(next),
	}
	if survey.Cause != last.Cause {
		next.Survey = survey
		return
	}
	if survey.Chores == "" {
		return
	}
	if survey.Chores == last.Chores {
		survey.Repeats = last.Repeats + 1
	}
	if next.dueOrWake(last.At.Add(plan.UpkeepDelay(survey.Repeats)), "the upkeep is due again") {
		next.Survey = survey
	}
}

// chores identifies the upkeep that is wanted, and is empty if none is.
func (p *pass) chores(next *Next) string {
	policy := p.Snapshot.Policy
	var chores []string
	spread := spreadOf(p.Pool, p.Members)
	if !policy.Frozen() && spread.Changed() {
		chores = append(chores, "spread "+platform.MembersHash(slices.Collect(maps.Keys(spread.VMs))))
	}
	if !policy.Frozen() && p.Pool.Status.Survey.Drifted {
		chores = append(chores, "drift")
	}
	request := p.plan.RolloutStatus.CheckRequest
	if request.VM != "" && request != p.Pool.Status.Survey.TemplateCheck.Request {
		chores = append(chores, fmt.Sprint("check ", request))
	}
	for i := range p.Snapshot.VMs {
		facts := &p.Snapshot.VMs[i]
		upkeep := facts.UpkeepFailing && !policy.Frozen() && !facts.ReleaseBegun
		if upkeep || facts.AwaitsTakeover() || plan.RestartDue(policy, facts, next.ObservedAt) {
			chores = append(chores, facts.Name)
		}
		ejects := plan.EjectDue(policy, facts, facts.EjectRetryAt)
		if ejects && next.dueOrWake(facts.EjectRetryAt, "the back-off of an ISO's ejection ends") {
			chores = append(chores, fmt.Sprint("eject ", facts.Name, facts.EjectRetryAt.Unix()))
		}
	}
	if len(chores) == 0 {
		return ""
	}
	return digest.Short(next.Circumstances + strings.Join(chores, ","))
}
