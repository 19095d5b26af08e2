package vm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/addresses"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/quota"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/step"
)

const (
	// usualSendWindow is how long after it began to record its intent an attempt may still send the create call.
	// Anyone else who finds the intent but no VM waits that out before believing it.
	usualSendWindow = 12 * time.Second
	// longestSendWindow is what a slow API server can stretch that to.
	longestSendWindow = 10 * time.Minute
	// provisionTimeout is how long the platform may take over a creation or a start. The work then counts as stuck,
	// and the next attempt goes on waiting for it.
	provisionTimeout = 10 * time.Minute
)

// Create places and creates the VM, unless it exists, and starts it. Both are one step, because a second would
// double what a burst costs Temporal.
func (l Lifecycle) Create(ctx context.Context, ref Ref) (string, error) {
	return l.provision(ctx, ref, (*job).createAndStart)
}

func (j *job) createAndStart(ctx context.Context) (string, error) {
	var vm *platform.VM
	created, err := j.inTime(ctx, func(ctx context.Context) (note string, err error) {
		vm, note, err = j.create(ctx)
		return note, err
	})
	if err != nil {
		return "", err
	}
	// An adopted VM counts as started, and stays as it was found.
	if j.member.Status.Record.PoweredOnAt != nil {
		return created, nil
	}
	// A creation can be slow, and the pool may have been paused or the VM given up meanwhile.
	world, err := j.ReadWorld(ctx, j.Hub.Cache, j.ref.Pool)
	if err != nil {
		return "", err
	}
	j.World = world
	if err := j.checkWanted(j.member); err != nil {
		return "", err
	}
	started, err := j.inTime(ctx, func(ctx context.Context) (string, error) { return j.start(ctx, vm) })
	return created + "; " + started, err
}

// provision does work in the VM's turn at the platform, if the VM is still wanted and has not been started.
func (l Lifecycle) provision(ctx context.Context, ref Ref, do work) (string, error) {
	inTurn := func(j *job, ctx context.Context) (string, error) {
		if err := j.takeTurn(ctx, l.Hub.Cache, plan.Provision); err != nil {
			return "", err
		}
		defer j.endTurn()
		if err := j.checkWanted(j.member); err != nil {
			return "", err
		}
		if j.member.Status.Record.PoweredOnAt != nil {
			return "the VM was started already", nil
		}
		return do(j, ctx)
	}
	return l.run(ctx, ref, inTurn, failProvisioning)
}

// inTime ends work that hangs, so that it is reported and gives up its turn.
func (j *job) inTime(ctx context.Context, do func(context.Context) (string, error)) (string, error) {
	limited, cancel := context.WithTimeout(ctx, provisionTimeout+sendWindow(&j.member.Status.Record))
	defer cancel()
	note, err := do(limited)
	if !step.Failed(err) || !ranOut(ctx, limited) {
		return note, err
	}
	name := j.Pool.Kind.Platform
	if j.member.Status.Record.ID == "" {
		return "", problem.Transient(plan.ReasonCreateSlow, "%s has not created the VM in %v; if its task there does not advance, cancel that",
			name, provisionTimeout)
	}
	return "", problem.Config("StartStuck", "%s has not started the VM in %v; see the VM's tasks and its host there", name, provisionTimeout)
}

func (j *job) create(ctx context.Context) (*platform.VM, string, error) {
	vm, err := j.locateAfterCreates(ctx)
	if err != nil {
		return nil, "", err
	}
	note := "found the VM that an earlier attempt created"
	if vm == nil {
		if err := quota.Confirm(ctx, j.Hub, j.Pool, j.member); err != nil {
			return nil, "", err
		}
	}
	if vm == nil || j.awaitsFinish(vm) {
		vm, note, err = j.createNew(ctx)
		if err != nil {
			return nil, "", err
		}
	}
	return vm, note, j.write(ctx, func(member *hub.Member) error {
		// A repeat must not forget for how long the VM has failed to start.
		isNew := member.Status.Record.ID == ""
		if err := j.recordVM(member, vm); err != nil {
			return err
		}
		if isNew && member.Status.Record.PoweredOnAt == nil {
			markCreated(member, vm.Place, note)
		}
		return nil
	})
}

// awaitsFinish reports whether a VM that was found is one for Create to finish. On a platform that takes several calls,
// even one that runs may have been left with a part too many.
func (j *job) awaitsFinish(vm *platform.VM) bool {
	cutOff := j.member.Status.Record.CreatingSince != nil
	// Create would not find one that was made for the record before it was restored, and would make another.
	madeForRecord := vm.Origin == platform.Original && vm.Owner == string(j.member.UID)
	return madeForRecord && (vm.Unfinished || cutOff)
}

