package images_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

const (
	west  = "west-store"
	north = "north-store"
)

// poolInDomains has no ISO yet. Its first and last domains boot from the pool's store, and the second from its own.
func poolInDomains(t *testing.T, edits ...func(*poolResource)) testPool {
	s := newSite(t)
	s.cloud.Stores[west] = fake.Store{}
	s.cloud.Stores[north] = fake.Store{}
	domains := func(pool *poolResource) {
		pool.Spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{{Name: "east"}, {Name: "west", ISODatastore: west}, {Name: "south"}}
	}
	return s.addPool("workers", append(edits, domains)...)
}

// renew runs a refresh that must succeed, and returns the active ISO's path.
func (p testPool) renew() string {
	p.t.Helper()
	require.NoError(p.t, p.tryRefresh())
	require.Nil(p.t, p.iso().Pending)
	require.Nil(p.t, p.iso().Progress)
	p.says("ISOReady")
	return p.iso().Path
}

func (p testPool) editWest(change func(*v1alpha1.FailureDomain)) {
	p.edit(func(pool *poolResource) { change(&pool.Spec.VSphere.FailureDomains[1]) })
}

// endRests makes the stores that have failed due for another try.
func (p testPool) endRests() {
	p.edit(func(pool *poolResource) {
		for i := range pool.Status.ISO.DatastoreFailures {
			pool.Status.ISO.DatastoreFailures[i].RetryAt = metav1.NewTime(time.Now().Add(-time.Second))
		}
	})
}

// copyFailure returns the message of the condition ISOCopyFailing, if the pool has that.
func (p testPool) copyFailure() string {
	for _, condition := range p.stored().Status.Conditions {
		if condition.Type == v1alpha1.ConditionISOCopyFailing {
			return condition.Message
		}
	}
	return ""
}

func TestOneDownloadServesEveryStore(t *testing.T) {
	p := poolInDomains(t)
	first := p.renew()
	p.requireImages(first, fake.File(west, first))
	p.renew()
	assert.Equal(t, 1, p.service.downloadCount())
	assert.Equal(t, 2, p.cloud.Count("PutImage"))

	// The copies of a version count once towards retainVersions.
	p.force("second")
	second := p.renew()
	p.force("third")
	third := p.renew()
	p.requireImages(second, third, fake.File(west, second), fake.File(west, third))
	require.NoError(t, p.removeAll())
	p.requireImages()
}

func TestDomainsWithoutAStoreOfTheirOwnCostNoCall(t *testing.T) {
	p := poolWithISO(t, func(pool *poolResource) {
		pool.Spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{{Name: "a"}, {Name: "b"}}
	})
	p.refresh()
	for method, calls := range map[string]int{"Check": 5, "HasImage": 2, "PutImage": 1, "AbortImage": 0, "RemoveImage": 0} {
		assert.Equal(t, calls, p.cloud.Count(method), method)
	}
}

