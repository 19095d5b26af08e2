package hub

import (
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
