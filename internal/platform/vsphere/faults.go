package vsphere

import (
	"context"
	"crypto/tls"
	"errors"
	"net/url"
	"reflect"
	"strings"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// Reasons that callers act on.
const (
	ReasonLoginRefused = "LoginRefused"
	ReasonUnreachable  = "VCenterUnreachable"

	reasonNoPermission = "NoPermission"
	reasonRefused      = "ConfigurationRefused"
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
		unreachable := problem.Transient(ReasonUnreachable, "cannot reach vCenter %s: %w; check the Secret's server and the network",
			s.creds.Server, rootCause(err))
		return platform.Classify(unreachable, platform.ErrUnreachable)
	}
	switch f := faultOf(err).(type) {
	case nil:
		return problem.Transient("VCenterError", "%s: %w", doing, err)
	case *types.NotAuthenticated: // It is a kind of NoPermission, but no privilege mends it.
		return problem.Transient("VCenterError", "%s: vCenter ended the session: %w", doing, err)
	case types.BaseNoPermission:
		return problem.Config(reasonNoPermission, "%s: %w; grant the account %s", doing, err, s.missingPrivileges(f.GetNoPermission()))
	case *types.DuplicateName:
		return problem.Config(platform.ReasonNameTaken, "%s: %w", doing, err)
	case *types.NoDiskSpace, *types.InsufficientStorageSpace, types.BaseInsufficientResourcesFault, types.BaseNoCompatibleHost,
		*types.NoActiveHostInCluster, *types.RuleViolation:
		return problem.Transient(platform.ReasonNoCapacity, "%s: %w (%s); free some capacity or place the pool elsewhere", doing, err, faultName(f))
	case *types.InvalidName, types.BaseInvalidVmConfig, types.BaseInvalidDatastore, types.BaseInvalidArgument:
		return problem.Config(reasonRefused, "%s: %w (%s); check spec.template and spec.vsphere", doing, err, faultName(f))
	default:
		return problem.Transient("VCenterError", "%s: %w (%s)", doing, err, faultName(f))
	}
}

// missingPrivileges reads both forms of the fault: vSphere 8 has a list, and earlier versions one privilege.
func (s *Session) missingPrivileges(denied *types.NoPermission) string {
	var missing []string
	for _, entry := range denied.MissingPrivileges {
		missing = append(missing, strings.Join(entry.PrivilegeIds, ", ")+" on "+s.nameOf(entry.Entity))
	}
	switch {
	case len(missing) > 0:
		return strings.Join(missing, " and ")
	case denied.PrivilegeId == "":
		return "what `poolforge check` finds missing"
	case denied.Object == nil:
		return denied.PrivilegeId
	}
	return denied.PrivilegeId + " on " + s.nameOf(*denied.Object)
}

// nameOf gives an object's path if the last inventory has it, and otherwise its ID.
func (s *Session) nameOf(ref moRef) string {
	if inv := s.latest.Load(); inv != nil && inv.nodes[ref] != nil {
		return inv.nodes[ref].String()
	}
	return ref.String()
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

// missingObject returns the object that vCenter did not find, if that is what err says.
func missingObject(err error) (moRef, bool) {
	fault, ok := faultOf(err).(*types.ManagedObjectNotFound)
	if !ok {
		return moRef{}, false
	}
	return fault.Obj, true
}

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
