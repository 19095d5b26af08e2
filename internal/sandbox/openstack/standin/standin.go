// Package standin answers as Keystone, Nova, Cinder, Neutron and Glance do, for one project and in one process.
// Its refusals and their words are those of the release Zed. The tests in test/openstack run on both, which keeps it so.
package standin

import (
	"cmp"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

// What every stand-in has.
const (
	Region      = "RegionOne"
	ProjectID   = "5f0c1d2e3a4b45c697d8e9f0a1b2c3d4"
	ProjectName = "edge"
	// The user is in another domain than the project, whose domain is the default one.
	User, UserDomain, Password       = "ops", "staff", "0123 secret"
	ApplicationID, ApplicationSecret = "0a1b2c3d4e5f46a7b8c9d0e1f2a3b4c5", "application-secret"

	ZoneA, ZoneB, VolumeZone = "az1", "az2", "nova"
	// Flavor fits on a host, and Oversized on none.
	Flavor, Oversized = "worker", "oversized"

	Network, NetworkID = "workers", "7b1f6a52-0000-4000-8000-000000000001"
	SubnetID           = "7b1f6a52-0000-4000-8000-000000000002"
	SecurityGroupID    = "7b1f6a52-0000-4000-8000-000000000003"
	DefaultGroupID     = "7b1f6a52-0000-4000-8000-000000000004"
	// VolumeType is a plain one, and Multiattach one that needs Nova's version 2.60.
	VolumeType, Multiattach = "fast", "shared"
)

// Settings are the ways in which clouds differ.
type Settings struct {
	// Step is how long a volume or a server takes to change its state, and Build how long a new server does.
	Step, Build time.Duration
	// PageSize is the most that one page of a list has.
	PageSize int
	// Quota has the limits by "servers", "volumes", "ports", "groups" and "members". There is none where it has no entry.
	// One for "cores" is only reported.
	Quota map[string]int
	// Hosts is the number in each zone. FullZones have no room on any.
	Hosts     int
	FullZones []string
	// DownZones take no server. DeadHosts has every host take orders and carry out none, so that only a deletion works.
	DownZones []string
	DeadHosts bool

	// NewestCompute is the minor number of Nova's last version.
	NewestCompute int
	// OtherRegions are in the catalog beside Region, with the same services.
	OtherRegions []string
	// VolumeServices are the types under which the catalog lists Cinder.
	VolumeServices []string
	// Extensions are Neutron's.
	Extensions []string
	Networks   []NetworkSettings

	// IgnoreVolumeFilters has Cinder list all volumes, whatever it is asked for.
	IgnoreVolumeFilters bool
	// SoftDelete keeps deleted servers until they are forced.
	SoftDelete bool
	// StrictZones keeps a server from volumes of a zone with another name.
	StrictZones bool
	// FailVolumes has new volumes end in the state error.
	FailVolumes bool
	// RefuseISO takes iso from the formats of Glance, and NeverActivate leaves every upload saving.
	RefuseISO, NeverActivate bool
}

// NetworkSettings describe a network that the project sees.
type NetworkSettings struct {
	ID, Name string
	// Shared says that it is another project's, on which policy lets nobody else set port security or an address.
	Shared bool
	// Unfiltered says that its ports have no port security unless they ask for it.
	Unfiltered bool
	// External says that it is another project's network for routers, which every project sees.
	External bool
	NoSubnet bool
}

// Cloud is the stand-in.
type Cloud struct {
	// AuthURL has a path and no version.
	AuthURL string

	listener *wire.Server
	routes   *http.ServeMux

	mu          sync.Mutex
	settings    Settings
	tokens      map[string]bool
	servers     []*server
	groups      []*serverGroup
	volumes     []*volume
	attachments []*attachment
	ports       []*port
	images      []*image
	// pending are the changes that the cloud is working on. Each request first makes those that are due.
	pending []change
}

type change struct {
	at    time.Time
	apply func()
}

// Start starts a stand-in on a loopback port, with plain HTTP.
func Start() (*Cloud, error) {
	c := &Cloud{routes: http.NewServeMux(), tokens: map[string]bool{}, settings: Settings{
		Step: 30 * time.Millisecond,
		// Small pages make every test follow links.
		PageSize:       3,
		Quota:          map[string]int{},
		Hosts:          3,
		NewestCompute:  93,
		VolumeServices: []string{"volumev3"},
		Extensions:     []string{"port-security", "security-group", "standard-attr-tag"},
		Networks:       []NetworkSettings{{ID: NetworkID, Name: Network}},
	}}
	c.routeIdentity()
	c.routeCompute()
	c.routeVolumes()
	c.routeNetwork()
	c.routeImages()
	c.routeQuotas()
	var err error
	c.listener, err = wire.Serve(c.routes, nil)
	if err != nil {
		return nil, err
	}
	c.AuthURL = c.origin() + "/identity"
	return c, nil
}

func (c *Cloud) origin() string { return "http://" + c.listener.Addr }

// Close stops the stand-in.
func (c *Cloud) Close() { c.listener.Close() }

// Tune changes the settings.
func (c *Cloud) Tune(edit func(*Settings)) { c.locked(func() { edit(&c.settings) }) }

// ExpireTokens ends every login.
func (c *Cloud) ExpireTokens() { c.locked(func() { clear(c.tokens) }) }

// SetServerStatus does what only a failure or an administrator can.
func (c *Cloud) SetServerStatus(id, status string) { c.locked(func() { c.server(id).Status = status }) }

// SetVolumeStatus is SetServerStatus for a volume.
func (c *Cloud) SetVolumeStatus(id, status string) { c.locked(func() { c.volume(id).Status = status }) }

// SetSnapshot gives a volume a snapshot, or deletes it.
func (c *Cloud) SetSnapshot(id string, exists bool) {
	c.locked(func() { c.volume(id).hasSnapshot = exists })
}

func (c *Cloud) locked(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		i := slices.IndexFunc(c.pending, func(next change) bool { return time.Now().After(next.at) })
		if i < 0 {
			break
		}
		due := c.pending[i]
		c.pending = slices.Delete(c.pending, i, i+1)
		due.apply()
	}
	work()
}

// later makes a change after a pause, or with none after a Step.
func (c *Cloud) later(pause time.Duration, apply func()) {
	c.pending = append(c.pending, change{at: time.Now().Add(cmp.Or(pause, c.settings.Step)), apply: apply})
}

func (c *Cloud) overQuota(resource string, used int) bool {
	limit, limited := c.settings.Quota[resource]
	return limited && used >= limit
}

func find[T any](items []*T, matches func(*T) bool) *T {
	i := slices.IndexFunc(items, matches)
	if i < 0 {
		return nil
	}
	return items[i]
}

func where[T any](items []*T, matches func(*T) bool) []*T {
	return slices.DeleteFunc(slices.Clone(items), func(item *T) bool { return !matches(item) })
}

func without[T any](items []*T, gone *T) []*T {
	return slices.DeleteFunc(items, func(item *T) bool { return item == gone })
}
