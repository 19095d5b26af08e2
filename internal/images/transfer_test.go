package images_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/step"
)

func TestTheFirstISOIsNamedAfterItsContent(t *testing.T) {
	p := poolWithISO(t)
	active := p.iso()
	assert.Equal(t, p.service.lastDigest(), active.SHA256)
	assert.Equal(t, "agent-forge/demo/workers/"+active.SHA256+".iso", active.Path)
	assert.EqualValues(t, 32*sector, active.SizeBytes)
	assert.Equal(t, strings.Replace(p.service.url, token, "REDACTED", 1), active.URL)
	assert.Contains(t, p.says("ISOReady"), active.Path)
	assert.Contains(t, p.eventsSoFar(), "ISORefreshed")
	p.requireImages(active.Path)
}

func TestAForcedRefreshMakesADownloadOfItsOwn(t *testing.T) {
	p := poolWithISO(t, func(pool *poolResource) { pool.Spec.ISO.PathPrefix = "custom/isos" })
	p.force("now")
	latest := p.refresh()
	assert.Equal(t, 2, p.service.downloadCount())
	assert.Equal(t, "custom/isos/"+p.service.lastDigest()+".iso", latest)
	assert.Equal(t, "now", p.iso().ForceRefreshToken)
}

func TestARequestDuringATransferIsNotLost(t *testing.T) {
	p := poolWithISO(t)
	p.force("first")
	p.cloud.After = func(fake.Call) error {
		p.force("second")
		return nil
	}
	p.refresh()
	require.Equal(t, "first", p.iso().ForceRefreshToken)
	p.refresh()
	assert.Equal(t, "second", p.iso().ForceRefreshToken)
	assert.Equal(t, 3, p.service.downloadCount())
}

func TestARepeatedTransferDoesNothing(t *testing.T) {
	p := poolWithISO(t)
	p.force("now")
	download, _, err := p.cache.Check(p.context(), p.key)
	require.NoError(t, err)
	for range 2 {
		p.restart()
		_, err = p.cache.Transfer(p.context(), p.key, *download)
		require.NoError(t, err)
	}
	assert.Equal(t, 2, p.service.downloadCount())
	assert.Equal(t, 2, p.cloud.Count("PutImage"))
}

func TestAPoolCopiesTheISOOfAPeer(t *testing.T) {
	p := poolWithISO(t)
	p.restart()
	other := p.addPool("other")
	copied := other.refresh()
	assert.Equal(t, 1, p.service.downloadCount())
	assert.Equal(t, "agent-forge/demo/other/"+p.iso().SHA256+".iso", copied)
	p.requireImages(p.iso().Path, copied)
}

func TestAnyDoubtAboutAPeerMeansADownload(t *testing.T) {
	for name, doubt := range map[string]func(peer, pool testPool){
		"its file is gone": func(peer, _ testPool) { peer.cloud.DropImage(peer.iso().Path) },
		"its date is old":  func(peer, _ testPool) { peer.service.touch() },
		"its URL is old":   func(peer, _ testPool) { peer.rotateURL() },
		"forced":           func(_, pool testPool) { pool.force("now") },
	} {
		t.Run(name, func(t *testing.T) {
			peer := poolWithISO(t)
			peer.restart()
			p := peer.addPool("other")
			doubt(peer, p)
			p.refresh()
			assert.Equal(t, 2, p.service.downloadCount())
			assert.Equal(t, p.service.lastDigest(), p.iso().SHA256)
		})
	}
}

func TestARedirectDoesNotPassOnTheToken(t *testing.T) {
	s := newSite(t)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Referer())
		s.service.ServeHTTP(w, r)
	}))
	t.Cleanup(mirror.Close)
	front := httptest.NewServer(http.RedirectHandler(mirror.URL, http.StatusFound))
	t.Cleanup(front.Close)
	s.editInfraEnv(func(infraEnv *hub.InfraEnv) {
		infraEnv.Status.ISODownloadURL = front.URL + "/images/id?api_key=" + token
	})
	p := s.addPool("workers")
	p.refresh()
	assert.Equal(t, front.URL+"/REDACTED", p.iso().URL)
}

func TestAnUploadForAPoolThatHasGoneIsRemoved(t *testing.T) {
	p := newSite(t).addPool("workers", func(pool *poolResource) { pool.Finalizers = nil })
	p.cloud.After = func(fake.Call) error {
		p.delete()
		return nil
	}
	assert.ErrorIs(t, p.tryRefresh(), step.ErrPoolGone)
	assert.Equal(t, 1, p.cloud.Count("PutImage"))
	p.requireImages()
}
