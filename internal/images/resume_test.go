package images_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

var errNoReply = errors.New("the connection broke")

// loseUploadReply has the pool upload a new ISO whole, but not learn of it. It returns the path of the upload.
func (p testPool) loseUploadReply() string {
	p.t.Helper()
	p.force("interrupted")
	p.cloud.After = func(fake.Call) error { return errNoReply }
	require.ErrorIs(p.t, p.tryRefresh(), errNoReply)
	p.cloud.After = nil
	p.restart()
	require.NotNil(p.t, p.iso().Pending)
	return p.iso().Pending.Path
}

// cutUpload is loseUploadReply, but the platform has only the first byte.
func (p testPool) cutUpload() string {
	p.t.Helper()
	upload := p.loseUploadReply()
	p.cloud.DropImage(upload)
	image := platform.Image{Store: fake.ImageStore, Path: upload, Size: p.iso().Pending.SizeBytes}
	err := p.store().PutImage(p.context(), image, platform.Source{Open: func() io.Reader { return strings.NewReader("0") }})
	require.Error(p.t, err)
	require.Contains(p.t, p.cloud.Images(), upload+".part")
	return upload
}

func (p testPool) store() platform.Images {
	p.t.Helper()
	opened, err := p.cloud.Open(hub.VSphere.ViewPool(p.stored()), nil)
	require.NoError(p.t, err)
	return opened
}

func TestAWholeUploadIsActivatedWithoutAnotherDownload(t *testing.T) {
	p := poolWithISO(t)
	first := p.iso().Path
	upload := p.loseUploadReply()
	require.Equal(t, first, p.iso().Path)
	assert.Equal(t, upload, p.refresh())
	assert.Equal(t, 2, p.service.downloadCount())
	assert.Equal(t, 2, p.cloud.Count("PutImage"))
}

func TestAPartialUploadIsClearedAwayAndNeverUsed(t *testing.T) {
	p := poolWithISO(t)
	first := p.iso().Path
	upload := p.cutUpload()
	latest := p.refresh()
	assert.NotEqual(t, upload, latest)
	p.requireImages(first, latest)
}

func TestAWholeUploadThatIsNoLongerWantedIsPruned(t *testing.T) {
	p := poolWithISO(t)
	first := p.iso().Path
	upload := p.loseUploadReply()
	p.rotateURL()
	latest := p.refresh()
	assert.NotEqual(t, upload, latest)
	p.requireImages(first, latest)
}

// saboteur loses the reply to one write, whether to the API server or to the platform.
type saboteur struct {
	// target is the number of that write, from one. With crash, every later call fails too.
	target int
	crash  bool
	writes int
}

func (s *saboteur) before() error {
	if s.crash && s.writes >= s.target {
		return errNoReply
	}
	return nil
}

func (s *saboteur) after() error {
	s.writes++
	if s.writes == s.target {
		return errNoReply
	}
	return nil
}

// refreshWithMishap replaces an ISO under sabotage, and requires that the next refresh leaves just the new one.
// It reports whether the targeted write came.
func refreshWithMishap(t *testing.T, s *saboteur) bool {
	p := poolWithISO(t, retainOne)
	first := p.iso().Path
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
	require.Contains(t, p.cloud.Images(), p.iso().Path, "the active ISO must exist at all times")

	s.crash = false
	p.restart()
	latest := p.refresh()
	require.NotEqual(t, first, latest)
	p.requireImages(latest)
	require.Len(t, p.iso().History, 1)
	require.Equal(t, 2, p.cloud.Count("PutImage"))
	p.says("ISOReady")
	return true
}

func TestARefreshSurvivesAMishapAfterEveryWrite(t *testing.T) {
	for name, crash := range map[string]bool{"lost reply": false, "crash": true} {
		t.Run(name, func(t *testing.T) {
			target := 1
			for refreshWithMishap(t, &saboteur{target: target, crash: crash}) {
				target++
			}
			// The writes are the notice, the intent, the upload, the activation, the removal and the shorter history.
			assert.Greater(t, target, 6)
		})
	}
}
