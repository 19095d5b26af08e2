package vm

import (
	"cmp"
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/story"
)

// auditedTimes are the milestones whose times the audit record has, with their keys.
var auditedTimes = []struct {
	key       string
	milestone v1alpha1.MilestoneType
}{
	{"requestedAt", v1alpha1.MilestoneRequested},
	{"createdAt", v1alpha1.MilestoneCreated},
	{"poweredOnAt", v1alpha1.MilestonePoweredOn},
	{"usableAt", v1alpha1.MilestoneUsable},
	{"boundAt", v1alpha1.MilestoneBound},
	{"joinedAt", v1alpha1.MilestoneJoined},
	{"releasedAt", v1alpha1.MilestoneReleased},
	{"destroyedAt", v1alpha1.MilestoneDestroyed},
}

// audit logs a VM's whole life in one record. It comes just before the VM's record goes, so that a crash repeats it
// and never loses it. The step's logger names the pool and the VM.
func (j *job) audit(ctx context.Context) {
	told := story.Of(j.member)
	record := &j.member.Status.Record
	failure := story.Failure(j.member)
	outcome := "Released"
	switch {
	case story.Retained(j.member):
		outcome = "Retained"
	case failure.Reason != "":
		outcome = "Failed"
	}
	logger := log.FromContext(ctx).WithValues(
		"uid", string(j.member.UID),
		"outcome", outcome,
		"reason", cmp.Or(failure.Reason, j.member.Status.VM.Reason),
		"cpus", record.Size.CPUs,
		"memoryMiB", record.Size.MemoryMiB,
		"diskBytes", record.Size.DiskBytes,
		"failureDomain", record.FailureDomain,
		"machine", told.Last(v1alpha1.MilestoneBound).Subject,
		"node", told.Last(v1alpha1.MilestoneJoined).Subject,
		"finishedAt", time.Now().UTC().Format(time.RFC3339),
	)
	for _, audited := range auditedTimes {
		at := told.Last(audited.milestone).At
		if !at.IsZero() {
			logger = logger.WithValues(audited.key, at.Format(time.RFC3339))
		}
	}
	logger.Info("VM finished")
}
