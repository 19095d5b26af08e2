package vsphere

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/problem"
)

// CheckPrivileges joins one problem for each object on which the account lacks something that the pool needs.
func (in *Inspection) CheckPrivileges(ctx context.Context) error {
	objects, needs := in.neededPrivileges()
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

// neededPrivileges returns the objects on which the pool needs privileges, in a steady order, and the IDs for each.
func (in *Inspection) neededPrivileges() (objects []*node, needs map[moRef][]string) {
	needs = map[moRef][]string{}
	for _, p := range in.placements {
		used := filter(Privileges(), func(privilege Privilege) bool { return privilege.Feature.usedBy(p) })
		for _, privilege := range used {
			for _, n := range in.objects(privilege.On, p) {
				if needs[n.ref] == nil {
					objects = append(objects, n)
				}
				if !slices.Contains(needs[n.ref], privilege.ID) {
					needs[n.ref] = append(needs[n.ref], privilege.ID)
				}
			}
		}
	}
	return objects, needs
}

// objects returns those of a scope's objects that were found.
func (in *Inspection) objects(scope Scope, p *Placement) []*node {
	byScope := map[Scope][]*node{
		OnFolder:       {p.folder.existing},
		OnResourcePool: {p.pool},
		OnCluster:      {p.compute},
		OnDatastore:    p.datastores,
		OnISODatastore: {p.isoStore},
		OnDatacenter:   {in.datacenter},
		OnNetwork:      p.networks,
		OnRoot:         {in.root},
	}
	if len(p.folder.missing) > 0 {
		byScope[OnNewFolder] = byScope[OnFolder]
	}
	return filter(byScope[scope], func(n *node) bool { return n != nil })
}

// UnconfirmedOnTags returns the privileges that the pool needs on its tags and that no global permission seems
// to give. vCenter cannot be asked about a tag itself, so they may still be granted there.
func (in *Inspection) UnconfirmedOnTags(ctx context.Context) ([]string, error) {
	var ids []string
	for _, privilege := range Privileges() {
		if privilege.On == OnTags && privilege.Feature.usedBy(in.shared) {
			ids = append(ids, privilege.ID)
		}
	}
	// A global permission shows on any object on which the account has no role of its own.
	for _, n := range append([]*node{in.root}, in.datacenter.children...) {
		if len(ids) == 0 || n == nil {
			continue
		}
		stillLacking, err := in.lacking(ctx, n, ids)
		if err != nil {
			return nil, err
		}
		ids = stillLacking
	}
	return ids, nil
}

// lacking returns those of the privileges that the account does not have on an object.
func (in *Inspection) lacking(ctx context.Context, n *node, ids []string) ([]string, error) {
	held, err := in.granted(ctx, n.String(), []moRef{n.ref}, ids)
	if err != nil {
		return nil, err
	}
	return filter(ids, func(id string) bool { return !held[grant{on: n.ref, id: id}] }), nil
}

// granted returns which of the privileges the account has on which of the objects. what names those for an error.
func (in *Inspection) granted(ctx context.Context, what string, objects []moRef, ids []string) (grants, error) {
	if err := in.readSessionKey(ctx); err != nil {
		return nil, err
	}
	s := in.session
	answer, err := methods.HasPrivilegeOnEntities(ctx, s.vim, &types.HasPrivilegeOnEntities{
		This:      *s.vim.ServiceContent.AuthorizationManager,
		Entity:    objects,
		SessionId: in.sessionKey,
		PrivId:    ids,
	})
	if err != nil {
		return nil, s.explain("asking for the privileges on "+what, err)
	}
	held := grants{}
	for _, entity := range answer.Returnval {
		for _, privilege := range entity.PrivAvailability {
			if privilege.IsGranted {
				held[grant{on: entity.Entity, id: privilege.PrivId}] = true
			}
		}
	}
	return held, nil
}

// readSessionKey reads, once, the key by which vCenter is asked about this login's privileges.
func (in *Inspection) readSessionKey(ctx context.Context) error {
	if in.sessionKey != "" {
		return nil
	}
	s := in.session
	manager, err := readOne[mo.SessionManager](ctx, s, *s.vim.ServiceContent.SessionManager, "currentSession")
	if err != nil {
		return s.explain("reading the session", err)
	}
	if manager.CurrentSession == nil {
		return problem.Transient("VCenterError", "vCenter %s ended the session; try again", s.creds.Server)
	}
	in.sessionKey = manager.CurrentSession.Key
	return nil
}
