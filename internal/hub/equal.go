package hub

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
)

// Equal reports whether the API server would store the same for both. Most are identical, which is far quicker to tell.
func Equal[T any](a, b T) bool { return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b) }
