// Package deploy carries the manifests that the binary prints.
package deploy

import "embed"

// CRDs holds the CustomResourceDefinitions, as crds/*.yaml.
//
//go:embed crds/*.yaml
var CRDs embed.FS
