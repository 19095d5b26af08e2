package starter

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/status"
)

func TestAFailureOfAVMIsSignalledAndProgressIsNot(t *testing.T) {
	failure := v1alpha1.Finding{Reason: "NoPermission"}
	for name, c := range map[string]struct {
		edit    func(*hub.Member)
		differs bool
	}{
		"create":   {func(m *hub.Member) { m.Status.Progress.ProvisionFailure = failure }, true},
		"trouble":  {func(m *hub.Member) { m.Status.Progress.Trouble = failure }, true},
		"release":  {func(m *hub.Member) { m.Status.Progress.Release.Failure = failure }, true},
		"ejection": {func(m *hub.Member) { m.Status.Record.EjectFailures++ }, true},
		"approval": {func(m *hub.Member) { m.Status.Progress.ApprovalFailure = failure }, true},
		"progress": {func(m *hub.Member) { m.Status.Progress.AgentSetUp = true }, false},
		"output":   {func(m *hub.Member) { status.OfVM(m).False(v1alpha1.ConditionReleasing, failure.Reason, "") }, false},
	} {
		before := hub.VSphere.ViewMember(memberOf("workers", "vm"))
		after := before.Copy()
		c.edit(after)
		assert.Equal(t, c.differs, memberDiffers(before.Object, after.Object), name)
		assert.Equal(t, c.differs, memberDiffers(after.Object, before.Object), "the end of "+name)
	}
}
