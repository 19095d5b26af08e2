package vsphere

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// retrieve reads properties, and logs in again if need be.
func (s *Session) retrieve(ctx context.Context, spec types.PropertyFilterSpec) (objects []types.ObjectContent, err error) {
	err = s.soapLogin.with(ctx, func() error {
		request := types.RetrievePropertiesEx{This: s.vim.ServiceContent.PropertyCollector, SpecSet: []types.PropertyFilterSpec{spec}}
		objects, err = mo.RetrievePropertiesEx(ctx, counted{s.soap}, request)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(objects, showsExpiredLogin) {
			return errUnauthorized
		}
		return nil
	})
	return objects, err
}

// showsExpiredLogin looks for the fault inside a successful answer, which is where vCenter reports it for a read.
func showsExpiredLogin(content types.ObjectContent) bool {
	return slices.ContainsFunc(content.MissingSet, missingForExpiredLogin)
}

func missingForExpiredLogin(missing types.MissingProperty) bool {
	_, expired := missing.Fault.Fault.(*types.NotAuthenticated)
	return expired
}

// traversalAttempts repeats a read of many objects at once. An object that is destroyed during such a read fails all of it.
var traversalAttempts = wait.Backoff{Steps: 5}

// retrieveVMs is retrieve for many VMs, some of which may be destroyed meanwhile.
func (s *Session) retrieveVMs(ctx context.Context, spec types.PropertyFilterSpec) (objects []types.ObjectContent, err error) {
	vmVanished := func(err error) bool { return missingObject(err).Type == "VirtualMachine" }
	err = retry.OnError(traversalAttempts, vmVanished, func() error {
		objects, err = s.retrieve(ctx, spec)
		return err
	})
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
