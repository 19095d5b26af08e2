package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	if r.record.Server != r.vcenter.Server() {
		r.leave("whatever the run " + r.name + " made")
		return "", problem.Config("ServerChanged", "the run %s used vCenter %s, but the Secret now names %s; point it back",
			r.name, r.record.Server, r.vcenter.Server())
	}
	var gone []string
	var errs []error
	attempt := func(thing made) {
		if err := r.remove(ctx, thing); err != nil {
			errs = append(errs, err)
			r.leave(thing.what())
		} else if what := thing.what(); what != "" {
			gone = append(gone, what)
		}
	}
	if r.record.VMID != "" || r.record.Creating != nil {
		attempt(made{func() string { return "the VM " + r.name }, r.destroyVM})
	}
	// A VM that stays needs its Agent, its ISO and its folder.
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
	if len(r.record.Folders.Names) > 0 {
		things = append(things, made{r.describeFolders, r.removeFolders})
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
	if what != "" {
		r.result.Left = append(r.result.Left, Leftover{What: what, Command: r.CleanupCommand})
	}
}

func (r *run) describeAgent() string {
	if r.record.Agent == "" {
		return "any Agent of the VM"
	}
	return "the Agent " + r.agentKey()
}

// describeFolders is empty once the folders have been handed over to the pool.
func (r *run) describeFolders() string {
	if len(r.record.Folders.Names) == 0 {
		return ""
	}
	return "the VM folder " + strings.Join(r.record.Folders.Names, "/")
}

// removeFolders deletes the VM folders that the run created. The pool would create them too, so one that
// is in use, or that the account may not delete, stays with only a warning.
func (r *run) removeFolders(ctx context.Context) error {
	inv, err := r.vcenter.Inventory(ctx, 0)
	if err != nil {
		return err
	}
	folders := inv.Folders(r.record.Folders)
	for _, folder := range slices.Backward(folders) {
		gone, err := r.vcenter.RemoveEmptyFolder(ctx, folder.ID)
		switch {
		case gone:
			continue
		case problem.Is(err, "NoPermission"):
			r.warn("the new VM folder %s stays, because the account lacks Folder.Delete. The pool will use it; "+
				"or remove it, while it holds no VM, with: govc object.destroy Folder:%s", folders[0].Path, folders[0].ID)
		case err == nil:
			r.warn("the new VM folder %s stays, because something else is in it now", folder.Path)
		default:
			return err
		}
		r.record.Folders.Names = nil
		return nil
	}
	return nil
}
