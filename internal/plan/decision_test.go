package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAPlanSaysWhatItSawAndWhatItChanges(t *testing.T) {
	late := with(booting("late"), func(vm *VM) { vm.StartedAt, vm.PhaseSince = epoch.Add(-time.Hour), epoch.Add(-time.Hour) })
	for _, c := range []struct {
		vms              []VM
		waiting          int
		demand, decision string
	}{
		{nil, 0, "No Machine waits", ""},
		{[]VM{available("a")}, 3, "3 Machines wait, 1 spare", "create 2"},
		{[]VM{booting("a"), bound("b"), bound("c")}, 1, "1 Machine waits, 1 VM on its way, 2 VMs in use", ""},
		{[]VM{booting("a"), booting("b")}, 0, "No Machine waits", "release 2"},
		{[]VM{late}, 1, "1 Machine waits", "create 1, give up 1 VM that failed"},
	} {
		s := snapshot(c.vms...)
		s.Claims = waiting(c.waiting)

		made := Make(s)

		assert.Equal(t, c.demand, made.Demand)
		assert.Equal(t, c.decision, made.Decision, c.demand)
	}
}
