package images_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/change"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/plan"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

func (p testPool) proven() bool { return p.world().ISO().Proven() }

// retry runs a refresh at the end of the stores' back-off, and returns the active ISO's path.
func (p testPool) retry() string {
	p.t.Helper()
	p.endRests()
	return p.renew()
}

func TestAPoolLeavesItsOnlyStore(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*poolResource)
		leave  func(testPool)
	}{
		"its domain drains": {
			before: func(pool *poolResource) {
				pool.Spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{{Name: "north", ISODatastore: north}}
			},
			leave: func(p testPool) {
				p.edit(func(pool *poolResource) {
					pool.Spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{
						{Name: "north", ISODatastore: north, State: v1alpha1.DomainDraining}, {Name: "west"},
					}
				})
			},
		},
		"the pool names another": {
			before: func(pool *poolResource) { pool.Spec.VSphere.ISODatastore = north },
			leave: func(p testPool) {
				p.edit(func(pool *poolResource) { pool.Spec.VSphere.ISODatastore = fake.ImageStore })
			},
		},
	} {
		for state, dead := range map[string]bool{"dead": true, "healthy": false} {
			t.Run(name+", "+state, func(t *testing.T) {
				s := newSite(t)
				s.cloud.Stores[north] = fake.Store{}
				p := s.addPool("workers", c.before)
				left := fake.File(north, p.renew())
				p.requireImages(left)

				p.cloud.Stores[north] = fake.Store{Dead: dead}
				c.leave(p)
				require.False(t, p.proven())
				active := p.renew()
				assert.True(t, p.proven())
				if dead {
					p.requireImages(active, left)
					p.cloud.Stores[north] = fake.Store{}
					p.renew()
				}
				p.requireImages(active)
				assert.Len(t, p.iso().History, 1)
			})
		}
	}
}

// westLosesItsCopy lets the first try to put it back fail, because of a fault of that store or another.
func westLosesItsCopy(p testPool, store string, fault fake.Store) {
	p.cloud.DropImage(fake.File(west, p.renew()))
	p.cloud.Stores[store] = fault
	p.renew()
	require.False(p.t, p.proven())
}

func TestASourceThatCannotBeReadIsNamedAndThenDoneWithout(t *testing.T) {
	p := poolInDomains(t, retainOne)
	westLosesItsCopy(p, fake.ImageStore, fake.Store{Unreadable: true})
	assert.Contains(t, p.copyFailure(), "the copy from "+fake.ImageStore+" has failed")
	p.retry()
	p.retry()
	require.Equal(t, 1, p.service.downloadCount())

	active := p.retry()
	p.requireImages(active, fake.File(west, active))
	assert.Equal(t, 2, p.service.downloadCount())
	assert.Empty(t, p.copyFailure())
	assert.True(t, p.proven())
}

func TestAnotherSourceIsTriedBeforeADownload(t *testing.T) {
	p := poolInDomains(t)
	p.edit(func(pool *poolResource) { pool.Spec.VSphere.FailureDomains[2].ISODatastore = north })
	westLosesItsCopy(p, fake.ImageStore, fake.Store{Unreadable: true})
	active := p.retry()
	p.requireImages(active, fake.File(west, active), fake.File(north, active))
	assert.Equal(t, 1, p.service.downloadCount())
}

func TestABadTargetCostsFewDownloads(t *testing.T) {
	for fault, downloads := range map[fake.Store]int{{Full: true}: 3, {Dead: true}: 0, {Dead: true, Reported: true}: 0} {
		p := poolInDomains(t)
		p.cloud.Stores[west] = fault
		p.renew()
		for range 20 {
			p.retry()
			p.eventsSoFar()
		}
		assert.Equal(t, 1+downloads, p.service.downloadCount(), "%+v", fault)
	}
}

func TestAnotherPoolsISOThatCannotBeReadIsDownloaded(t *testing.T) {
	first := poolWithISO(t)
	first.restart()
	first.cloud.Stores[fake.ImageStore] = fake.Store{Unreadable: true}
	second := first.addPool("others")
	first.requireImages(first.iso().Path, second.refresh())
	assert.Equal(t, 2, first.service.downloadCount())
}

