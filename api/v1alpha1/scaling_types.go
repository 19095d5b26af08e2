package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ScalingSpec bounds the pool's size and pace.
//
// +kubebuilder:validation:XValidation:rule="!has(self.spares) || !has(self.maxSize) || self.spares <= self.maxSize",message="spares must not exceed maxSize"
// +kubebuilder:validation:XValidation:rule="!has(self.spares) || !has(self.maxSpares) || self.spares <= self.maxSpares",message="spares must not exceed maxSpares"
type ScalingSpec struct {
	// Approved, unbound Agents kept ready so that a new Machine binds at once.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2000
	Spares int32 `json:"spares,omitempty"`
	// When set, the spares follow the pool's recent bursts and its weekly pattern, between `spares` and this number.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2000
	MaxSpares *int32 `json:"maxSpares,omitempty"`
	// More spares for known peaks. The largest value that is active wins, over `spares` and `maxSpares` too.
	// +kubebuilder:validation:MaxItems=32
	// ---
	// A plain slice would make ScalingSpec incomparable.
	Schedules *[]SpareSchedule `json:"schedules,omitempty"`
	// A ceiling on all VMs of the pool. Waiting Machines come before spares. Unset means 2000.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2000
	MaxSize *int32 `json:"maxSize,omitempty"`
	// How many VMs are created or destroyed at once. Unset means 50.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=200
	MaxConcurrent int32 `json:"maxConcurrent,omitempty"`
}

// Window is a stretch of time that recurs.
type Window struct {
	// When it begins, in cron form: minute, hour, day of the month, month and day of the week, such as `0 22 * * Sat`.
	// +kubebuilder:validation:MaxLength=256
	Schedule string `json:"schedule"`
	// How long it lasts, such as `4h` or `2d`.
	// +kubebuilder:validation:MaxLength=32
	Duration Duration `json:"duration"`
	// The zone of `schedule`, such as `Europe/Zurich`. Unset means UTC.
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
}

// SpareSchedule asks for spares during a window.
type SpareSchedule struct {
	Window `json:",inline"`
	// The spares to keep. They are made when the window begins, so begin it a boot's length before the peak.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2000
	Spares int32 `json:"spares"`
}

// SparesStatus says how many spares the pool keeps now, and why.
type SparesStatus struct {
	// The number of spares.
	// +optional
	Wanted int32 `json:"wanted"`
	// `Fixed`, `Schedule`, `RecentBursts` or `WeeklyPattern`.
	Reason string `json:"reason,omitempty"`
	// The reason in words.
	Message string `json:"message,omitempty"`
}

// DemandHistory is what `scaling.maxSpares` learns from.
type DemandHistory struct {
	// When the pool began to keep it.
	Since metav1.Time `json:"since"`
	// The size that bursts without a pattern reach about once a day. It changes only on clear evidence.
	UsualBurst int32 `json:"usualBurst,omitempty"`
	// The days of the last four weeks on which Machines came.
	Days []DemandDay `json:"days,omitempty"`
}

// DemandDay is the demand of one day.
type DemandDay struct {
	// The day in UTC, such as `2026-03-30`.
	Date string `json:"date"`
	// For each half hour in which Machines came, the most that came within ten minutes, such as `07:30=6 12:00=1`.
	Bursts string `json:"bursts"`
}
