package plan

import (
	"fmt"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/calendar"
	"github.com/poolforge/poolforge/internal/forecast"
)

// SpareSchedule asks for spares while its window is open.
type SpareSchedule struct {
	// Index is its place in spec.scaling.schedules.
	Index  int
	Window calendar.Window
	Spares int
}

// chooseSpares takes the largest of the fixed, the scheduled and the learned number.
func (p *planner) chooseSpares() {
	p.spares = p.Policy.Spares
	if len(p.Policy.Schedules) == 0 && p.Policy.MaxSpares == nil {
		return
	}
	p.out.Spares = &v1alpha1.SparesStatus{Wanted: int32(p.spares), Reason: "Fixed", Message: "spec.scaling.spares, since nothing calls for more now"}
	p.followSchedules()
	if p.Policy.MaxSpares != nil {
		p.followDemand()
	}
}

func (p *planner) raiseSpares(spares int, reason, why string) {
	if spares > p.spares {
		p.spares = spares
		p.out.Spares = &v1alpha1.SparesStatus{Wanted: int32(spares), Reason: reason, Message: why}
	}
}

func (p *planner) followSchedules() {
	for _, schedule := range p.Policy.Schedules {
		state := calendar.Windows{schedule.Window}.At(p.Now)
		p.planAt(state.Changes())
		if state.Open {
			p.raiseSpares(schedule.Spares, "Schedule", fmt.Sprintf("spec.scaling.schedules[%d] is active until %s", schedule.Index, inWords(state.OpenUntil)))
		}
	}
}

var forecastInWords = map[forecast.Source]string{
	forecast.WeeklyPattern: "bursts of %d Machines have recurred at about this time",
	forecast.RecentBursts:  "recent bursts have had %d Machines",
}

func (p *planner) followDemand() {
	history := forecast.Read(p.DemandHistory, p.Now)
	if p.DemandKnown {
		history.Note(p.latestBurst(history.Since()))
	}
	expected := history.At(p.Now, *p.Policy.MaxSpares)
	p.out.DemandHistory = history.Stored()
	p.planAt(expected.Until)
	why := fmt.Sprintf(forecastInWords[expected.Source], expected.Machines)
	if expected.Machines == *p.Policy.MaxSpares {
		why += " or more, and that is spec.scaling.maxSpares"
	}
	// Nobody has asked for these spares by number, so a limit that leaves no room for them is nothing to complain of.
	room := p.roomForUnbound() - p.needed
	if room < expected.Machines {
		why += ", but spec.scaling.maxSize or a PoolQuota leaves room for no more spares"
	}
	p.raiseSpares(min(expected.Machines, room), string(expected.Source), why)
}

// latestBurst counts the Machines that have just come. It leaves out the pool's first size, and the successors of
// retired nodes, whose VMs are made beforehand.
func (p *planner) latestBurst(learningSince time.Time) (at time.Time, machines int) {
	after := later(learningSince, p.Now.Add(-forecast.BurstLength))
	for _, claim := range p.rollout.unready {
		if claim.CreatedAt.After(after) {
			machines++
			at = later(at, claim.CreatedAt)
		}
	}
	successors := len(p.rollout.replacing) - p.rollout.reserved
	return at, machines - successors
}
