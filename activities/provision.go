package activities

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/status"
)

const (
	reasonISOMissing = "ISOMissing"
	// isoProofAge lets a burst of VMs share one look at the ISO.
	isoProofAge = 5 * time.Second
)

// wanted is the fence between provisioning and release. It is checked inside the write that records the
// intent to create, so either that write or the one that gives the VM up comes first and is seen.
func (j *job) wanted(va *vmResource) error {
	if phase := va.Status.VM.Phase; va.DeletionTimestamp != nil || j.Pool.DeletionTimestamp != nil ||
		phase == v1alpha1.PhaseReleased || phase == v1alpha1.PhaseOrphaned {
		return halt("the VM is no longer wanted; ReleaseVM takes over")
	}
	if j.limits(j.World).Frozen() {
		return frozen
	}
	return nil
}

// provisionStep runs work in the VM's turn at vCenter, if the VM is still wanted and not started yet.
func (a *Activities) provisionStep(ctx context.Context, ref VMRef, work func(*job) (Outcome, error)) (Outcome, error) {
	return a.step(ctx, ref, v1alpha1.ConditionProvisioned, func(j *job) (Outcome, error) {
		leave, err := j.enter(ctx, a.Hub.Cache)
		if err != nil {
			return Outcome{}, err
		}
		defer leave()
		if err := j.wanted(j.va); err != nil {
			return Outcome{}, err
		}
		if j.va.Status.Record.PoweredOnAt != nil {
			return done("the VM was started already")
		}
		return work(j)
	})
}

// CreateVM places and creates the VM, unless it exists.
func (a *Activities) CreateVM(ctx context.Context, ref VMRef) (Outcome, error) {
	return a.provisionStep(ctx, ref, func(j *job) (Outcome, error) {
		vm, err := j.settle(ctx)
		note := "found the VM that an earlier attempt created"
		if err == nil && vm == nil {
			vm, note, err = j.create(ctx)
		}
		if err != nil {
			return Outcome{}, err
		}
		if j.va.Status.Record.Server != "" && !vm.PoweredOn {
			if err := j.vcenter.EnsureBootOrder(ctx, vm); err != nil {
				return Outcome{}, err
			}
		}
		return Outcome{Done, note}, j.write(ctx, func(va *vmResource) error {
			if j.recordVM(va, vm); va.Status.Record.PoweredOnAt == nil {
				status.OfVM(va).Unknown(v1alpha1.ConditionProvisioned, "PoweringOn", note)
			}
			return nil
		})
	})
}

func (j *job) create(ctx context.Context) (*vsphere.VM, string, error) {
	found, _, err := site(ctx, j.vcenter, j.Pool)
	if err != nil {
		return nil, "", err
	}
	image, err := j.bootImage(ctx, found.ISOStore)
	if err != nil {
		return nil, "", err
	}
	placement := found.Placement(j.va.Annotations[v1alpha1.AnnotationFailureDomain])
	name := status.VMName(j.va)
	createSpec, err := j.vcenter.BuildSpec(ctx, placement, vsphere.NewVM{
		Name: name, UUID: expectedUUID(j.va), InstanceUUID: string(j.va.UID), ISO: image,
		Marker: markerFor(j.va, 1+len(j.Pool.Spec.Template.AdditionalDisks)),
	})
	if err != nil {
		return nil, "", j.orAnotherDomain(err)
	}
	folder, err := j.vcenter.EnsureFolder(ctx, placement)
	if err != nil {
		return nil, "", err
	}
	since, err := j.recordIntent(ctx, placement.Domain, folder, createSpec.Datastore)
	if err != nil {
		return nil, "", err
	}
	id, err := j.vcenter.Create(ctx, createSpec, folder, since.Add(sendWindow), func(task string) {
		currentPulse(ctx).Store(&pulse{Task: task})
	})
	if err != nil {
		vm, err := j.afterRefusal(ctx, err)
		return vm, "found the VM under its name", err
	}
	vm, err := j.vcenter.Get(ctx, id)
	if err == nil && vm == nil {
		err = problem.Transient("VCenterError", "the VM vanished right after its creation")
	}
	return vm, fmt.Sprintf("created the VM %s on %s", name, createSpec.Datastore), err
}

func (j *job) bootImage(ctx context.Context, store vsphere.Datastore) (vsphere.File, error) {
	active := &j.Pool.Status.ISO
	image := vsphere.File{Datastore: store, Path: active.Path}
	if j.ISO(j.Pool).Usable() && active.Datastore == store.ID {
		if size, err := j.vcenter.Size(ctx, image, isoProofAge); err != nil || size == active.SizeBytes {
			return image, err
		}
	}
	return image, problem.Transient(reasonISOMissing, "waiting for the discovery ISO to be on the datastore; see the pool's ISOReady condition")
}

