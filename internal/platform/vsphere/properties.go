package vsphere

import (
	"context"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

func retrieveAll(ctx context.Context, client soap.RoundTripper, collector moRef, spec types.PropertyFilterSpec) ([]types.ObjectContent, error) {
	return mo.RetrievePropertiesEx(ctx, client, types.RetrievePropertiesEx{This: collector, SpecSet: []types.PropertyFilterSpec{spec}})
}

// retrieveAmidChange is retrieve for a traversal. A VM that is destroyed during the read fails all of it, so it is repeated.
func (s *Session) retrieveAmidChange(ctx context.Context, spec types.PropertyFilterSpec) (objects []types.ObjectContent, err error) {
	for range 5 {
		objects, err = s.retrieve(ctx, spec)
		gone, ok := faultOf(err).(*types.ManagedObjectNotFound)
		if !ok || gone.Obj.Type != "VirtualMachine" {
			break
		}
	}
	return objects, err
}

// read returns properties of objects of one type, in one call. T is the type's mo struct.
func read[T any](ctx context.Context, s *Session, refs []moRef, paths ...string) ([]T, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	spec := types.PropertyFilterSpec{PropSet: []types.PropertySpec{{Type: refs[0].Type, PathSet: paths}}}
	for _, ref := range refs {
		spec.ObjectSet = append(spec.ObjectSet, types.ObjectSpec{Obj: ref})
	}
	objects, err := s.retrieve(ctx, spec)
	if err != nil {
		return nil, err
	}
	var out []T
	err = mo.LoadObjectContent(objects, &out)
	return out, err
}

// readOne is read for a single object.
func readOne[T any](ctx context.Context, s *Session, ref moRef, paths ...string) (*T, error) {
	out, err := read[T](ctx, s, []moRef{ref}, paths...)
	if err != nil {
		return nil, err
	}
	if len(out) == 0 {
		return nil, soap.WrapVimFault(&types.ManagedObjectNotFound{Obj: ref})
	}
	return &out[0], nil
}

// objectsListedBy selects the objects that one property of an object lists, and not that object itself.
func objectsListedBy(owner moRef, property string) types.ObjectSpec {
	traversal := &types.TraversalSpec{Type: owner.Type, Path: property}
	return types.ObjectSpec{Obj: owner, Skip: new(true), SelectSet: []types.BaseSelectionSpec{traversal}}
}
