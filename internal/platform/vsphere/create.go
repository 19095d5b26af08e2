package vsphere

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/metrics"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// NewVM is what tells one VM of a placement from another.
type NewVM struct {
	Name, UUID, InstanceUUID string
	Marker                   platform.Marker
	ISO                      File
	// MACs is as in platform.NewVM.
	MACs map[int]string
}

// CreateSpec is a VM that is ready to be created with one call.
type CreateSpec struct {
	// Datastore is the name of the one chosen.
	Datastore string

	placement *Placement
	// host is nil if DRS chooses.
	host   *node
	config *types.VirtualMachineConfigSpec
}

// BuildSpec builds a VM's configuration and chooses its datastore and, without DRS or for PCI devices, its host.
// It changes nothing in vCenter. The devices count as taken until Create has an answer or Abandon is called.
func (s *Session) BuildSpec(ctx context.Context, p *Placement, vm NewVM) (_ *CreateSpec, err error) {
	defer func() { s.forgetAfterFailure(p, err) }()
	if p.outage != nil {
		return nil, problem.Transient(platform.ReasonNoCapacity, "%w", p.outage)
	}
	isoPath, err := s.backingPath(ctx, vm.ISO)
	if err != nil {
		return nil, err
	}
	config, err := p.configSpec(vm, isoPath)
	if err != nil {
		return nil, err
	}
	chosen, err := s.chooseSpot(ctx, p, vm, config)
	if err != nil {
		return nil, err
	}
	config.Files = &types.VirtualMachineFileInfo{VmPathName: "[" + chosen.datastore.name + "]"}
	for _, disk := range newDisks(config) {
		backing := disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo)
		backing.Datastore = &chosen.datastore.ref
	}
	return &CreateSpec{Datastore: chosen.datastore.shortName(), placement: p, host: chosen.host, config: config}, nil
}

// chooseSpot picks the datastore and, in a cluster where DRS does not, the host.
func (s *Session) chooseSpot(ctx context.Context, p *Placement, vm NewVM, config *types.VirtualMachineConfigSpec) (spot, error) {
	automated, err := s.drsPlaces(ctx, p.compute.ref)
	if err != nil {
		return spot{}, err
	}
	needsHost := !automated && p.compute.ref.Type == clusterType
	if needsHost && len(p.hosts) == 0 {
		return spot{}, problem.Config(reasonNoUsableHost, "DRS does not place VMs in %v, and the account sees no host there; "+
			"grant it read-only access to the hosts", p.compute)
	}
	advice, err := s.adviseDatastores(ctx, p, config)
	if err != nil {
		return spot{}, err
	}
	key := vmKey{pool: vm.Marker.Pool, name: vm.Name}
	request := spotRequest{vm: key, advice: advice, needsHost: needsHost}
	if p.offers != nil {
		return s.chooseSpotWithDevices(ctx, p, vm.InstanceUUID, request)
	}
	return s.spreader.choose(p, request)
}

// Abandon frees the PCI devices of a VM whose create call will not be sent.
func (s *Session) Abandon(spec *CreateSpec) { s.claims.settle(spec.config.InstanceUuid) }

// forgetAfterFailure forgets what a failure to place or create a VM casts doubt on, and keeps the rest for the other VMs and pools.
func (s *Session) forgetAfterFailure(p *Placement, err error) {
	if p.closed || problem.Is(err, platform.ReasonNameTaken) || problem.Is(err, reasonNoPermission) {
		return
	}
	if Answered(err) || problem.Is(err, platform.ReasonNoCapacity) || problem.Is(err, reasonNoUsableHost) {
		s.invalidateInventory()
	}
	if isGone(err) {
		s.folders.Forget()
	}
	if problem.Is(err, reasonRefused) {
		s.automated.Drop(p.compute.ref)
		s.templates.Drop(p.template)
		if p.policy != nil {
			s.policies.Drop(p.policy.typed)
		}
	}
}

// Create sends the one create call, no later than sendBy, tells started of its task, and returns the VM's ID.
// Unless Answered(err), a failed call may still create the VM.
func (s *Session) Create(ctx context.Context, spec *CreateSpec, folderID string, sendBy time.Time, started func(taskID string)) (id string, err error) {
	defer func() {
		err = s.explain("creating the VM", metrics.VMOperations.Count("create", err))
		s.forgetAfterFailure(spec.placement, err)
		if err == nil || Answered(err) || errors.Is(err, errTooLate) {
			s.claims.settle(spec.config.InstanceUuid)
		}
		err = s.blameKeyProvider(ctx, spec.placement, err)
	}()
	createTask, err := s.sendCreate(ctx, spec, folderID, sendBy)
	if err != nil {
		return "", err
	}
	started(createTask.Value)
	result, err := s.tasks.wait(ctx, createTask, eager)
	if err != nil {
		return "", err
	}
	created, ok := result.(moRef)
	if !ok {
		return "", fmt.Errorf("task %s named no VM", createTask.Value)
	}
	return created.Value, nil
}

// sendCreate returns the task that vCenter has started. sendBy also holds for the repetition after an expired login.
func (s *Session) sendCreate(ctx context.Context, spec *CreateSpec, folderID string, sendBy time.Time) (moRef, error) {
	request := &types.CreateVM_Task{This: moRef{Type: "Folder", Value: folderID}, Config: *spec.config, Pool: spec.placement.pool.ref}
	if spec.host != nil {
		request.Host = &spec.host.ref
	}
	var started moRef
	send := func(ctx context.Context) error {
		answer, err := methods.CreateVM_Task(ctx, counted{s.soap}, request)
		if err != nil {
			return err
		}
		started = answer.Returnval
		return nil
	}
	err := s.soapLogin.with(ctx, func() error { return sendBefore(ctx, sendBy, send) })
	return started, err
}
