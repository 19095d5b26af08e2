package hub

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/poolforge/poolforge/internal/digest"
)

// LabelValue fits a name into a label value and keeps it distinct.
func LabelValue(name string) string {
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	hash := digest.Short(name)
	return name[:validation.LabelValueMaxLength-len(hash)-1] + "-" + hash
}

// LabelPairs writes each label as "key=value", in sorted order.
func LabelPairs(labels map[string]string) []string {
	pairs := make([]string, 0, len(labels))
	for key, value := range labels {
		pairs = append(pairs, key+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}
