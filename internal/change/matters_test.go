package change

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/status"
)

func TestAFailureOfAVMMattersAndProgressDoesNot(t *testing.T) {
	failure := v1alpha1.Finding{Reason: "NoPermission"}
	for name, c := range map[string]struct {
		edit    func(*hub.Member)
		matters bool
	}{
		"create":     {func(m *hub.Member) { m.Status.Progress.ProvisionFailure = failure }, true},
		"trouble":    {func(m *hub.Member) { m.Status.Progress.Trouble = failure }, true},
		"release":    {func(m *hub.Member) { m.Status.Progress.Release.Failure = failure }, true},
		"ejection":   {func(m *hub.Member) { m.Status.Record.EjectFailures++ }, true},
		"approval":   {func(m *hub.Member) { m.Status.Progress.ApprovalFailure = failure }, true},
		"upkeep":     {func(m *hub.Member) { m.Status.Progress.UpkeepFailure = failure }, true},
		"annotation": {func(m *hub.Member) { m.Annotations = map[string]string{v1alpha1.AnnotationNotInUse: "true"} }, true},
		"progress":   {func(m *hub.Member) { m.Status.Progress.AgentSetUp = true }, false},
		"intent":     {func(m *hub.Member) { m.Status.VM.BIOSUUID = "42" }, false},
		"output":     {func(m *hub.Member) { status.OfVM(m).False(v1alpha1.ConditionReleasing, failure.Reason, "") }, false},
	} {
		before := hub.VSphere.ViewMember(&v1alpha1.VsphereAgent{})
		after := before.Copy()
		c.edit(after)
		assert.Equal(t, c.matters, Matters(before.Object, after.Object), name)
		assert.Equal(t, c.matters, Matters(after.Object, before.Object), "the end of "+name)
	}
}

func TestWhatTheWatcherFindsMattersAndARoutineCheckDoesNot(t *testing.T) {
	for name, c := range map[string]struct {
		edit    func(*hub.PoolStatus)
		matters bool
	}{
		"a broken login":       {func(s *hub.PoolStatus) { s.Survey.ReadyGeneration = 0 }, true},
		"a new Secret":         {func(s *hub.PoolStatus) { s.Survey.SecretVersion = "7" }, true},
		"drift":                {func(s *hub.PoolStatus) { s.Survey.Drifted = true }, true},
		"an ISO to replace":    {func(s *hub.PoolStatus) { s.ISO.CheckedGeneration = 0 }, true},
		"an ISO that is fine":  {func(s *hub.PoolStatus) { s.ISO.CheckedAt = new(metav1.Now()) }, false},
		"a transfer's advance": {func(s *hub.PoolStatus) { s.ISO.Progress = &v1alpha1.ISOProgress{Bytes: 1} }, false},
		"the plan's own count": {func(s *hub.PoolStatus) { s.VMs = 3 }, false},
	} {
		before := &v1alpha1.VsphereAgentPool{}
		before.Status.Format = 2
		before.Status.Survey.ReadyGeneration = 1
		before.Status.ISO.CheckedGeneration = 1
		after := before.DeepCopy()
		c.edit(&after.Status)
		assert.Equal(t, c.matters, Matters(before, after), name)
	}
}
