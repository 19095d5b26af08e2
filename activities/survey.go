package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

// survey is one look at a pool's part of vSphere.
type survey struct {
	*Activities
	*observe.World
	ref     PoolRef
	vcenter *vsphere.Session
	inv     *vsphere.Inventory
	byID    map[string]*vsphere.VM
	crew    []observe.Member
}

// SurveyVSphere checks the login and every name in the spec, notices VMs that were changed behind the
// pool's back, and does the upkeep that belongs to no VM's workflow. When all is well it costs one call.
func (a *Activities) SurveyVSphere(ctx context.Context, ref PoolRef) (Outcome, error) {
	world, err := a.world(ctx, a.Hub.Live, ref)
	if errors.Is(err, poolGone) {
		return Outcome{Stopped, err.Error()}, nil
	} else if err != nil {
		return Outcome{}, err
	}
	s := &survey{Activities: a, World: world, ref: ref}
	if err := s.readCrew(ctx); err != nil {
		return Outcome{}, err
	}
	generation, found := s.Pool.Generation, s.connect(ctx)
	var strays plan.Finding
	if s.inv != nil {
		// VMs are found by identity, so they are looked after even while the placement is wrong.
		if err := each(len(s.crew), func(i int) error { return s.examine(ctx, s.crew[i]) }); err != nil {
			return Outcome{}, err
		}
		if strays, err = s.strays(ctx); err != nil {
			return Outcome{}, err
		}
		found = errors.Join(found, s.keepRules(ctx))
	}
	if ctx.Err() != nil {
		return Outcome{}, ctx.Err()
	}
	_, err = a.Status.Pool(ctx, s.Pool, func(pool *poolResource) error {
		c := status.OfPool(pool).At(generation)
		c.Result(v1alpha1.ConditionVsphereReady, found, "Ready", "vCenter accepts the login and has all that the spec names")
		if s.inv != nil {
			c.While(v1alpha1.ConditionStrayVMs, strays)
			c.While(v1alpha1.ConditionHostsShared, s.sharedHosts())
		}
		return nil
	})
	if found != nil {
		return Outcome{Waiting, problem.Of(found).Message}, client.IgnoreNotFound(err)
	}
	return Outcome{Done, fmt.Sprintf("looked at %d VMs", len(s.crew))}, client.IgnoreNotFound(err)
}

func (s *survey) readCrew(ctx context.Context) error {
	members, err := s.members(ctx, s.ref)
	for _, va := range members {
		member := observe.Member{Resource: va}
		if s.Pool.Spec.ISO.EjectAfterInstall && err == nil {
			member.Usage, err = s.Hub.CachedUsage(ctx, s.Host(va))
		}
		s.crew = append(s.crew, member)
	}
	return err
}

func (s *survey) connect(ctx context.Context) (err error) {
	if s.vcenter, err = s.session(ctx, s.Pool); err != nil {
		return err
	}
	// Pools on one vCenter share an inventory, unless this one has a reason to expect a change.
	age := s.SurveyInterval / 2
	if !status.OfPool(s.Pool).Holds(v1alpha1.ConditionVsphereReady) || rulesChanged(s.Pool, s.crew) ||
		status.OfPool(s.Pool).Failure(v1alpha1.ConditionVMsHealthy).Reason != "" {
		age = min(age, freshInventory)
	}
	if s.inv, err = s.vcenter.Inventory(ctx, age); err != nil {
		return err
	}
	s.byID = make(map[string]*vsphere.VM, len(s.inv.VMs))
	for _, vm := range s.inv.VMs {
		s.byID[vm.ID] = vm
	}
	_, err = s.vcenter.Resolve(ctx, s.inv, &s.Pool.Spec)
	return err
}

// examine compares one VsphereAgent with its VM. Only the API server's errors are returned: vCenter's go on the resource.
func (s *survey) examine(ctx context.Context, member observe.Member) error {
	va := member.Resource
	stage, conditions := observe.Stage(s.Pool, va), status.OfVM(va)
	if stage == plan.Pending || stage == plan.Creating || conditions.Get(v1alpha1.ConditionReleasing).Status != "" {
		return nil
	}
	mayWrite := !s.limits(s.World).Frozen()
	eject := mayWrite && ejectDue(s.Pool, member)
	if !eject && s.asRecorded(va, mayWrite) {
		return nil
	}
	j := &job{Activities: s.Activities, World: s.World, vcenter: s.vcenter, ref: VMRef{s.ref, va.Name, string(va.UID)}}
	err := j.load(ctx)
	if err == nil {
		err = j.inspect(ctx, mayWrite, eject)
	}
	if errors.Is(err, vmGone) {
		return nil
	}
	return err
}

