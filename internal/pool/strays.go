package pool

import (
	"context"
	"fmt"
	"slices"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/vm"
)

// findStrays reports the VMs whose marker names this pool, but which belong to no member.
func (s *survey) findStrays(ctx context.Context) (plan.Finding, error) {
	// The members are read after the listing, so that any VM in it has its record here.
	members, err := s.Hub.CachedMembers(ctx, s.Pool.Key())
	if err != nil {
		return plan.Finding{}, err
	}
	byName := map[string]*hub.Member{}
	for _, member := range members {
		byName[member.Name] = member
	}
	var suspects []*platform.Summary
	for _, listed := range s.listing.OfPool(s.Pool.Key().String()) {
		if !vm.OfThisHub(listed.Marker, s.Pool) {
			continue
		}
		member := byName[listed.Marker.Name]
		if member == nil || !vm.Owns(member, listed) {
			suspects = append(suspects, listed)
		}
	}
	if len(suspects) > 0 && !s.Pool.Status.Survey.StrayVMs {
		suspects = s.stillThere(ctx, suspects)
	}
	if len(suspects) == 0 {
		return plan.Finding{}, nil
	}
	var names []string
	for _, suspect := range suspects {
		names = append(names, suspect.Name)
	}
	slices.Sort(names)
	kind := s.Pool.Kind.Member
	return plan.Finding{Reason: "No" + kind, Message: fmt.Sprintf("these VMs carry the pool's marker but have no %s, and are left alone: %s; "+
		"create a %s of the same name to adopt one, or delete the VM", kind, problem.List(names), kind)}, nil
}

// stillThere keeps the suspects that a newer listing has too. A VM that was released since the first looks like a stray.
func (s *survey) stillThere(ctx context.Context, suspects []*platform.Summary) []*platform.Summary {
	later, err := s.platform.List(ctx, 0)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(suspects, func(suspect *platform.Summary) bool { return later.VMs[suspect.ID] == nil })
}
