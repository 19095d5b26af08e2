package workflows

import "time"

const (
	// reminderInterval is the time between two reminders to a child that plans keep asking for.
	reminderInterval = 15 * time.Second
	// restartDelay follows a child that failed or achieved nothing. It prevents restarts in a tight loop.
	restartDelay = 3 * time.Second
	// cacheDelay follows a child that did its work. It gives the caches that a plan reads time to show that work.
	cacheDelay = time.Second
)

// pacer limits how often a child is started or reminded. Plans can follow each other closely and ask for the same
// children each time, and every start and signal adds to the pool's history.
//
// A pacer only keeps times. It does not call Temporal, and does not know which children run.
type pacer struct {
	byID map[string]pace
}

// pace is what the pacer remembers of one child. Its zero value holds nothing back.
type pace struct {
	// notBefore is the earliest time for the next start or reminder.
	notBefore time.Time
	// idle says that the child had no work when it was last started or reminded, and has not ended since.
	idle bool
}

func newPacer() *pacer {
	return &pacer{byID: map[string]pace{}}
}

// delay returns how long a start or a reminder of the child must be held back, or zero if it may go ahead.
func (p *pacer) delay(id string, hasWork bool, now time.Time) time.Duration {
	pace := p.byID[id]
	if pace.idle && hasWork {
		// A child is told of new work at once, because a Machine may be waiting for it.
		return 0
	}
	return max(pace.notBefore.Sub(now), 0)
}

// recordRequest notes that a start or a reminder of the child went ahead.
func (p *pacer) recordRequest(id string, hasWork bool, now time.Time) {
	p.byID[id] = pace{notBefore: now.Add(reminderInterval), idle: !hasWork}
}

// recordEnd notes that the child has ended, and whether it did its work.
func (p *pacer) recordEnd(id string, succeeded bool, now time.Time) {
	delay := restartDelay
	if succeeded {
		delay = cacheDelay
	}
	p.byID[id] = pace{notBefore: now.Add(delay)}
}
