package vsphere

import (
	"context"
	"strings"

	"github.com/vmware/govmomi/pbm"
	pbmtypes "github.com/vmware/govmomi/pbm/types"
)

type storagePolicy struct {
	id string
	// typed is how the pool names it.
	typed string
	// datastores are the IDs of those that satisfy the policy.
	datastores []string
}

func (s *Session) resolvePolicy(ctx context.Context, field, typed string) (*storagePolicy, error) {
	text := tidy(typed)
	return s.policies.get(text, catalogAge, func() (policy *storagePolicy, err error) {
		err = s.soapLogin.with(ctx, func() error {
			policy, err = s.readPolicy(ctx, field, text)
			return err
		})
		return policy, s.explain("reading storage policies", err)
	})
}

func (s *Session) readPolicy(ctx context.Context, field, text string) (*storagePolicy, error) {
	client, err := pbm.NewClient(ctx, s.vim)
	if err != nil {
		return nil, err
	}
	client.RoundTripper = counted{client.RoundTripper}
	ids, err := client.QueryProfile(ctx,
		pbmtypes.PbmProfileResourceType{ResourceType: string(pbmtypes.PbmProfileResourceTypeEnumSTORAGE)},
		string(pbmtypes.PbmProfileCategoryEnumREQUIREMENT))
	if err != nil {
		return nil, err
	}
	profiles, err := client.RetrieveContent(ctx, ids)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, profile := range profiles {
		p := profile.GetPbmProfile()
		if names = append(names, p.Name); tidy(p.Name) != text && !strings.EqualFold(p.ProfileId.UniqueId, text) {
			continue
		}
		fits, err := client.CheckRequirements(ctx, nil, nil,
			[]pbmtypes.BasePbmPlacementRequirement{&pbmtypes.PbmPlacementCapabilityProfileRequirement{ProfileId: p.ProfileId}})
		policy := &storagePolicy{id: p.ProfileId.UniqueId, typed: text}
		for _, hub := range fits.CompatibleDatastores() {
			policy.datastores = append(policy.datastores, hub.HubId)
		}
		return policy, err
	}
	return nil, notFound(kind{noun: "storage policy", reason: "StoragePolicy"}, field, text, names)
}
