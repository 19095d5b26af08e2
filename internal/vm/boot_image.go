package vm

import (
	"context"
	"time"

	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// imageProofAge lets a burst of VMs share one look at the ISO.
const imageProofAge = 5 * time.Second

// bootImage returns a failure domain's copy of the pool's active ISO, once the platform has confirmed that it is there.
func (j *job) bootImage(ctx context.Context, domain string) (platform.Image, error) {
	site, err := j.platform.Check(ctx)
	if err != nil {
		return platform.Image{}, err
	}
	store, err := j.imageStore(site, domain)
	if err != nil {
		return platform.Image{}, j.orAnotherDomain(err)
	}
	rules := j.ISO()
	image := platform.Image{Store: store, Path: rules.Status.Path, Size: rules.Status.SizeBytes}
	if rules.Usable() && rules.HasCopy(store) {
		present, err := j.platform.HasImage(ctx, image, imageProofAge)
		if err != nil || present {
			return image, err
		}
	}
	return image, problem.Transient(plan.ReasonISOMissing, "waiting for the discovery ISO to be uploaded; see the pool's ISOReady condition")
}

// imageStore returns the ID of a failure domain's store. One that is failing counts as a lack of capacity, because
// the remedy is the same: another domain.
func (j *job) imageStore(site platform.Site, domain string) (string, error) {
	store, found := site.StoreOf(domain)
	failure := j.ISO().StoreFailure(store.ID)
	switch {
	case !found:
		return "", problem.Transient(platform.ReasonNoCapacity, "the failure domain %s is cordoned or draining, and gets no new VMs", domain)
	case store.Fault != nil:
		return "", problem.Transient(platform.ReasonNoCapacity, "%w", store.Fault)
	case failure != nil:
		return "", problem.Transient(platform.ReasonNoCapacity, "%s", failure.Message)
	}
	return store.ID, nil
}
