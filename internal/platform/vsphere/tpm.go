package vsphere

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/problem"
)

// ReasonNoKeyProvider says that vCenter has no key with which to encrypt a TPM's state.
const ReasonNoKeyProvider = "NoKeyProvider"

const keyProviderRemedy = "a VM with a TPM needs a default key provider, and vCenter has none; add one under Configure > Key Providers, " +
	"or take the TPM out of spec.template"

// tpmKey lies far below the temporary keys of the other devices.
const tpmKey = -3000

func (p *Placement) hasTPM() bool {
	return p.spec.Template.TPM || (p.templateConfig != nil && slices.ContainsFunc(p.templateConfig.Hardware.Device, isTPM))
}

// withTPM appends the spec's TPM unless the template has brought one, because a VM can have only one.
func (p *Placement) withTPM(devices object.VirtualDeviceList) object.VirtualDeviceList {
	if !p.spec.Template.TPM || slices.ContainsFunc(devices, isTPM) {
		return devices
	}
	return append(devices, &types.VirtualTPM{VirtualDevice: types.VirtualDevice{Key: tpmKey}})
}

// HasTPM reports whether the pool's VMs get a TPM.
func (in *Inspection) HasTPM() bool { return in.shared.hasTPM() }

// KeyProvider names a default key provider. Its error has ReasonNoKeyProvider if vCenter says that there is none.
func (in *Inspection) KeyProvider(ctx context.Context) (string, error) {
	return in.session.keyProvider(ctx)
}

func (s *Session) keyProvider(ctx context.Context) (string, error) {
	none := problem.Config(ReasonNoKeyProvider, keyProviderRemedy)
	if s.vim.ServiceContent.CryptoManager == nil {
		return "", none
	}
	manager, err := readOne[mo.CryptoManagerKmip](ctx, s, *s.vim.ServiceContent.CryptoManager, "kmipServers")
	if err != nil {
		return "", s.explain("reading the key providers", err)
	}
	for _, provider := range manager.KmipServers {
		if provider.UseAsDefault || len(provider.UseAsEntityDefault) > 0 {
			return provider.ClusterId.Id, nil
		}
	}
	return "", none
}

// blameKeyProvider names the cause if vCenter has refused a VM with a TPM and has no key provider. It asks only after
// a refusal, because an account that may not see the key providers can still use them.
func (s *Session) blameKeyProvider(ctx context.Context, p *Placement, refusal error) error {
	unexplained := problem.Is(refusal, reasonRefused) || problem.Is(refusal, "VCenterError")
	if !p.hasTPM() || !unexplained || !Answered(refusal) {
		return refusal
	}
	_, err := s.keyProvider(ctx)
	if !problem.Is(err, ReasonNoKeyProvider) {
		return refusal
	}
	return problem.Config(ReasonNoKeyProvider, "%w; "+keyProviderRemedy, refusal)
}
