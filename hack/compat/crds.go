package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolforge/poolforge/internal/sandbox/released"
)

type (
	crd        = apiextensions.CustomResourceDefinition
	crdVersion = apiextensions.CustomResourceDefinitionVersion
)

func crdBreaks(_ context.Context, before, after released.Tree) ([]string, error) {
	oldCRDs, err := readCRDs(before.CRDDir())
	if err != nil {
		return nil, err
	}
	newCRDs, err := readCRDs(after.CRDDir())
	if err != nil {
		return nil, err
	}
	var c schemaComparison
	for name, oldCRD := range oldCRDs {
		newCRD, exists := newCRDs[name]
		if !exists {
			c.found.add(name, "removed")
			continue
		}
		c.compareCRD(oldCRD.Spec, newCRD.Spec)
	}
	return c.found.sorted(), nil
}

func (c *schemaComparison) compareCRD(before, after apiextensions.CustomResourceDefinitionSpec) {
	kind := before.Names.Kind
	if after.Names.Kind != kind || after.Scope != before.Scope {
		c.found.add(kind, "the kind or the scope changed")
	}
	for _, name := range before.Names.ShortNames {
		if !slices.Contains(after.Names.ShortNames, name) {
			c.found.add(kind, "lost the short name %s", name)
		}
	}
	for _, oldVersion := range before.Versions {
		path := kind + "/" + oldVersion.Name
		index := slices.IndexFunc(after.Versions, func(v crdVersion) bool { return v.Name == oldVersion.Name && v.Served })
		if index < 0 {
			c.found.add(path, "is no longer served")
			continue
		}
		c.compare(path, *oldVersion.Schema.OpenAPIV3Schema, *after.Versions[index].Schema.OpenAPIV3Schema)
	}
}

// readCRDs returns a directory's CRDs by name.
func readCRDs(dir string) (map[string]crd, error) {
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no CRD", dir)
	}
	crds := map[string]crd{}
	for _, file := range files {
		definition, err := readYAML[crd](file)
		if err != nil {
			return nil, err
		}
		crds[definition.Name] = definition
	}
	return crds, nil
}

// readYAML decodes a file of YAML or JSON.
func readYAML[T any](file string) (T, error) {
	var decoded T
	text, err := os.ReadFile(file)
	if err != nil {
		return decoded, err
	}
	if err := yaml.Unmarshal(text, &decoded); err != nil {
		return decoded, fmt.Errorf("%s: %w", file, err)
	}
	return decoded, nil
}
