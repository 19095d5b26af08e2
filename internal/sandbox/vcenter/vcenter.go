// Package vcenter is govmomi's simulator with the vCenter behaviour that it lacks, and the means to judge its client.
package vcenter

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	_ "github.com/vmware/govmomi/pbm/simulator" // Serves storage policies.
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/simulator/esx"
	"github.com/vmware/govmomi/vapi/rest"
	_ "github.com/vmware/govmomi/vapi/simulator" // Serves tags.
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

// The inventory of a new VCenter. Each cluster has three hosts, and every host reaches every datastore and network.
const (
	Datacenter       = "DC0"
	ClusterA         = "DC0_C0"
	ClusterB         = "DC0_C1"
	ResourcePoolA    = ClusterA + "/Resources"
	ResourcePoolB    = ClusterB + "/Resources"
	ISODatastore     = "LocalDS_0"
	Datastore        = "LocalDS_1"
	DatastoreCluster = "DC0_POD0"
	PodMemberA       = "LocalDS_2"
	PodMemberB       = "LocalDS_3"
	Network          = "VM Network"
	PortGroupA       = "DC0_DVPG0"
	PortGroupB       = "DC0_DVPG1"
	StoragePolicy    = "vSAN Default Storage Policy"
	// VSANDatastore exists only after EnableVSAN.
	VSANDatastore = "vsanDatastore"
)

// adminUser is the sandbox's own account. Whoever else logs in is the product.
const adminUser = "sandbox-admin"

// Guests is the world inside and around the VMs.
type Guests interface {
	// PoweredOn reports a boot. isoFile is the local file in the VM's drive, or empty.
	PoweredOn(vm VM, isoFile string)
	// PoweredOff reports that the guest stopped.
	PoweredOff(vm VM)
	// UsedBy describes what uses the VM at this instant; empty means nothing.
	UsedBy(ctx context.Context, vm VM) (string, error)
}

// VCenter is one simulated vCenter. The product reaches it at Server, where calls are counted and faults apply.
type VCenter struct {
	// Server is the host and port for the product.
	Server string
	// Certificate is what the product must trust.
	Certificate *wire.Certificate
	// Admin and Finder act behind the product's back: their calls are not counted, delayed or cut off.
	Admin  *govmomi.Client
	Finder *find.Finder

	guests     Guests
	model      *simulator.Model
	registry   *simulator.Registry
	datacenter *object.Datacenter
	adminLogin *url.Userinfo
	watches    *watches
	back       *simulator.Server
	front      *wire.Server
	calls      wire.Counter
	afterWrite wire.Hook
	closed     chan struct{}
	closeOnce  sync.Once
	working    sync.RWMutex // Held for reading by each task, so that Close can wait for them.
	// inventory is held for writing while the simulator makes a change, and for reading while it answers a read.
	inventory sync.RWMutex
	// hiddenConfigs has the configuration of each VM that shows none.
	hiddenConfigs sync.Map
	// turns has a *sync.RWMutex for each object that was reserved or has had a task.
	turns     sync.Map
	adminREST *rest.Client
	// unversionedAllowed lets a request through that names no API version.
	unversionedAllowed atomic.Bool
	pci                pciCards

	mu                 sync.Mutex
	username, password string
	failedLogins       int
	soapLogins         map[string]bool
	restLogins         map[string]bool
	delays             Delays
	capacity           map[types.ManagedObjectReference]CapacityFault
	creating           map[vmName]bool
	mounted            map[types.ManagedObjectReference]string // The ISO of each running VM.
	questions          map[moRef]question
	permissions        map[moRef]permission
	isoStores          []string // The datastores on which the product has the privileges for ISOs.
	legacyFaults       bool
	tagService         TagService
	denied             []string
	refusals           map[string]types.BaseMethodFault
	guestsFrom         map[string]types.HardwareVersion
	taskCount          int
	active, peak       int
	log                []Operation
}