func TestTheISOIsNotProvenWhileACopyIsAwaited(t *testing.T) {
	p := poolInDomains(t)
	p.renew()
	p.editWest(func(domain *v1alpha1.FailureDomain) { domain.ISODatastore = north })
	download, _, err := p.cache.Check(p.context(), p.key)
	require.NoError(t, err)
	assert.False(t, p.proven())
	_, err = p.cache.Transfer(p.context(), p.key, *download)
	require.NoError(t, err)
	assert.True(t, p.proven())
}

func TestEveryRecoveryProvesTheISOAgainAndSignalsAPass(t *testing.T) {
	setWest := func(state fake.Store) func(testPool) {
		return func(p testPool) { p.cloud.Stores[west] = state }
	}
	faults := map[string]func(testPool){
		"silent": setWest(fake.Store{Dead: true}),
		"down":   setWest(fake.Store{Dead: true, Reported: true}),
		"full": func(p testPool) {
			p.cloud.Stores[west] = fake.Store{Full: true}
			p.rotateURL()
		},
		"every store down": func(p testPool) {
			p.cloud.Stores[west] = fake.Store{Dead: true, Reported: true}
			p.cloud.Stores[fake.ImageStore] = fake.Store{Full: true}
			p.rotateURL()
		},
		"no download": func(p testPool) {
			p.service.setFault(unavailable)
			p.rotateURL()
		},
	}
	remedies := map[string]func(testPool){
		"mended": setWest(fake.Store{}),
		"cordoned": func(p testPool) {
			p.editWest(func(domain *v1alpha1.FailureDomain) { domain.State = v1alpha1.DomainCordoned })
		},
		"replaced": func(p testPool) { p.editWest(func(domain *v1alpha1.FailureDomain) { domain.ISODatastore = north }) },
		"removed":  func(p testPool) { p.edit(func(pool *poolResource) { pool.Spec.VSphere.FailureDomains = nil }) },
	}
	for fault, happen := range faults {
		for remedy, apply := range remedies {
			t.Run(fault+", "+remedy, func(t *testing.T) {
				p := poolInDomains(t)
				p.renew()
				happen(p)
				_ = p.tryRefresh()
				require.False(t, p.proven())

				p.service.setFault(nil)
				p.cloud.Stores[fake.ImageStore] = fake.Store{}
				apply(p)
				require.True(t, p.refreshIsWanted())
				proofs := p.countSignalledProofs()
				p.retry()
				assert.True(t, p.proven())
				assert.Positive(t, *proofs)
			})
		}
	}
}

// countSignalledProofs counts the writes from now on that prove the ISO, and asserts that each signals a pass.
func (p testPool) countSignalledProofs() *int {
	proofs := new(0)
	isProven := func(pool *poolResource) bool {
		return plan.ISO{Status: &pool.Status.ISO, Generation: pool.Generation}.Proven()
	}
	before := p.stored().DeepCopy()
	p.api.After = func(memory.Request) error {
		after := p.stored().DeepCopy()
		if !isProven(before) && isProven(after) {
			*proofs++
			assert.True(p.t, change.Matters(before, after))
		}
		before = after
		return nil
	}
	return proofs
}

func TestTheDeathOfAClosedDomainsStoreLeavesTheISOProven(t *testing.T) {
	p := poolInDomains(t)
	vm := p.cloud.Add(fake.VM{Name: "node", Image: fake.File(west, p.renew())})
	p.editWest(func(domain *v1alpha1.FailureDomain) { domain.State = v1alpha1.DomainDraining })
	p.renew()
	require.Contains(t, p.cloud.Images(), vm.Image)

	p.cloud.Stores[west] = fake.Store{Dead: true, Reported: true}
	p.renew()
	assert.True(t, p.proven())
	p.rotateURL()
	p.renew()
	assert.True(t, p.proven())
	assert.False(t, p.refreshIsWanted())
}
