package workflows

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/activities"
)

func TestRefreshISO(t *testing.T) {
	var (
		check    = step{"CheckISO", platformQueue}
		transfer = step{"TransferISO", isoQueue}
		prune    = step{"PruneISOs", platformQueue}

		upToDate = activities.Outcome{Result: activities.Done, Note: "up to date"}
		uploaded = activities.Outcome{Result: activities.Done, Note: "uploaded"}

		current  = activities.ISOCheck{Outcome: upToDate}
		outdated = activities.ISOCheck{Outcome: done, Pool: testPool, Download: true, Active: "digest"}
	)
	for name, test := range map[string]struct {
		check, transfer, prune any
		wantSteps              []step
		wantEnd                any
	}{
		"without a download":   {check: current, prune: done, wantSteps: []step{check, prune}, wantEnd: upToDate},
		"with a download":      {check: outdated, transfer: uploaded, prune: done, wantSteps: []step{check, transfer, prune}, wantEnd: uploaded},
		"the check stops":      {check: activities.ISOCheck{Outcome: stopped}, wantSteps: []step{check}, wantEnd: stopped},
		"the check fails":      {check: errPermanent, wantSteps: []step{check}, wantEnd: errPermanent},
		"the transfer stops":   {check: outdated, transfer: stopped, wantSteps: []step{check, transfer}, wantEnd: stopped},
		"the transfer fails":   {check: outdated, transfer: errPermanent, wantSteps: []step{check, transfer}, wantEnd: errPermanent},
		"only the prune stops": {check: current, prune: stopped, wantSteps: []step{check, prune}, wantEnd: upToDate},
		"the prune fails":      {check: current, prune: errPermanent, wantSteps: []step{check, prune}, wantEnd: errPermanent},
	} {
		t.Run(name, func(t *testing.T) {
			env := newEnvironment(t)
			fakeActivity[activities.PoolRef](env, check.name, test.check)
			fakeActivity[activities.ISOCheck](env, transfer.name, test.transfer)
			fakeActivity[activities.PoolRef](env, prune.name, test.prune)

			env.ExecuteWorkflow(RefreshISO, testPool)

			env.assertEndedWith(test.wantEnd)
			assert.Equal(t, test.wantSteps, env.steps())
			wantInputs := map[step]any{check: testPool, transfer: outdated, prune: testPool}
			for _, call := range env.calls {
				assert.Equal(t, wantInputs[call.step], call.input, call.name)
			}
		})
	}
}
