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

	reasonNoPermission     = "NoPermission"
	reasonUploadIncomplete = "UploadIncomplete"
	reasonRefused          = "ConfigurationRefused"
)

// LoginRefused is the problem of a wrong user name or password.
func LoginRefused(creds Credentials) error {
	return problem.Config(ReasonLoginRefused, "vCenter %s refused the login; correct username and password in the Secret of "+
		"spec.vsphere.credentialsSecretRef. So as not to lock the account, the same values are tried once in 5 minutes", creds.Server)
}

// explain sorts an error from vCenter by its remedy.
func (s *Session) explain(doing string, err error) error {
	switch {
	case err == nil, errors.Is(err, context.Canceled), wraps[*problem.Problem](err):
		return err
	case wraps[*tls.CertificateVerificationError](err), errors.Is(err, errThumbprint):
		return problem.Config("CertificateUntrusted", "vCenter %s is not trusted: %w; put its CA in the Secret's ca.crt, "+
			"or its fingerprint in thumbprint", s.creds.Server, rootCause(err))
	case wraps[*url.Error](err):
		unreachable := problem.Transient(ReasonUnreachable, "cannot reach vCenter %s: %w; check the Secret's server and the network",
			s.creds.Server, rootCause(err))
		return platform.Classify(unreachable, platform.ErrUnreachable)
	}
	return s.explainFault(doing, err)
}

// explainFault is explain for an error that is not one of the connection.
func (s *Session) explainFault(doing string, err error) error {
	switch fault := faultOf(err).(type) {
	case nil:
		return problem.Transient("VCenterError", "%s: %w", doing, err)
	case *types.NotAuthenticated:
		// This is a kind of NoPermission, but no privilege mends it.
		return problem.Transient("VCenterError", "%s: vCenter ended the session: %w", doing, err)
	case types.BaseNoPermission:
		return problem.Config(reasonNoPermission, "%s: %w; grant the account %s", doing, err, s.missingPrivileges(fault.GetNoPermission()))
	case *types.DuplicateName:
		return problem.Config(platform.ReasonNameTaken, "%s: %w", doing, err)
	case *types.NoDiskSpace, *types.InsufficientStorageSpace, types.BaseInsufficientResourcesFault, types.BaseNoCompatibleHost,
		*types.NoActiveHostInCluster, *types.RuleViolation:
		return problem.Transient(platform.ReasonNoCapacity, "%s: %w (%s); free some capacity or place the pool elsewhere", doing, err, faultName(fault))
	case *types.InvalidName, types.BaseInvalidVmConfig, types.BaseInvalidDatastore, types.BaseInvalidArgument:
		return problem.Config(reasonRefused, "%s: %w (%s); check spec.template and spec.vsphere", doing, err, faultName(fault))
	default:
		return problem.Transient("VCenterError", "%s: %w (%s)", doing, err, faultName(fault))
	}
}

// wraps reports whether err is, or wraps, an error of a type.
func wraps[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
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
	inv := s.latest.Load()
	if inv != nil && inv.nodes[ref] != nil {
		return inv.nodes[ref].String()
	}
	return ref.String()
}

// Answered reports whether err is vCenter's own refusal, so that the request is known to have had no effect.
func Answered(err error) bool {
	return !wraps[*lostTask](err) && faultOf(err) != nil
}

// faultCarrier is a SOAP fault or a task's error.
type faultCarrier interface {
	error
	Fault() types.BaseMethodFault
}

// faultOf returns the vSphere fault inside err, if any. govmomi's own helpers panic on a chain that ends in nil.
func faultOf(err error) types.BaseMethodFault {
	if carrier, ok := errors.AsType[faultCarrier](err); ok {
		return carrier.Fault()
	}
	return nil
}

// isFault reports whether the vSphere fault inside err has a type.
func isFault[T types.BaseMethodFault](err error) bool {
	_, ok := faultOf(err).(T)
	return ok
}

func faultName(f types.BaseMethodFault) string { return reflect.TypeOf(f).Elem().Name() }

// isGone reports whether vCenter says that an object does not exist.
func isGone(err error) bool { return isFault[*types.ManagedObjectNotFound](err) }

// missingObject returns the object that vCenter did not find, or the zero value if err says anything else.
func missingObject(err error) moRef {
	if fault, ok := faultOf(err).(*types.ManagedObjectNotFound); ok {
		return fault.Obj
	}
	return moRef{}
}

// alreadyIn reports whether vCenter refused a power call because the VM is in that state.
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
