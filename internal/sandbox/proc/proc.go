// Package proc runs child processes that do not outlive the sandbox.
package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// Process is a started child.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	done    chan struct{}
}

// Start runs a program and appends its output to logPath. A nil env inherits the environment.
func Start(logPath string, env []string, program string, args ...string) (*Process, error) {
	return StartAs(nil, logPath, env, program, args...)
}

// StartAs is Start as another user, which only root may ask for. A nil user is the sandbox's own.
func StartAs(user *syscall.Credential, logPath string, env []string, program string, args ...string) (*Process, error) {
	output, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }() // The child has its own descriptor.

	p := &Process{cmd: exec.Command(program, args...), logPath: logPath, done: make(chan struct{})}
	p.cmd.Env = env
	p.cmd.Stdout = output
	p.cmd.Stderr = output
	p.cmd.SysProcAttr = attributes()
	p.cmd.SysProcAttr.Credential = user
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the forking thread ends, so that thread must last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // The outcome is in ProcessState.
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", program, err)
	}
	return p, nil
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Kill sends SIGKILL and waits for the process to end.
func (p *Process) Kill() { p.End(syscall.SIGKILL) }

// End sends a signal and waits for the process to end.
func (p *Process) End(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // Fails only when it has ended already.
	<-p.done
}

// Stop sends SIGTERM and returns the exit code. A process that outlasts grace is killed, which is an error.
func (p *Process) Stop(grace time.Duration) (int, error) {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // Fails only when it has ended already.
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-time.After(grace):
		p.Kill()
		return -1, fmt.Errorf("%s was still running %s after SIGTERM", p.name(), grace)
	}
}

// Await waits until ready succeeds. If the process exits or two minutes pass first, the error quotes its log.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		attempt, stop := context.WithTimeout(ctx, 5*time.Second)
		err := ready(attempt)
		stop()
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return fmt.Errorf("%s ended (%s):\n%s", p.name(), p.cmd.ProcessState, Tail(p.logPath))
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w\n%s", p.name(), err, Tail(p.logPath))
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

// Tail returns the end of a log file, for an error message.
func Tail(path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(content[max(0, len(content)-4000):])
}

// Usage is what a process has consumed so far.
type Usage struct {
	// CPU is user plus system time.
	CPU time.Duration
	// RSS and PeakRSS are in bytes.
	RSS, PeakRSS int64
}
