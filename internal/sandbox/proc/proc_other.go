//go:build !linux

package proc

import (
	"errors"
	"fmt"
	"syscall"
)

// attributes leaves the child in our process group: without a parent-death signal, Ctrl-C must reach it directly.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

// Usage measures a running process, which only Linux supports.
func (p *Process) Usage() (Usage, error) {
	return Usage{}, fmt.Errorf("measure %s: %w", p.name(), errors.ErrUnsupported)
}