func (j *job) createNew(ctx context.Context) (*platform.VM, string, error) {
	image, err := j.bootImage(ctx, j.AskedDomain(j.member))
	if err != nil {
		return nil, "", err
	}
	wanted := platform.NewVM{
		Name:         j.member.VMName(),
		BIOSUUID:     derivedUUID(string(j.member.UID)),
		InstanceUUID: string(j.member.UID),
		Address:      j.member.Address,
		Domain:       j.AskedDomain(j.member),
		Marker:       j.markerFor(j.member, platform.Marker{Disks: j.Pool.Spec.Disks}),
		Image:        image,
	}
	slot, err := j.takeSlot(ctx, wanted.Domain)
	if err != nil {
		return nil, "", err
	}
	if slot != nil {
		wanted.MACs = slot.MACs()
		wanted.Marker.Addresses = slot.Marker()
	}
	journal := &createJournal{job: j, domain: wanted.Domain, imageStore: image.Store, slot: slot}
	vm, err := j.platform.Create(ctx, wanted, journal)
	switch {
	case err == nil:
		return vm, fmt.Sprintf("created the VM %s on %s", wanted.Name, journal.storage), nil
	case errors.Is(err, platform.ErrRefused):
		vm, err = j.afterRefusal(ctx, err)
		return vm, "found the VM under its name", err
	case !journal.intended:
		return nil, "", j.orAnotherDomain(err)
	}
	return nil, "", err
}

// createJournal keeps the trail of one create call on the VM's record and in the step's heartbeat.
type createJournal struct {
	*job
	domain     string
	imageStore string
	slot       *addresses.Slot

	intended bool
	storage  string
}

// Intend records the intent. If that alone takes most of the time to send, it records it again with more time.
func (c *createJournal) Intend(ctx context.Context, scope, storage string) (time.Time, error) {
	c.storage = storage
	window := usualSendWindow
	for {
		began := time.Now()
		if err := c.recordIntent(ctx, scope, window); err != nil {
			return time.Time{}, err
		}
		c.intended = true
		took := time.Since(began)
		if took < window/2 || window == longestSendWindow {
			return began.Add(window), nil
		}
		window = min(4*took, longestSendWindow).Truncate(time.Second)
	}
}

// recordIntent is the fence between creating and releasing. Either this write or the one that gives the VM up comes
// first, and the other sees it.
func (c *createJournal) recordIntent(ctx context.Context, scope string, window time.Duration) error {
	looked := c.member.Status.Record
	namedSlot := c.member.Annotations[v1alpha1.AnnotationSlot]
	since := status.Now()
	return c.write(ctx, func(member *hub.Member) error {
		if err := c.checkWanted(member); err != nil {
			return err
		}
		if !equality.Semantic.DeepEqual(member.Status.Record, looked) {
			return problem.Transient(reasonCreateUnsettled, "another attempt is creating the VM")
		}
		if member.Annotations[v1alpha1.AnnotationSlot] != namedSlot {
			return problem.Transient(plan.ReasonNoAddress, "the VM has been given another static address")
		}
		member.Status.VM.Name = member.VMName()
		member.Status.VM.BIOSUUID = derivedUUID(string(member.UID))
		member.Status.Record = v1alpha1.VMRecord{
			Server:            c.platform.Server(),
			CreatingSince:     since,
			SendWindowSeconds: int32(window.Seconds()),
			Folder:            scope,
			AgentNamespace:    c.AgentNamespace,
			FailureDomain:     c.domain,
			TemplateHash:      c.Pool.TemplateHash(c.domain),
			ISOURLHash:        c.Pool.Status.ISO.URLHash,
			ISORecipe:         c.Pool.Status.ISO.Recipe,
			ISOPath:           c.Pool.Status.ISO.Path,
			ISODatastore:      c.imageStore,
			KeepSystemDisk:    c.Pool.KeepsSystemDiskOf(member),
			InstallationDisk:  c.Pool.Spec.InstallationDisk,
		}
		recordSlot(&member.Status.Record, c.slot)
		status.OfVM(member).UnderWay(v1alpha1.ConditionProvisioned, "Creating", "creating the VM on "+c.storage)
		return nil
	})
}

func (c *createJournal) Accepted(ctx context.Context, receipt string) {
	step.SetHeartbeat(ctx, step.Heartbeat{Receipt: receipt})
}

const reasonCreateUnsettled = "CreateUnsettled"

// afterRefusal withdraws the intent of a create call that is known to have made nothing. If the name was taken by
// this very VM, it returns that instead.
func (j *job) afterRefusal(ctx context.Context, refusal error) (*platform.VM, error) {
	if problem.Is(refusal, platform.ReasonNameTaken) {
		vm, err := j.locateAfterScope(ctx)
		if err != nil || vm != nil {
			return vm, err
		}
		refusal = step.Final(problem.Config(platform.ReasonNameTaken, "the name %q is taken by a VM that is not this %s's, and is left alone; "+
			"use another name, or put the pool's VMs elsewhere", j.member.VMName(), j.Pool.Kind.Member))
	}
	intent := j.member.Status.Record.CreatingSince
	err := j.write(ctx, func(member *hub.Member) error {
		record := &member.Status.Record
		if record.ID == "" && intent.Equal(record.CreatingSince) {
			*record = v1alpha1.VMRecord{}
			member.Status.VM.BIOSUUID = ""
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return nil, j.orAnotherDomain(refusal)
}

// orAnotherDomain hands a lack of capacity to the planner, if that has another failure domain to try.
// A hand-made record is never replaced, so it waits for room where it is.
func (j *job) orAnotherDomain(err error) error {
	replaceable := plan.TriesAnotherDomain(len(j.Pool.ActiveDomains())) && !j.facts(j.member).Manual
	if !replaceable || !problem.Is(err, platform.ReasonNoCapacity) {
		return err
	}
	return step.Final(problem.Transient(plan.ReasonDomainFull, "failure domain %s: %w", j.AskedDomain(j.member), err))
}
