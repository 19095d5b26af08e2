package vsphere

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/problem"
)

// Unverified reports whether the session accepts any certificate.
func (s *Session) Unverified() bool { return s.creds.insecure && s.creds.thumbprint == "" }

// Inspection is as much of a pool's site as exists, so that one wrong name does not hide other findings.
type Inspection struct {
	session    *Session
	spec       *v1alpha1.VsphereAgentPoolSpec
	root       *node
	datacenter *node
	placements []*Placement
	sessionKey string
}

func (in *Inspection) objects(scope Scope, p *Placement) []*node {
	all := map[Scope][]*node{
		OnFolder: {p.folder.existing}, OnResourcePool: {p.pool}, OnCluster: {p.compute}, OnDatastore: p.datastores,
		OnISODatastore: {p.isoStore}, OnDatacenter: {in.datacenter}, OnNetwork: p.networkNodes, OnRoot: {in.root},
	}
	if len(p.folder.missing) > 0 {
		all[OnNewFolder] = all[OnFolder]
	}
	return filter(all[scope], func(n *node) bool { return n != nil })
}

// CheckPrivileges joins one problem for each object on which the account lacks something that the pool needs.
func (in *Inspection) CheckPrivileges(ctx context.Context) error {
	var objects []*node
	needs := map[moRef][]string{}
	for _, p := range in.placements {
		for _, privilege := range Privileges() {
			for _, n := range in.objects(privilege.On, p) {
				if !privilege.Feature.usedBy(p) || slices.Contains(needs[n.ref], privilege.ID) {
					continue
				}
				if needs[n.ref] == nil {
					objects = append(objects, n)
				}
				needs[n.ref] = append(needs[n.ref], privilege.ID)
			}
		}
	}
	var errs []error
	for _, n := range objects {
		missing, err := in.lacking(ctx, n, needs[n.ref])
		if len(missing) > 0 {
			err = problem.Config(reasonNoPermission, "on %v the account lacks %s; add that to its role there", n, strings.Join(missing, ", "))
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// UnconfirmedOnTags returns the privileges that the pool needs on its tags and that no global permission seems
// to give. vCenter cannot be asked about a tag itself, so they may still be granted there.
func (in *Inspection) UnconfirmedOnTags(ctx context.Context) ([]string, error) {
	var ids []string
	for _, privilege := range Privileges() {
		if privilege.On == OnTags && privilege.Feature.usedBy(in.placements[0]) {
			ids = append(ids, privilege.ID)
		}
	}
	// A global permission shows on any object on which the account has no role of its own.
	for _, n := range append([]*node{in.root}, in.datacenter.children...) {
		if len(ids) == 0 || n == nil {
			continue
		}
		var err error
		if ids, err = in.lacking(ctx, n, ids); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// lacking returns those of the privileges that the account does not have on an object.
func (in *Inspection) lacking(ctx context.Context, n *node, ids []string) ([]string, error) {
	s := in.session
	if in.sessionKey == "" {
		manager, err := readOne[mo.SessionManager](ctx, s, *s.vim.ServiceContent.SessionManager, "currentSession")
		if err != nil {
			return nil, s.explain("reading the session", err)
		}
		if manager.CurrentSession == nil {
			return nil, problem.Transient("VCenterError", "vCenter %s ended the session; try again", s.creds.Server)
		}
		in.sessionKey = manager.CurrentSession.Key
	}
	answer, err := methods.HasPrivilegeOnEntities(ctx, s.vim, &types.HasPrivilegeOnEntities{
		This: *s.vim.ServiceContent.AuthorizationManager, Entity: []moRef{n.ref}, SessionId: in.sessionKey, PrivId: ids,
	})
	if err != nil {
		return nil, s.explain("asking for the privileges on "+n.String(), err)
	}
	missing := slices.Clone(ids)
	for _, entity := range answer.Returnval {
		for _, held := range entity.PrivAvailability {
			missing = slices.DeleteFunc(missing, func(id string) bool { return held.IsGranted && id == held.PrivId })
		}
	}
	return missing, nil
}

// Room is the free space for VMs in one failure domain.
type Room struct {
	// Storage names the datastore or the datastore cluster.
	Storage   string
	FreeBytes int64
	// Starts says that one more VM can start. FullVMs is how many fit once their thin disks have filled.
	Starts  bool
	FullVMs int64
}

// Rooms has an entry for each storage of the pool that is usable.
func (in *Inspection) Rooms() []Room {
	full := int64(in.spec.Template.MemoryMiB) * mib
	for _, size := range diskSizes(&in.spec.Template) {
		full += size
	}
	var rooms []Room
	for _, p := range in.placements {
		if len(p.datastores) == 0 {
			continue
		}
		room := Room{Storage: p.storage.String()}
		for _, ds := range p.datastores {
			room.FreeBytes += ds.datastore.FreeSpace
			room.FullVMs += ds.datastore.FreeSpace / max(1, full)
			room.Starts = room.Starts || ds.datastore.FreeSpace >= p.spaceNeeded()
		}
		if !slices.Contains(rooms, room) {
			rooms = append(rooms, room)
		}
	}
	return rooms
}

// ISOFreeBytes is the free space of the ISO datastore, if that exists.
func (in *Inspection) ISOFreeBytes() (int64, bool) {
	store := in.placements[0].isoStore
	if store == nil {
		return 0, false
	}
	return store.datastore.FreeSpace, true
}