// Start starts a vCenter with no VMs.
func Start(ctx context.Context, guests Guests) (_ *VCenter, err error) {
	v := &VCenter{
		guests:     guests,
		model:      simulator.VPX(),
		adminLogin: url.UserPassword(adminUser, rand.Text()),
		watches:    newWatches(),
		closed:     make(chan struct{}),
		username:   "poolforge@vsphere.local",
		password:   "pw-" + rand.Text(),
		soapLogins: map[string]bool{},
		restLogins: map[string]bool{},
		capacity:   map[types.ManagedObjectReference]CapacityFault{},
		creating:   map[vmName]bool{},
		mounted:    map[types.ManagedObjectReference]string{},
		questions:  map[moRef]question{},
		refusals:   map[string]types.BaseMethodFault{},
		guestsFrom: map[string]types.HardwareVersion{},
	}
	defer func() {
		if err != nil {
			v.Close()
		}
	}()
	if err := v.startSimulator(); err != nil {
		return nil, fmt.Errorf("start the vCenter simulator: %w", err)
	}
	v.Admin, err = govmomi.NewClient(ctx, v.back.URL, false)
	if err != nil {
		return nil, err
	}
	if err := v.arrangeStorage(ctx); err != nil {
		return nil, fmt.Errorf("arrange datastores: %w", err)
	}
	v.markUplinks()
	v.AllowISOsOn(ISODatastore)
	v.adminREST = rest.NewClient(v.Admin.Client)
	if err := v.adminREST.Login(ctx, v.adminLogin); err != nil {
		return nil, err
	}
	v.Certificate, err = wire.NewCertificate("vcenter")
	if err != nil {
		return nil, err
	}
	v.front, err = wire.Serve(front{v}, v.Certificate)
	if err != nil {
		return nil, err
	}
	v.Server = v.front.Addr
	return v, nil
}

// building serialises construction, in which the simulator touches package-level templates.
var building sync.Mutex

// The simulator copies its hosts from this template, which is smaller than any worker.
func init() {
	esx.HostSystem.Summary.Hardware.NumCpuThreads = HostThreads
	esx.HostSystem.Summary.Hardware.MemorySize = HostMemoryMiB << 20
}

func (v *VCenter) startSimulator() error {
	building.Lock()
	defer building.Unlock()
	m := v.model
	m.Host = 0
	m.Machine = 0
	m.Cluster = 2
	m.Datastore = 4
	m.Pod = 1
	m.Portgroup = 2
	if err := m.Create(); err != nil {
		return err
	}
	v.registry = m.Service.Context.Map
	v.registry.Handler = v.intercept
	v.registry.AddHandler(v.watches)
	v.registry.SessionManager().ValidLogin = v.validLogin
	m.Service.Listen = &url.URL{Host: "127.0.0.1:0", User: v.adminLogin}
	m.Service.RegisterEndpoints = true
	v.back = m.Service.NewServer()
	return nil
}

func (v *VCenter) arrangeStorage(ctx context.Context) (err error) {
	v.Finder = find.NewFinder(v.Admin.Client)
	v.datacenter, err = v.Finder.Datacenter(ctx, Datacenter)
	if err != nil {
		return err
	}
	v.Finder.SetDatacenter(v.datacenter)
	var members []types.ManagedObjectReference
	for _, entity := range v.registry.All("Datastore") {
		ds := entity.(*simulator.Datastore)
		ds.Summary.Capacity, ds.Summary.FreeSpace = roomForThousands, roomForThousands
		ds.Info.GetDatastoreInfo().FreeSpace = roomForThousands
		if ds.Name == PodMemberA || ds.Name == PodMemberB {
			members = append(members, ds.Self)
		}
	}
	pod, err := v.Finder.DatastoreCluster(ctx, DatastoreCluster)
	if err != nil {
		return err
	}
	if err := wait(ctx)(pod.MoveInto(ctx, members)); err != nil {
		return err
	}
	return v.SetStorageDRS(ctx, true)
}

