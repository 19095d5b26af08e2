package images_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/step"
)

func TestACheckOfAnUnchangedISODownloadsNothing(t *testing.T) {
	p := poolWithISO(t)
	first := p.iso()
	p.edit(func(pool *poolResource) { pool.Status.ISO.CheckedAt = nil })
	assert.Equal(t, first.Path, p.refresh())
	assert.NotNil(t, p.iso().CheckedAt)
	assert.Equal(t, 1, p.service.downloadCount())
}

func ageByADay(pool *poolResource) {
	pool.Status.ISO.UploadedAt = new(metav1.NewTime(time.Now().Add(-25 * time.Hour)))
}

func TestALaterDateCountsOnlyOnceTheCopyIsADayOld(t *testing.T) {
	p := poolWithISO(t)
	first := p.iso().Path
	p.service.touch()
	require.Equal(t, first, p.refresh())
	require.Equal(t, 1, p.service.downloadCount())

	p.edit(ageByADay)
	assert.NotEqual(t, first, p.refresh())
	assert.Equal(t, 2, p.service.downloadCount())
}

func TestAnOldCopyStaysWhileItsDateDoes(t *testing.T) {
	p := poolWithISO(t)
	p.edit(ageByADay)
	download, _, err := p.cache.Check(p.context(), p.key)
	require.NoError(t, err)
	assert.Nil(t, download)
}

func TestReasonsToDownload(t *testing.T) {
	for name, c := range map[string]struct {
		cause func(testPool)
		note  string
	}{
		"new URL":      {func(p testPool) { p.rotateURL() }, "a new URL"},
		"new InfraEnv": {func(p testPool) { p.editInfraEnv(func(infraEnv *hub.InfraEnv) { infraEnv.UID = "other" }) }, "a new URL"},
		"annotation":   {func(p testPool) { p.force("now") }, "was requested"},
		"signal":       {func(p testPool) { p.edit(func(pool *poolResource) { pool.Status.ISO.SignalReceived = "1" }) }, "was requested"},
		"other size":   {func(p testPool) { p.service.grow() }, "another size"},
		"file removed": {func(p testPool) { p.cloud.DropImage(p.iso().Path) }, "has no ISO"},
		"other prefix": {func(p testPool) { p.edit(func(pool *poolResource) { pool.Spec.ISO.PathPrefix = "other" }) }, "pathPrefix"},
	} {
		t.Run(name, func(t *testing.T) {
			p := poolWithISO(t)
			c.cause(p)
			download, note, err := p.cache.Check(p.context(), p.key)
			require.NoError(t, err)
			require.NotNil(t, download, note)
			assert.Contains(t, note, c.note)
			assert.Equal(t, 1, p.service.downloadCount(), "a check transfers no content")

			p.refresh()
			download, note, err = p.cache.Check(p.context(), p.key)
			require.NoError(t, err)
			assert.Nil(t, download, "one transfer should answer the cause, but: %s", note)
		})
	}
}

func TestARemovedISOIsNoLongerOfferedToNewVMs(t *testing.T) {
	p := poolWithISO(t)
	p.cloud.DropImage(p.iso().Path)
	_, _, err := p.cache.Check(p.context(), p.key)
	require.NoError(t, err)
	assert.Empty(t, p.iso().Path)
}

func TestThePathPrefixCannotEscape(t *testing.T) {
	for _, prefix := range []string{"../outside", "isos/../../outside", `isos\..\..\outside`, "isos/%2e%2e/outside", "[LocalDS_1] outside", "/"} {
		p := newSite(t).addPool("workers", func(pool *poolResource) { pool.Spec.ISO.PathPrefix = prefix })
		require.Error(t, p.tryRefresh(), prefix)
		assert.Contains(t, p.says("InvalidPathPrefix"), "spec.iso.pathPrefix: "+strconv.Quote(prefix))
		assert.Zero(t, p.cloud.Count("PutImage"), prefix)
	}
}

func TestABadCheckIntervalIsReportedButHoldsNothingUp(t *testing.T) {
	p := poolWithISO(t, func(pool *poolResource) { pool.Spec.ISO.CheckInterval = "often" })
	assert.Contains(t, p.says("InvalidCheckInterval"), "spec.iso.checkInterval")
}

func TestARefreshStopsWhereItIsNotWantedOrCannotWork(t *testing.T) {
	for name, obstacle := range map[string]func(testPool){
		"frozen pool": func(p testPool) {
			p.edit(func(pool *poolResource) { pool.Spec.ManagementPolicy = v1alpha1.ObserveOnly })
		},
		"deleted pool":    testPool.delete,
		"no ISO on offer": func(p testPool) { p.editInfraEnv(func(infraEnv *hub.InfraEnv) { infraEnv.Status.Conditions = nil }) },
		"no Secret":       func(p testPool) { p.api.Delete(&corev1.Secret{ObjectMeta: named("credentials")}) },
		"broken platform": func(p testPool) { p.cloud.Broken = fake.Unreachable() },
	} {
		t.Run(name, func(t *testing.T) {
			p := newSite(t).addPool("workers")
			obstacle(p)
			err := p.tryRefresh()
			require.Error(t, err)
			assert.False(t, step.Failed(err), "the survey reports it, so the step is not repeated")
			isFault := name == "no Secret" || name == "broken platform"
			assert.Equal(t, isFault, step.IsFinal(err), "whether the workflow fails")
			assert.Zero(t, p.service.downloadCount())
			assert.Zero(t, p.iso())
		})
	}
}
