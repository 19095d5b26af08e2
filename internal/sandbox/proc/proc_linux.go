package proc

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"
)

// attributes keeps Ctrl-C from the child, so that the sandbox stops things in order, and ends it with its parent.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// Usage measures a running process.
func (p *Process) Usage() (Usage, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
	if err != nil {
		return Usage{}, err
	}
	// Counted from after the command name, which may hold spaces, utime and stime are the 12th and 13th fields.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system int64
	if _, err := fmt.Sscan(strings.Join(fields[11:13], " "), &user, &system); err != nil {
		return Usage{}, fmt.Errorf("read CPU time: %w", err)
	}
	const tick = 10 * time.Millisecond
	usage := Usage{CPU: time.Duration(user+system) * tick}

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return Usage{}, err
	}
	for key, bytes := range map[string]*int64{"VmRSS:": &usage.RSS, "VmHWM:": &usage.PeakRSS} {
		_, value, _ := strings.Cut(string(status), key)
		if _, err := fmt.Sscan(value, bytes); err != nil {
			return Usage{}, fmt.Errorf("read %s %w", key, err)
		}
		*bytes <<= 10
	}
	return usage, nil
}
