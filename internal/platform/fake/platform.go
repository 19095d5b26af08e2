package fake

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/digest"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// poolView implements platform.Platform for one pool.
type poolView struct {
	cloud *Cloud
	pool  *hub.Pool
	login int
}

func (poolView) Connect(context.Context) error { return nil }

func (p poolView) Server() string { return p.cloud.Address }

func (p poolView) Check(ctx context.Context) (platform.Site, error) {
	err := p.cloud.read(ctx, Call{Method: "Check"}, func() error { return p.cloud.Broken })
	site := p.stores()
	site.Networks = p.networks()
	return site, err
}

func (p poolView) CheckTemplate(ctx context.Context, _ platform.Trade) error {
	return p.cloud.read(ctx, Call{Method: "CheckTemplate"}, func() error { return cmp.Or(p.cloud.Broken, p.cloud.Unfit) })
}

// networks finds every network that a vSphere pool's spec names.
func (p poolView) networks() []v1alpha1.DomainNetworks {
	resource, ok := p.pool.Object.(*v1alpha1.VsphereAgentPool)
	if !ok {
		return nil
	}
	var all []v1alpha1.DomainNetworks
	for _, domain := range hub.FailureDomains(&resource.Spec) {
		names := []string{cmp.Or(domain.Network, resource.Spec.VSphere.Network, "default")}
		for _, extra := range resource.Spec.Template.AdditionalNetworks {
			names = append(names, extra.Network)
		}
		ofDomain := v1alpha1.DomainNetworks{Domain: domain.Name}
		for _, name := range names {
			ofDomain.Networks = append(ofDomain.Networks, v1alpha1.Network{Name: name, ID: "network-" + digest.Short(name)})
		}
		all = append(all, ofDomain)
	}
	return all
}

func (p poolView) List(ctx context.Context, maxAge time.Duration) (listing *platform.Listing, err error) {
	c := p.cloud
	err = c.read(ctx, Call{Method: "List"}, func() error {
		// An old listing is handed out for as long as it may be, so that tests meet stale ones.
		if c.listing == nil || time.Since(c.listing.TakenAt) >= maxAge {
			c.listing = platform.NewListing(time.Now())
			for _, vm := range c.vms {
				c.listing.Add(vm.summary())
			}
		}
		listing = c.listing
		return nil
	})
	return listing, err
}

func (p poolView) Get(ctx context.Context, id string) (*platform.VM, error) {
	found, err := p.readVMs(ctx, "Get", func(vm *VM) bool { return vm.ID == id })
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

func (p poolView) Find(ctx context.Context, by platform.UUIDKind, uuid string) ([]*platform.VM, error) {
	return p.readVMs(ctx, "Find", func(vm *VM) bool {
		if by == platform.ByInstanceUUID {
			return vm.InstanceUUID == uuid
		}
		return vm.BIOSUUID == uuid
	})
}

func (p poolView) FindMade(ctx context.Context, biosUUID, _ string) ([]*platform.VM, error) {
	return p.Find(ctx, platform.ByBIOSUUID, biosUUID)
}

// Sweep has nothing to do, because the fake's VMs have no parts.
func (poolView) Sweep(context.Context, platform.Remains) (string, error) { return "", nil }

func (p poolView) readVMs(ctx context.Context, method string, matches func(*VM) bool) (found []*platform.VM, err error) {
	err = p.cloud.read(ctx, Call{Method: method}, func() error {
		for _, vm := range p.cloud.vms {
			if !matches(vm) {
				continue
			}
			if vm.Trouble == platform.ReasonInaccessible {
				found = nil
				return vm.trouble()
			}
			found = append(found, p.cloud.present(vm))
		}
		return nil
	})
	return found, err
}

func (p poolView) Create(ctx context.Context, wanted platform.NewVM, journal platform.Journal) (*platform.VM, error) {
	c := p.cloud
	scope := p.pool.Key().String()
	sendBy, err := journal.Intend(ctx, scope, "storage")
	if err != nil {
		return nil, err
	}
	if time.Now().After(sendBy) {
		return nil, problem.Transient("PlatformError", "the time to send the create call has passed")
	}
	c.mu.Lock()
	vm := c.build(wanted)
	c.mu.Unlock()
	err = c.change(ctx, Call{Method: "Create", VM: vm}, func() error {
		if err := c.checkCreate(wanted); err != nil {
			return err
		}
		c.creating = append(c.creating, creation{vm: vm, scope: scope, endsAt: time.Now().Add(c.CreateTakes)})
		return nil
	})
	if err != nil {
		return nil, err
	}
	journal.Accepted(ctx, vm.ID)
	if err := p.Await(ctx, platform.Attempt{Receipt: vm.ID}); err != nil {
		return nil, err
	}
	created, err := p.Get(ctx, vm.ID)
	if err != nil {
		return nil, err
	}
	if created == nil {
		return nil, problem.Transient("PlatformError", "the VM vanished right after its creation")
	}
	created.Place = "the storage"
	return created, nil
}

func (c *Cloud) checkCreate(wanted platform.NewVM) error {
	taken := slices.ContainsFunc(c.vms, func(vm *VM) bool { return vm.Name == wanted.Name }) ||
		slices.ContainsFunc(c.creating, func(running creation) bool { return running.vm.Name == wanted.Name })
	switch {
	case c.Full[wanted.Domain]:
		return platform.Classify(problem.Transient(platform.ReasonNoCapacity, "the failure domain is full"), platform.ErrRefused)
	case taken:
		return platform.Classify(problem.Config(platform.ReasonNameTaken, "the name %s is taken", wanted.Name), platform.ErrRefused)
	}
	return nil
}

func (c *Cloud) build(wanted platform.NewVM) *VM {
	vm := &VM{
		ID:           c.newID("vm"),
		Name:         wanted.Name,
		BIOSUUID:     wanted.BIOSUUID,
		InstanceUUID: wanted.InstanceUUID,
		Domain:       wanted.Domain,
		Marker:       wanted.Marker,
		MACs:         wanted.MACs,
		Image:        fileOf(wanted.Image),
		CPUs:         CPUs,
		MemoryMiB:    MemoryMiB,
	}
	for slot := range wanted.Marker.Disks {
		vm.Disks = append(vm.Disks, c.newDisk(slot))
	}
	return vm
}

func (p poolView) Await(ctx context.Context, attempt platform.Attempt) error {
	var longest time.Duration
	err := p.cloud.read(ctx, Call{Method: "Await"}, func() error {
		for _, running := range p.cloud.creating {
			if running.vm.ID == attempt.Receipt || (attempt.Receipt == "" && running.scope == attempt.Scope) {
				longest = max(longest, time.Until(running.endsAt))
			}
		}
		return nil
	})
	if err != nil || longest == 0 {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(longest):
		return nil
	}
}
