package chart

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// variants are the files in testdata/values.
var variants = []string{"default", "mtls", "api-key", "kubernetes", "plain-metrics", "shared-hub"}

func values(variant string) string { return "--values=testdata/values/" + variant + ".yaml" }

// manifest holds objects by "Kind/name".
type manifest map[string]*unstructured.Unstructured

func render(t *testing.T, args ...string) manifest {
	t.Helper()
	return parse(t, run(t, "helm", append([]string{"template", "poolforge", chartDir, "-n", "system"}, args...)...))
}

func parse(t *testing.T, text string) manifest {
	t.Helper()
	m := manifest{}
	for documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return m
		}
		require.NoError(t, err)
		object := &unstructured.Unstructured{}
		require.NoError(t, yaml.UnmarshalStrict(document, &object.Object))
		if len(object.Object) > 0 {
			key := object.GetKind() + "/" + object.GetName()
			require.Nil(t, m[key], "%s appears twice", key)
			m[key] = object
		}
	}
}

func get[T any](t *testing.T, m manifest, key string) T {
	t.Helper()
	require.NotNil(t, m[key], "no %s", key)
	var typed T
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(m[key].Object, &typed))
	return typed
}

func all[T any](t *testing.T, m manifest, kind string) []T {
	t.Helper()
	var found []T
	for key, object := range m {
		if object.GetKind() == kind {
			found = append(found, get[T](t, m, key))
		}
	}
	require.NotEmpty(t, found, "no %s", kind)
	return found
}

func pod(t *testing.T, m manifest, component string) corev1.PodTemplateSpec {
	t.Helper()
	return get[appsv1.Deployment](t, m, "Deployment/poolforge-"+component).Spec.Template
}

func env(t *testing.T, m manifest, component string) map[string]string {
	t.Helper()
	variables := map[string]string{}
	for _, variable := range pod(t, m, component).Spec.Containers[0].Env {
		variables[variable.Name] = variable.Value
	}
	return variables
}
