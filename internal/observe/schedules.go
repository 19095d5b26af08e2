package observe

import (
	"errors"
	"time"

	"k8s.io/utils/ptr"

	"github.com/poolforge/poolforge/internal/calendar"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/problem"
)

// ScheduleProblem says what is wrong with the pool's windows, its maxAge and its schedules of spares.
func (w *World) ScheduleProblem() error {
	_, ofWindows := w.windows()
	_, ofAge := w.maxAge()
	_, ofSpares := w.spareSchedules()
	return errors.Join(ofWindows, ofAge, ofSpares)
}

// windows returns those that are valid, even with an error.
func (w *World) windows() (calendar.Windows, error) {
	var windows calendar.Windows
	var errs []error
	for i, spec := range ptr.Deref(w.Pool.Spec.Rollout.Windows, nil) {
		window, err := calendar.Parse(spec)
		if err != nil {
			errs = append(errs, problem.Config("InvalidWindow", "spec.rollout.windows[%d].%w. Until then no node is retired by itself", i, err))
			continue
		}
		windows = append(windows, window)
	}
	return windows, errors.Join(errs...)
}

// spareSchedules returns those that are valid, even with an error.
func (w *World) spareSchedules() ([]plan.SpareSchedule, error) {
	var schedules []plan.SpareSchedule
	var errs []error
	for i, spec := range ptr.Deref(w.Pool.Spec.Scaling.Schedules, nil) {
		window, err := calendar.Parse(spec.Window)
		if err != nil {
			errs = append(errs, problem.Config("InvalidSpareSchedule", "spec.scaling.schedules[%d].%w. Until then it adds no spares", i, err))
			continue
		}
		schedules = append(schedules, plan.SpareSchedule{Index: i, Window: window, Spares: int(spec.Spares)})
	}
	return schedules, errors.Join(errs...)
}

func (w *World) maxAge() (time.Duration, error) {
	age, err := w.Pool.Spec.Rollout.MaxAge.Parse(0)
	if err != nil {
		return 0, problem.Config("InvalidMaxAge", "spec.rollout.maxAge: %w. Until then no node is renewed", err)
	}
	return age, nil
}

// MostSpares is the largest number of spares that the pool may come to keep.
func (w *World) MostSpares() int {
	scaling := &w.Pool.Spec.Scaling
	most := max(scaling.Spares, ptr.Deref(scaling.MaxSpares, 0))
	for _, schedule := range ptr.Deref(scaling.Schedules, nil) {
		most = max(most, schedule.Spares)
	}
	return int(most)
}
