package features

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	streams "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/platform/openstack"
	"github.com/poolforge/poolforge/test/rig"
)

const samples = "../../deploy/samples/"

func readObjects(t *testing.T, file string) []*unstructured.Unstructured {
	t.Helper()
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	var objects []*unstructured.Unstructured
	for decoder := streams.NewYAMLOrJSONDecoder(bytes.NewReader(content), 4096); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err, file)
		if len(object.Object) > 0 {
			objects = append(objects, object)
		}
	}
}

func TestSamplesAreAccepted(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(samples + "*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		for _, object := range readObjects(t, file) {
			require.NoError(t, rig.Hub.EnsureNamespace(t.Context(), object.GetNamespace()))
			assert.NoError(t, rig.Hub.Client.Create(t.Context(), object, client.DryRunAll, client.FieldValidation("Strict")), file)
		}
	}
}

func TestOpenStackSamplesHoldUsableCredentials(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"openstack-minimal.yaml", "openstack-zones.yaml"} {
		objects := readObjects(t, samples+file)
		var secret corev1.Secret
		var pool v1alpha1.OpenStackAgentPool
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(objects[0].Object, &secret))
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(objects[1].Object, &pool))
		assert.Equal(t, secret.Name, pool.Spec.OpenStack.CredentialsSecretRef.Name, file)

		data := map[string][]byte{}
		for key, text := range secret.StringData {
			data[key] = []byte(text)
		}
		_, err := openstack.ParseCredentials(data, pool.Spec.OpenStack.CloudName)
		assert.NoError(t, err, file)
	}
}

func TestContradictionsAreRefused(t *testing.T) {
	t.Parallel()
	valid := readObjects(t, samples+"minimal.yaml")[1]
	valid.SetNamespace("schema-" + rand.String(5))
	require.NoError(t, rig.Hub.EnsureNamespace(t.Context(), valid.GetNamespace()))
	require.NoError(t, rig.Hub.Client.Create(t.Context(), valid))

	// An empty message marks a near miss that must be accepted.
	for change, message := range map[string]string{
		`scaling: {spares: 3, maxSize: 2}`:                                          "spares must not exceed maxSize",
		`scaling: {spares: 2, maxSize: 2}`:                                          "",
		`scaling: {maxSize: 2001}`:                                                  "less than or equal to 2000",
		`scaling: {spares: -1}`:                                                     "greater than or equal to 0",
		`scaling: {maxConcurrent: 0}`:                                               "greater than or equal to 1",
		`{scaling: {spares: 1}, agent: {approve: false}}`:                           "need agent.approve: true",
		`{rollout: {strategy: RollingUpdate}, cleanupPolicy: Retain}`:               "needs cleanupPolicy Delete",
		`rollout: {maxUnavailable: 1}`:                                              "",
		`scaling: {spares: 3, maxSpares: 2}`:                                        "must not exceed maxSpares",
		`{scaling: {maxSpares: 1}, agent: {approve: false}}`:                        "need agent.approve: true",
		`vsphere: {failureDomains: [{name: a, state: Drained}]}`:                    `"Draining"`,
		`rollout: {strategy: RollingUpdate, maxUnavailable: 0}`:                     "must be at least 1",
		`rollout: {strategy: RollingUpdate, maxUnavailable: 101%}`:                  "from 1% to 100%",
		`rollout: {strategy: RollingUpdate, maxUnavailable: 100%}`:                  "",
		`managementPolicy: Observe`:                                                 `"ObserveOnly"`,
		`agent: {discoveryTimeout: 0s}`:                                             "at least 1s",
		`agent: {discoveryTimeout: "30"}`:                                           "such as 30m",
		`agent: {holdOnFailure: 2d}`:                                                "such as 30m",
		`agent: {holdOnFailure: 1h30m}`:                                             "",
		`vsphere: {datastore: ds1}`:                                                 "exactly one of datastore and datastoreCluster",
		`vsphere: {datastoreCluster: null}`:                                         "exactly one of datastore and datastoreCluster",
		`vsphere: {failureDomains: [{name: a}, {name: a}]}`:                         "Duplicate value",
		`vsphere: {failureDomains: [{name: a b}]}`:                                  "failureDomains[0].name",
		`vsphere: {failureDomains: [{name: a, datastore: x, datastoreCluster: z}]}`: "at most one of",
		`template: {numCPUs: 6, coresPerSocket: 4}`:                                 "multiple of coresPerSocket",
		`template: {numCPUs: null, coresPerSocket: 2}`:                              "",
		`template: {additionalDisks: [{sizeGiB: 0}]}`:                               "greater than or equal to 1",
		`template: {extraConfig: {disk.EnableUUID: "FALSE"}}`:                       "set by Poolforge",
		`template: {extraConfig: {UUID.bios: x}}`:                                   "set by Poolforge",
		`template: {extraConfig: {guestinfo.uuid.note: x}}`:                         "",
	} {
		spec, err := yaml.YAMLToJSON([]byte(change))
		require.NoError(t, err)
		patch := client.RawPatch(types.MergePatchType, []byte(`{"spec":`+string(spec)+`}`))
		err = rig.Hub.Client.Patch(t.Context(), valid.DeepCopy(), patch, client.DryRunAll)
		if message == "" {
			assert.NoError(t, err, change)
		} else if assert.True(t, apierrors.IsInvalid(err), "%s: %v", change, err) {
			assert.ErrorContains(t, err, message, change)
		}
	}
}
