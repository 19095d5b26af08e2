package vm

import (
	"context"
	"slices"
	"time"

	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/step"
)

const (
	// OldListing is the age up to which a listing will do when nothing suggests that it is out of date.
	OldListing = 5 * time.Minute
	// FreshListing is the age of a listing that is read anew, yet shared by a burst of steps.
	FreshListing = 2 * time.Second
	// inTransit is how long a call that was sent at the last moment may take to reach the platform.
	inTransit = 2 * time.Second
)

// locate finds the member's VM wherever it is and whatever it is called. It returns nil only if the server that the
// VM was made on says that there is none.
func (j *job) locate(ctx context.Context) (*platform.VM, error) {
	record := &j.member.Status.Record
	sameServer := record.Server == "" || record.Server == j.platform.Server()
	if record.ID != "" && sameServer {
		vm, err := j.platform.Get(ctx, record.ID)
		if err != nil {
			return nil, err
		}
		// At the recorded ID, the marker also vouches for a VM whose UUID someone has changed.
		if vm != nil && (Owns(j.member, &vm.Summary) || vm.Marker.UID == string(j.member.UID)) {
			return vm, nil
		}
	}
	vm, err := j.search(ctx)
	if err != nil || vm != nil {
		return vm, err
	}
	if !sameServer && j.Stage(j.member) != plan.Pending {
		kind := j.Pool.Kind
		return nil, problem.Config("ServerChanged", "the VM was made on %s %s, but the Secret now names %s; point it back, or "+
			"remove the VM by hand and then this %s's finalizer", kind.Platform, record.Server, j.platform.Server(), kind.Member)
	}
	return nil, nil
}

// search looks for the member's VM without its ID.
func (j *job) search(ctx context.Context) (*platform.VM, error) {
	found, err := j.platform.Find(ctx, expectedUUID(j.member))
	if err == nil && len(found) == 0 && j.member.Status.VM.BIOSUUID == "" {
		found, err = j.findByMarker(ctx)
	}
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(vm *platform.VM) bool { return !Owns(j.member, &vm.Summary) })
	if len(found) == 0 {
		return nil, nil
	}
	if len(found) > 1 {
		found = slices.DeleteFunc(found, func(vm *platform.VM) bool { return vm.Name != j.member.VMName() })
	}
	if len(found) != 1 {
		return nil, problem.Config("AmbiguousVM", "several VMs have the UUID %s; remove the copies or give them new UUIDs", expectedUUID(j.member))
	}
	return found[0], nil
}

func (j *job) findByMarker(ctx context.Context) ([]*platform.VM, error) {
	maxAge := OldListing
	if j.Stage(j.member) == plan.Unknown {
		maxAge = FreshListing
	}
	listing, err := j.platform.List(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	var found []*platform.VM
	for _, listed := range listing.VMs {
		if !markerNames(j.member, listed) {
			continue
		}
		vm, err := j.platform.Get(ctx, listed.ID)
		if err != nil {
			return nil, err
		}
		if vm != nil {
			found = append(found, vm)
		}
	}
	return found, nil
}

// locateAfterCreates is locate, but it first lets a create call of unknown outcome run its course.
func (j *job) locateAfterCreates(ctx context.Context) (*platform.VM, error) {
	intendedAt := j.member.Status.Record.CreatingSince
	if intendedAt == nil {
		return j.locate(ctx)
	}
	receipt := step.LatestHeartbeat(ctx).Receipt
	if receipt != "" {
		if err := j.platform.Await(ctx, platform.Attempt{Receipt: receipt}); err != nil {
			return nil, err
		}
	}
	vm, err := j.locate(ctx)
	if err != nil || vm != nil {
		return vm, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(time.Until(intendedAt.Add(sendWindow + inTransit))):
	}
	return j.locateAfterScope(ctx)
}

// locateAfterScope is locate, after every create call has ended that is running where the member's was sent.
func (j *job) locateAfterScope(ctx context.Context) (*platform.VM, error) {
	if err := j.platform.Await(ctx, platform.Attempt{Scope: j.member.Status.Record.Folder}); err != nil {
		return nil, err
	}
	return j.locate(ctx)
}
