package verify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/poolforge/poolforge/internal/problem"
)

// removalTimeout bounds the removal of one thing, including the wait for a create task that zeroes its disks.
const removalTimeout = 15 * time.Minute

// made is something that a run may have made.
type made struct {
	// what is called after remove, which may learn more about it.
	what   func() string
	remove func(context.Context) error
}

// release removes all that the run has made. The Lease goes last, and stays for as long as anything else does.
func (r *run) release(ctx context.Context) (string, error) {
	defer r.stopRenewing()
	if r.record.Server != r.platform.Server() {
		r.leave("whatever the run " + r.name + " made")
		return "", problem.Config("ServerChanged", "the run %s used vCenter %s, but the Secret now names %s; point it back",
			r.name, r.record.Server, r.platform.Server())
	}
	var gone []string
	var errs []error
	attempt := func(thing made) {
		if err := r.remove(ctx, thing); err != nil {
			errs = append(errs, err)
			r.leave(thing.what())
		} else {
			gone = append(gone, thing.what())
		}
	}
	if r.record.VMID != "" || r.record.Creating != nil {
		attempt(made{func() string { return "the VM " + r.name }, r.destroyVM})
	}
	// A VM that stays needs its Agent and its ISO.
	vmStays := len(errs) > 0
	for _, thing := range r.besideVM() {
		if vmStays {
			r.leave(thing.what())
		} else {
			attempt(thing)
		}
	}
	lease := made{func() string { return fmt.Sprintf("the Lease %s/%s", r.pool.Namespace, r.name) }, r.deleteLease}
	if len(errs) > 0 {
		r.leave(lease.what())
		return "", errors.Join(append(errs, r.abandonLease(ctx))...)
	}
	attempt(lease)
	return "gone: " + strings.Join(gone, ", "), errors.Join(errs...)
}

// besideVM lists what goes once the VM has.
func (r *run) besideVM() []made {
	var things []made
	if r.record.Booted {
		things = append(things, made{r.describeAgent, r.removeAgent})
	}
	if r.record.ISODatastore != "" {
		things = append(things, made{func() string { return "the ISO directory " + r.isoDirectory() }, r.removeISO})
	}
	return things
}

func (r *run) remove(ctx context.Context, thing made) error {
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	return r.persist(ctx, thing.remove)
}

// leave notes something that stays.
func (r *run) leave(what string) {
	r.result.Left = append(r.result.Left, Leftover{What: what, Command: r.CleanupCommand})
}

func (r *run) describeAgent() string {
	if r.record.Agent == "" {
		return "any Agent of the VM"
	}
	return "the Agent " + r.agentKey()
}
