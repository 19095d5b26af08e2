package preflight

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// overlay is the hub as it would be once a file has been applied.
type overlay struct {
	client.Reader
	objects []*unstructured.Unstructured
}

// overlaidKinds leaves out InfraEnvs, which are of no use without the status that only the hub has.
var overlaidKinds = []string{"Secret", "NodePool", "HostedCluster"}

// Get prefers the last object of the files that has the kind and the key.
func (o overlay) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	kind := reflect.TypeOf(into).Elem().Name()
	if slices.Contains(overlaidKinds, kind) {
		for _, object := range slices.Backward(o.objects) {
			if object.GetKind() == kind && client.ObjectKeyFromObject(object) == key {
				return convert(object, into)
			}
		}
	}
	return o.Reader.Get(ctx, key, into, options...)
}

func convert(object *unstructured.Unstructured, into client.Object) error {
	if secret, ok := into.(*corev1.Secret); ok {
		return convertSecret(object, secret)
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into); err != nil {
		return fmt.Errorf("the file's %s %s is malformed: %w; correct it", object.GetKind(), object.GetName(), err)
	}
	return nil
}

// convertSecret also merges stringData into data, as the API server would.
func convertSecret(object *unstructured.Unstructured, secret *corev1.Secret) error {
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, secret); err != nil {
		// The converter's error is left out, because it could quote a value.
		return errors.New("in the file, its data must be base64 and its stringData strings; put quotes around numbers and booleans")
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	return nil
}
