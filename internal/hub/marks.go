package hub

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Marked reports whether an object has an annotation that works by its presence. People give it a reason, a date or
// no value at all, so only a value that plainly says no turns it off.
func Marked(object metav1.Object, annotation string) bool {
	value, present := object.GetAnnotations()[annotation]
	return present && !slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(strings.TrimSpace(value)))
}
