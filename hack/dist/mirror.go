package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	"sigs.k8s.io/yaml"
)

// chartValues are the chart's values that name an image of somebody else's.
type chartValues struct {
	Temporal struct {
		Bundled struct {
			Image string `json:"image"`
		} `json:"bundled"`
	} `json:"temporal"`
}

// writeImageList names each image that the chart can run, one on a line, for a site to mirror.
func writeImageList(path, source string, own name.Tag) error {
	file := filepath.Join(source, "deploy", "chart", "values.yaml")
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var values chartValues
	if err := yaml.Unmarshal(text, &values); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	temporal := values.Temporal.Bundled.Image
	if _, err := name.ParseReference(temporal, name.StrictValidation); err != nil {
		return fmt.Errorf("%s: temporal.bundled.image must have a registry and a tag: %w", file, err)
	}
	return os.WriteFile(path, fmt.Appendf(nil, "%s\n%s\n", own, temporal), 0o644)
}
