package vsphere

import (
	"context"
	"crypto/tls"
	"errors"
	"net/url"
	"reflect"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/problem"
)

// Reasons that callers act on.
const (
	ReasonLoginRefused = "LoginRefused"
	ReasonNameTaken    = "NameTaken"
	ReasonNoCapacity   = "InsufficientCapacity"
	ReasonUnreachable  = "VCenterUnreachable"
)

// LoginRefused is the problem of a wrong user name or password.
func LoginRefused(creds Credentials) error {
	return problem.Config(ReasonLoginRefused, "vCenter %s refused the login; correct username and password in the Secret of "+
		"spec.vsphere.credentialsSecretRef. So as not to lock the account, the same values are tried once in 5 minutes", creds.Server)
}

// explain sorts an error from vCenter by its remedy.
func (s *Session) explain(doing string, err error) error {
	if _, explained := errors.AsType[*problem.Problem](err); err == nil || explained || errors.Is(err, context.Canceled) {
		return err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, errThumbprint) {
		return problem.Config("CertificateUntrusted", "vCenter %s is not trusted: %w; put its CA in the Secret's ca.crt, "+
			"or its fingerprint in thumbprint", s.creds.Server, rootCause(err))
	}
	if _, network := errors.AsType[*url.Error](err); network {
		return problem.Passing(ReasonUnreachable, "cannot reach vCenter %s: %w; check the Secret's server and the network",
			s.creds.Server, rootCause(err))
	}
	switch f := faultOf(err).(type) {
	case nil:
		return problem.Passing("VCenterError", "%s: %w", doing, err)
	case types.BaseNoPermission:
		denied := f.GetNoPermission()
		return problem.Config("NoPermission", "%s: %w; grant the account %s on %v", doing, err, denied.PrivilegeId, denied.Object)
	case *types.DuplicateName:
		return problem.Config(ReasonNameTaken, "%s: %w", doing, err)
	case *types.NoDiskSpace, *types.InsufficientStorageSpace, types.BaseInsufficientResourcesFault, types.BaseNoCompatibleHost:
		return problem.Passing(ReasonNoCapacity, "%s: %w (%s); free some capacity or place the pool elsewhere", doing, err, faultName(f))
	case *types.InvalidName, types.BaseInvalidVmConfig, types.BaseInvalidDatastore, types.BaseInvalidArgument:
		return problem.Config("ConfigurationRefused", "%s: %w (%s); check spec.template and spec.vsphere", doing, err, faultName(f))
	default:
		return problem.Passing("VCenterError", "%s: %w (%s)", doing, err, faultName(f))
	}
}

// Answered reports whether err is vCenter's own refusal, so that the request is known to have had no effect.
func Answered(err error) bool {
	_, lost := errors.AsType[*lostTask](err)
	return !lost && faultOf(err) != nil
}

// carrier is a SOAP fault or a task's error.
type carrier interface {
	error
	Fault() types.BaseMethodFault
}

// faultOf returns the vSphere fault inside err, if any. govmomi's own helpers panic on a chain that ends in nil.
func faultOf(err error) types.BaseMethodFault {
	if c, ok := errors.AsType[carrier](err); ok {
		return c.Fault()
	}
	return nil
}

func is[T types.BaseMethodFault](err error) bool {
	_, ok := faultOf(err).(T)
	return ok
}

func faultName(f types.BaseMethodFault) string { return reflect.TypeOf(f).Elem().Name() }

func isGone(err error) bool { return is[*types.ManagedObjectNotFound](err) }

func alreadyIn(err error, state types.VirtualMachinePowerState) bool {
	invalid, ok := faultOf(err).(*types.InvalidPowerState)
	return ok && invalid.ExistingState == state
}

// rootCause drops the request and the changing port numbers, which would make each retry a new message.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
