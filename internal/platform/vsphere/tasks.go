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

type watch struct {
	task  moRef
	since time.Time
	done  chan taskOutcome
}

type taskOutcome struct {
	result types.AnyType
	err    error
}

// lostTask says that a task's outcome is unknown: it may still succeed.
type lostTask struct{ cause error }

func (l *lostTask) Error() string { return "lost sight of the task: " + l.cause.Error() }
func (l *lostTask) Unwrap() error { return l.cause }

func (w *taskWatcher) wait(ctx context.Context, ref moRef) (types.AnyType, error) {
	entry := &watch{task: ref, since: time.Now(), done: make(chan taskOutcome, 1)}
	w.mu.Lock()
	if !w.polling {
		w.polling, w.watched = true, map[*watch]struct{}{}
		go w.poll()
	}
	w.watched[entry] = struct{}{}
	w.mu.Unlock()
	select {
	case outcome := <-entry.done:
		return outcome.result, outcome.err
	case <-ctx.Done():
		w.finish(entry, taskOutcome{})
		return nil, &lostTask{ctx.Err()}
	}
}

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

func (w *taskWatcher) poll() {
	var last time.Time
	for {
		time.Sleep(fastestPoll)
		w.mu.Lock()
		entries := slices.Collect(maps.Keys(w.watched))
		w.polling = len(entries) > 0
		w.mu.Unlock()
		if len(entries) == 0 {
			return
		}
		// A task is noticed within a twentieth of its own run time, so slow ones cost few calls.
		youngest := slices.MaxFunc(entries, func(a, b *watch) int { return a.since.Compare(b.since) })
		if time.Since(last) >= min(time.Since(youngest.since)/20, slowestPoll) {
			last = time.Now()
			w.check(entries)
		}
	}
}

func (w *taskWatcher) check(entries []*watch) {
	byTask := map[moRef][]*watch{}
	for _, entry := range entries {
		byTask[entry.task] = append(byTask[entry.task], entry)
	}
	tasks, err := read[mo.Task](context.Background(), w.session, slices.Collect(maps.Keys(byTask)), "info.state", "info.result", "info.error")
	if err != nil {
		if gone, ok := faultOf(err).(*types.ManagedObjectNotFound); ok && byTask[gone.Obj] != nil {
			entries = byTask[gone.Obj]
		}
		for _, entry := range entries {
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

// run starts a task and waits for it.
func (s *Session) run(ctx context.Context, start func() (*object.Task, error)) error {
	if err := s.Connect(ctx); err != nil {
		return err
	}
	t, err := start()
	if err != nil {
		return err
	}
	_, err = s.tasks.wait(ctx, t.Reference())
	return err
}

// Rejoin waits for a task that an earlier attempt started. How it ended is for the caller to look up.
func (s *Session) Rejoin(ctx context.Context, taskID string) error {
	_, err := s.tasks.wait(ctx, moRef{Type: "Task", Value: taskID})
	if _, lost := errors.AsType[*lostTask](err); lost && !isGone(err) {
		return s.explain("waiting for task "+taskID, err)
	}
	return nil
}

// AwaitFolder waits for the tasks now running on a folder. A create call whose reply was lost is among them.
func (s *Session) AwaitFolder(ctx context.Context, folderID string) error {
	folder, err := readOne[mo.Folder](ctx, s, moRef{Type: "Folder", Value: folderID}, "recentTask")
	if isGone(err) {
		return nil
	} else if err != nil {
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