func (j *job) recordIntent(ctx context.Context, domain, folder, datastore string) (time.Time, error) {
	looked, since := j.va.Status.Record, status.Now()
	return since.Time, j.write(ctx, func(va *vmResource) error {
		if err := j.wanted(va); err != nil {
			return err
		}
		if !equality.Semantic.DeepEqual(va.Status.Record, looked) {
			return problem.Transient("CreateUnsettled", "another attempt is creating the VM")
		}
		va.Status.VM.Name, va.Status.VM.BIOSUUID = status.VMName(va), expectedUUID(va)
		va.Status.Record = v1alpha1.VMRecord{
			Server: j.vcenter.Server(), CreatingSince: since, Folder: folder, AgentNamespace: j.AgentNamespace,
			FailureDomain: domain, TemplateHash: plan.TemplateHash(&j.Pool.Spec, j.Domain(domain)),
			ISOURLHash: j.Pool.Status.ISO.URLHash, ISOPath: j.Pool.Status.ISO.Path,
		}
		// A failure stays in view while it is retried.
		if status.OfVM(va).Failure(v1alpha1.ConditionProvisioned).Reason == "" {
			status.OfVM(va).Unknown(v1alpha1.ConditionProvisioned, "Creating", "creating the VM on "+datastore)
		}
		return nil
	})
}

// afterRefusal withdraws the intent once the create call is known to have failed. A taken name may be
// taken by this very VM.
func (j *job) afterRefusal(ctx context.Context, failure error) (*vsphere.VM, error) {
	if !vsphere.Answered(failure) {
		return nil, failure
	}
	taken := problem.Is(failure, vsphere.ReasonNameTaken)
	if taken {
		if err := j.vcenter.AwaitFolder(ctx, j.va.Status.Record.Folder); err != nil {
			return nil, err
		}
		if vm, err := j.locate(ctx); vm != nil || err != nil {
			return vm, err
		}
		failure = final{problem.Config(plan.ReasonNameTaken, "the name %q is taken by a VM that is not this VsphereAgent's, and is left alone; "+
			"use another name or folder", status.VMName(j.va))}
	}
	intent := j.va.Status.Record.CreatingSince
	if err := j.write(ctx, func(va *vmResource) error {
		if record := &va.Status.Record; record.ID == "" && intent.Equal(record.CreatingSince) {
			va.Status.VM.BIOSUUID, va.Status.Record = "", v1alpha1.VMRecord{}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	return nil, j.orAnotherDomain(failure)
}

// orAnotherDomain gives up on a full failure domain if there is another. With only one, waiting is all there is.
func (j *job) orAnotherDomain(err error) error {
	if problem.Is(err, vsphere.ReasonNoCapacity) && len(j.Pool.Spec.VSphere.FailureDomains) > 1 {
		return final{problem.Transient(plan.ReasonDomainFull, "failure domain %s: %w",
			j.Domain(j.va.Annotations[v1alpha1.AnnotationFailureDomain]).Name, err)}
	}
	return err
}

// PowerOnVM tags the VM and starts it.
func (a *Activities) PowerOnVM(ctx context.Context, ref VMRef) (Outcome, error) {
	return a.provisionStep(ctx, ref, func(j *job) (Outcome, error) {
		// An ID means nothing on another vCenter, so even now the VM is checked to be ours.
		vm, err := j.locate(ctx)
		if err != nil {
			return Outcome{}, err
		}
		if vm == nil {
			return Outcome{}, halt("the VM is gone, and will be created again")
		}
		if err := j.vcenter.Tag(ctx, vm.ID, j.Pool.Spec.VSphere.VMTags); err != nil {
			return Outcome{}, err
		}
		if !vm.PoweredOn {
			if err := j.vcenter.PowerOn(ctx, vm.ID); err != nil {
				return Outcome{}, j.orAnotherDomain(err)
			}
		}
		note := "the VM " + vm.Name + " is powered on and boots the discovery ISO"
		if err := j.write(ctx, func(va *vmResource) error {
			va.Status.Record.PoweredOnAt = status.Now()
			status.OfVM(va).True(v1alpha1.ConditionProvisioned, "PoweredOn", note)
			return nil
		}); err != nil {
			return Outcome{}, err
		}
		metrics.TimeToPowerOn.Observe(time.Since(j.va.CreationTimestamp.Time).Seconds())
		return Outcome{Done, note}, nil
	})
}