// Close stops the vCenter and removes its datastores.
func (v *VCenter) Close() {
	v.closeOnce.Do(func() {
		close(v.closed)
		if v.front != nil {
			v.front.Close()
		}
		v.working.Lock()
		defer v.working.Unlock()
		if v.back != nil {
			v.back.CloseClientConnections()
			v.back.Close()
		}
		if v.model.Service != nil {
			v.model.Remove()
		}
	})
}

// Model returns the simulator itself, for fault rules and inventory that no helper covers.
func (v *VCenter) Model() *simulator.Model { return v.model }

// TagManager acts on tags as the sandbox's own account.
func (v *VCenter) TagManager() *tags.Manager { return tags.NewManager(v.adminREST) }

// AdminREST logs the sandbox's own account in to the REST endpoint.
func (v *VCenter) AdminREST(ctx context.Context) (*rest.Client, error) {
	client := rest.NewClient(v.Admin.Client)
	return client, client.Login(ctx, v.adminLogin)
}

// AdminURL is the address and login of the sandbox's own account, as govc takes them.
func (v *VCenter) AdminURL() string { return v.back.URL.String() }

// Thumbprint returns the certificate's SHA-256 thumbprint.
func (v *VCenter) Thumbprint() string { return soap.ThumbprintSHA256(v.Certificate.Pair.Leaf) }

// SetAway makes the vCenter unreachable for the product, or reachable again. Tasks go on meanwhile.
func (v *VCenter) SetAway(away bool) { v.front.SetAway(away) }

// AllowUnversionedRequests says whether to accept requests that name no API version, as the first release sends them.
// A new VCenter refuses them.
func (v *VCenter) AllowUnversionedRequests(allow bool) { v.unversionedAllowed.Store(allow) }

// AfterWrite installs a hook for the product's successful writes; nil removes it.
// A write that starts a task is reported when the task ends, or after half a second if it is still running.
func (v *VCenter) AfterWrite(hook wire.WriteHook) { v.afterWrite.Set(hook) }

// Calls counts the product's calls under names such as "soap CreateVM_Task", "rest POST /com/vmware/cis/session"
// and "datastore PUT".
func (v *VCenter) Calls() wire.Counts { return v.calls.Snapshot() }

// Delays is how long the product's tasks run before they take effect.
type Delays struct {
	Create, PowerOn, PowerOff, Destroy time.Duration
	// CreateAnswer is how long vCenter sits on a create call before it starts the task and answers.
	CreateAnswer time.Duration
}

// SetDelays applies to later tasks of this vCenter alone.
func (v *VCenter) SetDelays(delays Delays) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.delays = delays
}

// CapacityFault says when a resource pool answers InsufficientResourcesFault.
type CapacityFault int

// The moments at which capacity can run out.
const (
	HasCapacity CapacityFault = iota
	FullAtCreate
	FullAtPowerOn
)

// SetCapacityFault applies to a resource pool, such as ResourcePoolA, and the pools below it.
func (v *VCenter) SetCapacityFault(ctx context.Context, resourcePool string, fault CapacityFault) error {
	pool, err := v.Finder.ResourcePool(ctx, resourcePool)
	if err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.capacity[pool.Reference()] = fault
	return nil
}

// SetStorageDRS turns Storage DRS on or off for DatastoreCluster.
func (v *VCenter) SetStorageDRS(ctx context.Context, enabled bool) error {
	pod, err := v.Finder.DatastoreCluster(ctx, DatastoreCluster)
	if err != nil {
		return err
	}
	spec := types.StorageDrsConfigSpec{PodConfigSpec: &types.StorageDrsPodConfigSpec{Enabled: &enabled}}
	return wait(ctx)(object.NewStorageResourceManager(v.Admin.Client).ConfigureStorageDrsForPod(ctx, pod, spec, true))
}

// wait adapts a call that starts a task into one that returns its outcome.
func wait(ctx context.Context) func(*object.Task, error) error {
	return func(task *object.Task, err error) error {
		if err != nil {
			return err
		}
		return task.Wait(ctx)
	}
}