// asRecorded reports whether the inventory shows nothing that the VsphereAgent does not say already.
func (s *survey) asRecorded(va *vmResource, mayMark bool) bool {
	record, trouble := &va.Status.Record, status.OfVM(va).Failure(v1alpha1.ConditionVMRunning).Reason
	vm := s.byID[record.ID]
	switch {
	case record.PoweredOnAt == nil || record.Server != s.vcenter.Server():
		return false
	case record.PoweredOnAt.Add(time.Second).After(s.inv.TakenAt):
		return true // the inventory is older than the VM
	case vm == nil:
		return trouble == plan.ReasonVMMissing && !slices.ContainsFunc(s.inv.VMs, func(vm *vsphere.VM) bool { return vm.UUID == expectedUUID(va) })
	case !owns(va, vm) || (mayMark && !marked(va, vm)):
		return false
	}
	if seen := vm.Trouble(); seen != nil {
		return problem.Is(seen, trouble)
	}
	return trouble == ""
}

func marked(va *vmResource, vm *vsphere.VM) bool { return vm.Marker == markerFor(va, vm.Marker.Disks) }

// inspect asks vCenter about one VM directly: the inventory alone never declares a VM gone.
func (j *job) inspect(ctx context.Context, mayWrite, eject bool) error {
	stage := observe.Stage(j.Pool, j.va)
	vm, trouble := j.locate(ctx)
	if ctx.Err() != nil || problem.Is(trouble, vsphere.ReasonUnreachable) || (vm == nil && stage != plan.Started) {
		return ctx.Err()
	}
	switch {
	case trouble != nil:
	case vm == nil:
		trouble = problem.Config(plan.ReasonVMMissing, "the VM was deleted from vCenter")
	default:
		trouble = vm.Trouble()
	}
	if err := j.write(ctx, func(va *vmResource) error {
		if status.OfVM(va).Get(v1alpha1.ConditionReleasing).Status != "" {
			return vmGone
		}
		if vm != nil {
			j.recordVM(va, vm)
		}
		status.OfVM(va).Result(v1alpha1.ConditionVMRunning, trouble, "Running", "the VM is powered on")
		return nil
	}); err != nil || vm == nil || !mayWrite || !vm.Changeable() {
		return err
	}
	// Recorded first and marked second: the record is what makes the VM ours.
	if !marked(j.va, vm) {
		if err := j.vcenter.Mark(ctx, vm, markerFor(j.va, vm.Marker.Disks)); err != nil {
			return j.report(ctx, v1alpha1.ConditionVMRunning, err)
		}
	}
	if !eject || trouble != nil || j.va.Status.VM.Phase != v1alpha1.PhaseBound {
		return nil
	}
	return j.eject(ctx, vm)
}

// strays reports the VMs that name this pool in their notes but belong to no VsphereAgent.
func (s *survey) strays(ctx context.Context) (plan.Finding, error) {
	// Read after the inventory, so that any VM in it has its VsphereAgent here.
	members, err := s.members(ctx, s.ref)
	if err != nil {
		return plan.Finding{}, err
	}
	byName := map[string]*vmResource{}
	for _, va := range members {
		byName[va.Name] = va
	}
	var suspects []*vsphere.VM
	for _, vm := range s.inv.VMs {
		if va := byName[vm.Marker.Name]; vm.Marker.Pool == s.ref.String() && (va == nil || !owns(va, vm)) {
			suspects = append(suspects, vm)
		}
	}
	// A VM released since the inventory was read looks the same, so a suspicion takes a newer one.
	if len(suspects) > 0 && status.OfPool(s.Pool).Get(v1alpha1.ConditionStrayVMs).Status == "" {
		later, err := s.vcenter.Inventory(ctx, 0)
		suspects = slices.DeleteFunc(suspects, func(vm *vsphere.VM) bool {
			return err != nil || !slices.ContainsFunc(later.VMs, func(still *vsphere.VM) bool { return still.ID == vm.ID })
		})
	}
	if len(suspects) == 0 {
		return plan.Finding{}, nil
	}
	var names []string
	for _, vm := range suspects {
		names = append(names, vm.Name)
	}
	slices.Sort(names)
	return plan.Finding{Reason: "NoVsphereAgent", Message: "these VMs carry the pool's marker but have no VsphereAgent, and are left alone: " +
		problem.List(names) + "; create a VsphereAgent of the same name to adopt one, or delete the VM"}, nil
}
