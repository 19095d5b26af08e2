package vsphere

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/task"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// taskWatcher follows all of a session's tasks with one read at a time, however many there are.
// It polls because that leaves no state in vCenter to rebuild after a new login.
type taskWatcher struct {
	session *Session

	mu      sync.Mutex
	watched map[*watch]struct{}
	polling bool
}

// watch is one caller's wait for a task.
type watch struct {
	task  moRef
	since time.Time
	pace  pace
	done  chan taskOutcome
}

// pace is the shortest time between two reads of a task.
type pace time.Duration

const (
	// eager is for the tasks that a Machine waits for.
	eager   = pace(fastestPoll)
	relaxed = pace(2 * fastestPoll)
)

type taskOutcome struct {
	result types.AnyType
	err    error
}

// lostTask says that a task's outcome is unknown: it may still succeed.
type lostTask struct{ cause error }

func (l *lostTask) Error() string { return "lost sight of the task: " + l.cause.Error() }
func (l *lostTask) Unwrap() error { return l.cause }

// wait returns a task's result or its fault. The error is a lostTask if neither is known.
func (w *taskWatcher) wait(ctx context.Context, ref moRef, pace pace) (types.AnyType, error) {
	entry := &watch{task: ref, since: time.Now(), pace: pace, done: make(chan taskOutcome, 1)}
	w.add(entry)
	select {
	case outcome := <-entry.done:
		return outcome.result, outcome.err
	case <-ctx.Done():
		w.finish(entry, taskOutcome{})
		return nil, &lostTask{ctx.Err()}
	}
}

// add starts the polling if this is the only watch.
func (w *taskWatcher) add(entry *watch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.polling {
		w.polling = true
		w.watched = map[*watch]struct{}{}
		go w.poll()
	}
	w.watched[entry] = struct{}{}
}

// finish ends a watch with an outcome, unless it has ended already.
func (w *taskWatcher) finish(entry *watch, outcome taskOutcome) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, open := w.watched[entry]; open {
		delete(w.watched, entry)
		entry.done <- outcome
	}
}

const (
	fastestPoll = 100 * time.Millisecond
	slowestPoll = 5 * time.Second
)

// poll runs until no watch is left.
func (w *taskWatcher) poll() {
	var lastCheck time.Time
	for {
		time.Sleep(fastestPoll)
		entries := w.watchesOrStop()
		if len(entries) == 0 {
			return
		}
		if time.Since(lastCheck) >= pollInterval(entries) {
			lastCheck = time.Now()
			w.check(entries)
		}
	}
}

// watchesOrStop returns the open watches. With none, it notes under the same lock that the polling has stopped.
func (w *taskWatcher) watchesOrStop() []*watch {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.polling = len(w.watched) > 0
	return slices.Collect(maps.Keys(w.watched))
}

// pollInterval has a task's end noticed within a twentieth of its run time, so that slow tasks cost few calls.
func pollInterval(entries []*watch) time.Duration {
	interval := slowestPoll
	for _, entry := range entries {
		interval = min(interval, max(time.Since(entry.since)/20, time.Duration(entry.pace)))
	}
	return interval
}

// check reads all the tasks in one call, and finishes the watches of those that have ended.
func (w *taskWatcher) check(entries []*watch) {
	byTask := map[moRef][]*watch{}
	for _, entry := range entries {
		byTask[entry.task] = append(byTask[entry.task], entry)
	}
	refs := slices.Collect(maps.Keys(byTask))
	tasks, err := read[mo.Task](context.Background(), w.session, refs, "info.state", "info.result", "info.error")
	if err != nil {
		// If vCenter has forgotten one task, only that one is lost. Any other failure loses them all.
		lost := byTask[missingObject(err)]
		if lost == nil {
			lost = entries
		}
		for _, entry := range lost {
			w.finish(entry, taskOutcome{err: &lostTask{err}})
		}
		return
	}
	for _, t := range tasks {
		for _, entry := range byTask[t.Self] {
			switch {
			case t.Info.State == types.TaskInfoStateSuccess:
				w.finish(entry, taskOutcome{result: t.Info.Result})
			case t.Info.State == types.TaskInfoStateError && t.Info.Error != nil:
				w.finish(entry, taskOutcome{err: task.Error{LocalizedMethodFault: t.Info.Error}})
			}
		}
	}
}

// runTask starts a task that no Machine waits for, and waits for it.
func (s *Session) runTask(ctx context.Context, start func() (*object.Task, error)) error {
	return s.runTaskAt(ctx, relaxed, start)
}

func (s *Session) runTaskAt(ctx context.Context, pace pace, start func() (*object.Task, error)) error {
	if err := s.Connect(ctx); err != nil {
		return err
	}
	started, err := start()
	if err != nil {
		return err
	}
	_, err = s.tasks.wait(ctx, started.Reference(), pace)
	return err
}

// Rejoin waits for a task that an earlier attempt started. How it ended is for the caller to look up.
func (s *Session) Rejoin(ctx context.Context, taskID string) error {
	_, err := s.tasks.wait(ctx, moRef{Type: "Task", Value: taskID}, eager)
	// A task that vCenter no longer remembers has ended.
	if wraps[*lostTask](err) && !isGone(err) {
		return s.explain("waiting for task "+taskID, err)
	}
	return nil
}

// AwaitFolder waits for the tasks now running on a folder. A create call whose reply was lost is among them.
func (s *Session) AwaitFolder(ctx context.Context, folderID string) error {
	folder, err := readOne[mo.Folder](ctx, s, moRef{Type: "Folder", Value: folderID}, "recentTask")
	if isGone(err) {
		return nil
	}
	if err != nil {
		return s.explain("reading the folder's tasks", err)
	}
	errs := make([]error, len(folder.RecentTask))
	var wg sync.WaitGroup
	for i, ref := range folder.RecentTask {
		wg.Go(func() { errs[i] = s.Rejoin(ctx, ref.Value) })
	}
	wg.Wait()
	return errors.Join(errs...)
}
