package starter

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/api/enums/v1"

	"github.com/poolforge/poolforge/internal/problem"
)

// sighting is what Temporal says at one check.
type sighting struct {
	lastPoll time.Time
	pending  string
	err      error
}

func TestWhatAPoolSaysAfterFiveMinutesOfChecks(t *testing.T) {
	// Temporal's clock is far from ours.
	polling := func() time.Time { return time.Now().Add(-time.Hour).Truncate(time.Minute) }
	for name, test := range map[string]struct {
		see  func(check int) sighting
		want string
	}{
		"a quiet pool":       {see: func(int) sighting { return sighting{lastPoll: polling()} }},
		"a busy pool":        {see: func(check int) sighting { return sighting{lastPoll: polling(), pending: strconv.Itoa(check)} }},
		"no worker any more": {want: "NotProgressing", see: func(int) sighting { return sighting{lastPoll: time.Unix(1, 0)} }},
		"no worker ever":     {want: "NotProgressing", see: func(int) sighting { return sighting{} }},
		"a plan that hangs":  {want: "NotProgressing", see: func(int) sighting { return sighting{lastPoll: polling(), pending: "7"} }},
		"checks that fail":   {want: "NotProgressing", see: func(int) sighting { return sighting{lastPoll: polling(), err: errors.New("down")} }},
		"checks that are refused": {want: "TemporalBusy", see: func(int) sighting {
			return sighting{lastPoll: polling(), err: exhausted(enums.RESOURCE_EXHAUSTED_CAUSE_RPS_LIMIT)}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var p progress
				for check := range int(5 * time.Minute / checkInterval) {
					seen := test.see(check)
					p.notePoll(seen.lastPoll, nil)
					p.noteCheck(workers, seen.pending, seen.err)
					time.Sleep(checkInterval - time.Second)
				}
				err := p.problem(workers, "poolforge")
				if test.want != "" {
					assert.Equal(t, test.want, problem.Of(err).Reason)
					return
				}
				assert.NoError(t, err)
				assert.Less(t, p.age(workers), 2*time.Minute, "an alert fires above five minutes")
			})
		})
	}
}