func TestAMissingCopyIsPutBackWithoutTheImageService(t *testing.T) {
	for _, store := range []string{fake.ImageStore, west} {
		t.Run(store, func(t *testing.T) {
			p := poolInDomains(t)
			active := p.renew()
			p.cloud.DropImage(fake.File(store, active))
			require.NoError(t, p.cache.RoutineCheck(p.context(), p.world(), false))
			require.True(t, p.refreshIsWanted())
			require.False(t, p.world().ISO().HasCopy(store))

			p.service.setFault(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
			require.NoError(t, p.tryRefresh())
			p.requireImages(active, fake.File(west, active))
			assert.True(t, p.world().ISO().HasCopy(store))
		})
	}
}

func TestWithEveryCopyGoneTheISOIsDownloadedAgain(t *testing.T) {
	p := poolInDomains(t)
	p.renew()
	for _, file := range p.cloud.Images() {
		p.cloud.DropImage(file)
	}
	active := p.renew()
	p.requireImages(active, fake.File(west, active))
	assert.Len(t, p.iso().History, 2)
}

func TestOneBadStoreHoldsNoOtherUp(t *testing.T) {
	faults := map[string]fake.Store{"full": {Full: true}, "silent": {Dead: true}, "down": {Dead: true, Reported: true}}
	for name, fault := range faults {
		for bad, good := range map[string]string{west: fake.ImageStore, fake.ImageStore: west} {
			t.Run(name+" "+bad, func(t *testing.T) {
				p := poolInDomains(t, retainOne)
				first := p.renew()
				p.cloud.Stores[bad] = fault
				p.rotateURL()
				active := p.renew()
				require.NotEqual(t, first, active)
				assert.Equal(t, []string{good}, p.world().ISO().Holders())
				assert.NotContains(t, p.cloud.Images(), fake.File(good, first))
				assert.Contains(t, p.copyFailure(), "the ISO datastore "+bad)
				assert.Contains(t, p.copyFailure(), "another isoDatastore")

				uploads := p.cloud.Count("PutImage")
				p.renew()
				assert.Equal(t, uploads, p.cloud.Count("PutImage"), "the store rests")
				retryAt, wanted := p.world().ISO().RefreshAt(false)
				assert.True(t, wanted && retryAt.After(time.Now()))

				p.endRests()
				p.renew()
				assert.EqualValues(t, 2, p.iso().DatastoreFailures[0].Count)

				p.cloud.Stores[bad] = fake.Store{}
				p.endRests()
				p.renew()
				p.requireImages(active, fake.File(west, active))
				assert.Empty(t, p.copyFailure())
				assert.False(t, p.refreshIsWanted())
				assert.Equal(t, 2, p.service.downloadCount())
			})
		}
	}
}

func TestAFullStoreIsStillPruned(t *testing.T) {
	p := poolInDomains(t, retainOne)
	first := p.renew()
	p.cloud.Stores[west] = fake.Store{Full: true}
	p.rotateURL()
	p.renew()
	assert.NotContains(t, p.cloud.Images(), fake.File(west, first))
}

func TestFailuresOfEveryStoreDoNotPileUp(t *testing.T) {
	for name, fault := range map[string]fake.Store{"full": {Full: true}, "silent": {Dead: true}} {
		t.Run(name, func(t *testing.T) {
			p := poolInDomains(t)
			p.cloud.Stores[west] = fault
			p.cloud.Stores[fake.ImageStore] = fault
			for range 6 {
				p.restart()
				require.Error(t, p.tryRefresh())
			}
			assert.LessOrEqual(t, len(p.iso().History), 2)

			p.cloud.Stores[west] = fake.Store{}
			p.cloud.Stores[fake.ImageStore] = fake.Store{}
			p.force("mended")
			active := p.renew()
			p.requireImages(active, fake.File(west, active))
			assert.Empty(t, p.copyFailure())
		})
	}
}

func TestAStoreThatNoDomainUsesIsEmptied(t *testing.T) {
	for name, leave := range map[string]func(*poolResource){
		"field removed":  func(pool *poolResource) { pool.Spec.VSphere.FailureDomains[1].ISODatastore = "" },
		"domain removed": func(pool *poolResource) { pool.Spec.VSphere.FailureDomains = nil },
		"cordoned":       func(pool *poolResource) { pool.Spec.VSphere.FailureDomains[1].State = v1alpha1.DomainCordoned },
		"draining":       func(pool *poolResource) { pool.Spec.VSphere.FailureDomains[1].State = v1alpha1.DomainDraining },
	} {
		t.Run(name, func(t *testing.T) {
			p := poolInDomains(t)
			first := p.renew()
			vm := p.cloud.Add(fake.VM{Name: "foreign", Image: fake.File(west, first)})
			p.edit(leave)
			p.force("again")
			second := p.renew()
			p.requireImages(first, second, vm.Image)

			p.cloud.Remove(vm)
			assert.NotEmpty(t, p.cache.Prunable(p.world().Pool, nil))
			p.renew()
			p.requireImages(first, second)
			assert.Len(t, p.iso().History, 2)
		})
	}
}

func TestACopyFollowsItsDomainAndARecordHoldsOnlyItsOwn(t *testing.T) {
	p := poolInDomains(t)
	active := p.renew()
	member := &v1alpha1.VsphereAgent{ObjectMeta: named("worker")}
	member.Spec.PoolRef.Name = p.key.Name
	member.Status.Format = p.stored().Status.Format
	member.Status.Record = v1alpha1.VMRecord{ISOPath: active, ISODatastore: west}
	require.NoError(t, p.api.Create(member))

	p.editWest(func(domain *v1alpha1.FailureDomain) { domain.ISODatastore = north })
	p.renew()
	p.requireImages(active, fake.File(west, active), fake.File(north, active))
	p.editWest(func(domain *v1alpha1.FailureDomain) { domain.ISODatastore = west })
	p.renew()
	p.requireImages(active, fake.File(west, active))
	assert.True(t, p.world().ISO().HasCopy(west))
	assert.Equal(t, 1, p.service.downloadCount())
	assert.Equal(t, 3, p.cloud.Count("PutImage"))
}

func TestCordoningADeadStoreEndsItsFailureAndKeepsItsFilesOnRecord(t *testing.T) {
	p := poolInDomains(t)
	active := p.renew()
	p.cloud.Stores[west] = fake.Store{Dead: true}
	p.renew()
	require.NotEmpty(t, p.copyFailure())
	p.editWest(func(domain *v1alpha1.FailureDomain) { domain.State = v1alpha1.DomainCordoned })
	p.renew()
	assert.Empty(t, p.copyFailure())
	assert.Contains(t, p.eventsSoFar(), "PruneFailed")

	assert.ErrorContains(t, p.removeAll(), west)
	p.requireImages(fake.File(west, active))
	p.cloud.Stores[west] = fake.Store{}
	require.NoError(t, p.removeAll())
	p.requireImages()
}

func TestAnInheritedISOThatNamesNoStoreIsCopied(t *testing.T) {
	p := poolWithISO(t)
	active := p.iso().Path
	p.cloud.Stores[west] = fake.Store{}
	p.edit(func(pool *poolResource) {
		pool.Status.ISO.Datastore = ""
		pool.Status.ISO.History[0].Datastore = ""
		pool.Spec.VSphere.FailureDomains = []v1alpha1.FailureDomain{{Name: "west", ISODatastore: west}, {Name: "east"}}
	})
	p.renew()
	p.requireImages(active, fake.File(west, active))
	require.NoError(t, p.removeAll())
	p.requireImages()
}

func TestAPoolThatGoesDuringACopyLeavesNoFile(t *testing.T) {
	p := poolInDomains(t)
	p.cloud.Before = func(call fake.Call) error {
		if call.Method == "PutImage" && call.Store == west {
			require.NoError(t, p.removeAll())
		}
		return nil
	}
	require.Error(t, p.tryRefresh())
	p.requireImages()
}

func TestCopiesSurviveAMishapAfterEveryWrite(t *testing.T) {
	sequels := map[string]func(testPool){
		"carry on": func(p testPool) {
			active := p.renew()
			p.requireImages(active, fake.File(west, active))
		},
		"change the store": func(p testPool) {
			p.editWest(func(domain *v1alpha1.FailureDomain) { domain.ISODatastore = north })
			active := p.renew()
			p.requireImages(active, fake.File(north, active))
		},
		"delete the pool": func(p testPool) {
			require.NoError(p.t, p.removeAll())
			p.requireImages()
		},
	}
	for name, sequel := range sequels {
		for mishap, crash := range map[string]bool{"lost reply": false, "crash": true} {
			t.Run(mishap+", then "+name, func(t *testing.T) {
				target := 1
				for copyWithMishap(t, &saboteur{target: target, crash: crash}, sequel) {
					target++
				}
				assert.Greater(t, target, 9)
			})
		}
	}
}

// copyWithMishap replaces the ISO in two stores under sabotage, and reports whether the targeted write came.
func copyWithMishap(t *testing.T, s *saboteur, sequel func(testPool)) bool {
	p := poolInDomains(t, retainOne)
	p.renew()
	p.rotateURL()
	p.api.Before = func(memory.Request) error { return s.before() }
	p.api.After = func(memory.Request) error { return s.after() }
	p.cloud.Before = func(fake.Call) error { return s.before() }
	p.cloud.After = func(fake.Call) error { return s.after() }
	err := p.tryRefresh()
	if s.writes < s.target {
		require.NoError(t, err)
		return false
	}
	for _, store := range p.iso().History {
		if store.Path == p.iso().Path && store.State == "" {
			require.Contains(t, p.cloud.Images(), fake.File(store.Datastore, store.Path), "a copy that VMs may boot must exist")
		}
	}
	s.crash = false
	p.restart()
	p.endRests()
	sequel(p)
	return true
}
