package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
)

func TestReplaceGivesUpOnlyOnARefusalOfItsOwnVM(t *testing.T) {
	rollout := v1alpha1.RolloutStatus{CheckRequest: v1alpha1.CheckRequest{VM: "checked"}}
	for name, c := range map[string]struct {
		reason, vm string
		phase      v1alpha1.Phase
		givesUp    bool
	}{
		"a node whose Machine may not be deleted": {plan.ReasonRolloutForbidden, "other", v1alpha1.PhaseBound, true},
		"a spare has no Machine":                  {plan.ReasonRolloutForbidden, "other", v1alpha1.PhaseAvailable, false},
		"the node that was checked":               {plan.ReasonTemplateRejected, "checked", v1alpha1.PhaseBound, true},
		"another node may pass":                   {plan.ReasonTemplateRejected, "other", v1alpha1.PhaseBound, false},
		"an invalid window holds no request":      {"InvalidWindow", "checked", v1alpha1.PhaseBound, false},
	} {
		record := hub.VSphere.ViewMember(&v1alpha1.VsphereAgent{})
		record.Name = c.vm
		record.Status.VM.Phase = c.phase
		assert.Equal(t, c.givesUp, needsPerson(c.reason, record, rollout), name)
	}
}
