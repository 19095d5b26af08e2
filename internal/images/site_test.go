package images_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/images"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/status"
	"github.com/poolforge/poolforge/internal/step"
)

const namespace = "demo"

type poolResource = v1alpha1.VsphereAgentPool

// site is an InfraEnv with its image service, and the platform that its pools share.
type site struct {
	t       *testing.T
	api     *memory.Server
	cloud   *fake.Cloud
	service *imageService
	events  *record.FakeRecorder
	cache   images.Cache
}

func newSite(t *testing.T) *site {
	api, err := memory.NewServer()
	require.NoError(t, err)
	s := &site{t: t, api: api, cloud: fake.New(), service: newImageService(t), events: record.NewFakeRecorder(100)}
	clients := api.Clients()
	s.cache.Env = step.Env{
		Hub:     clients,
		Status:  status.Writer{Client: clients.Live, Events: s.events},
		Drivers: platform.Drivers{hub.VSphere: s.cloud},
	}
	s.restart()
	require.NoError(t, api.Create(&corev1.Secret{ObjectMeta: named("credentials")}))
	s.addInfraEnv("discovery", s.service.url)
	return s
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

// restart forgets the downloads that the process has kept.
func (s *site) restart() {
	s.cache.Downloads = &iso.Cache{Client: iso.Client{ScratchDir: s.t.TempDir()}}
}

func (s *site) addInfraEnv(name, url string) {
	infraEnv := &hub.InfraEnv{ObjectMeta: named(name)}
	infraEnv.Status.ISODownloadURL = url
	infraEnv.Status.Conditions = []hub.Condition{{Type: "ImageCreated", Status: metav1.ConditionTrue}}
	require.NoError(s.t, s.api.Create(infraEnv))
}

func (s *site) editInfraEnv(change func(*hub.InfraEnv)) {
	memory.Edit(s.api, &hub.InfraEnv{ObjectMeta: named("discovery")}, change)
}

// rotateURL gives the InfraEnv another URL on the same image service.
func (s *site) rotateURL() {
	s.editInfraEnv(func(infraEnv *hub.InfraEnv) { infraEnv.Status.ISODownloadURL += "2" })
}

// eventsSoFar returns the Events since the last call, one a line.
func (s *site) eventsSoFar() string {
	var text strings.Builder
	for len(s.events.Events) > 0 {
		text.WriteString(<-s.events.Events + "\n")
	}
	return text.String()
}

// testPool is one pool of a site.
type testPool struct {
	*site
	key hub.PoolKey
}

// addPool adds a pool that has no ISO yet.
func (s *site) addPool(name string, edits ...func(*poolResource)) testPool {
	pool := &poolResource{ObjectMeta: named(name)}
	pool.Finalizers = []string{v1alpha1.FinalizerPool}
	pool.Spec.InfraEnvRef.Name = "discovery"
	pool.Spec.VSphere.CredentialsSecretRef.Name = "credentials"
	for _, edit := range edits {
		edit(pool)
	}
	require.NoError(s.t, s.api.Create(pool))
	return testPool{site: s, key: hub.VSphere.ViewPool(pool).Key()}
}

// poolWithISO returns the only pool of a new site, after its first refresh.
func poolWithISO(t *testing.T, edits ...func(*poolResource)) testPool {
	p := newSite(t).addPool("workers", edits...)
	p.refresh()
	return p
}

func retainOne(pool *poolResource) { pool.Spec.ISO.RetainVersions = 1 }

func (p testPool) edit(change func(*poolResource)) {
	memory.Edit(p.api, &poolResource{ObjectMeta: named(p.key.Name)}, change)
}

// force asks for a download with the pool's annotation.
func (p testPool) force(forceToken string) {
	p.edit(func(pool *poolResource) {
		metav1.SetMetaDataAnnotation(&pool.ObjectMeta, v1alpha1.AnnotationForceISORefresh, forceToken)
	})
}

func (p testPool) delete() { p.api.Delete(&poolResource{ObjectMeta: named(p.key.Name)}) }

func (p testPool) stored() *poolResource {
	p.t.Helper()
	pools := memory.All[*poolResource](p.api)
	i := slices.IndexFunc(pools, func(pool *poolResource) bool { return pool.Name == p.key.Name })
	require.GreaterOrEqual(p.t, i, 0, "the pool is gone")
	return pools[i]
}

func (p testPool) iso() v1alpha1.ISOStatus { return p.stored().Status.ISO }

// says requires a reason on the condition ISOReady, and returns the message.
func (p testPool) says(reason string) string {
	p.t.Helper()
	condition := meta.FindStatusCondition(p.stored().Status.Conditions, v1alpha1.ConditionISOReady)
	require.NotNil(p.t, condition)
	require.Equal(p.t, reason, condition.Reason, condition.Message)
	return condition.Message
}

func (s *site) context() context.Context {
	return log.IntoContext(step.WithHeartbeat(s.t.Context(), step.Heartbeat{}), logr.Discard())
}

// tryRefresh runs the steps in the order of the workflow RefreshISO, each once.
func (p testPool) tryRefresh() error {
	download, _, err := p.cache.Check(p.context(), p.key)
	if err != nil {
		return err
	}
	if download != nil {
		_, err = p.cache.Transfer(p.context(), p.key, *download)
		if err != nil {
			return err
		}
	}
	_, err = p.cache.Prune(p.context(), p.key)
	return err
}

// refresh requires that the steps succeed and leave an active ISO that is whole. It returns the path of that.
func (p testPool) refresh() string {
	p.t.Helper()
	require.NoError(p.t, p.tryRefresh())
	active := p.iso()
	require.Contains(p.t, p.cloud.Images(), active.Path)
	require.Equal(p.t, active.Path, active.History[0].Path)
	require.Nil(p.t, active.Pending)
	require.Nil(p.t, active.Failure)
	require.Nil(p.t, active.Progress)
	return active.Path
}

// replaceISO has the pool download another ISO, and returns its path.
func (p testPool) replaceISO() string {
	p.t.Helper()
	p.force(p.iso().ForceRefreshToken + "again")
	return p.refresh()
}

func (s *site) requireImages(paths ...string) {
	s.t.Helper()
	require.ElementsMatch(s.t, paths, s.cloud.Images())
}
