package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strings"
)

// sbom is a CycloneDX 1.5 document. It has no timestamp and no serial number, so that a release can be reproduced.
type sbom struct {
	Format       string       `json:"bomFormat"`
	SpecVersion  string       `json:"specVersion"`
	Version      int          `json:"version"`
	Metadata     sbomMetadata `json:"metadata"`
	Components   []component  `json:"components"`
	Dependencies []dependency `json:"dependencies"`
}

type sbomMetadata struct {
	Component component `json:"component"`
}

type component struct {
	Ref     string   `json:"bom-ref"`
	Type    string   `json:"type"`
	Name    string   `json:"name"`
	Version string   `json:"version"`
	PURL    string   `json:"purl"`
	Hashes  []digest `json:"hashes,omitempty"`
}

type digest struct {
	Algorithm string `json:"alg"`
	Content   string `json:"content"`
}

type dependency struct {
	Ref       string   `json:"ref"`
	DependsOn []string `json:"dependsOn"`
}

// writeSBOM lists what the linker put into the binary. go.mod would add the modules of the tests and the tools.
func writeSBOM(path, version string, binary []byte) error {
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return fmt.Errorf("read the binary's modules: %w", err)
	}
	product := goModule("application", info.Main.Path, version)
	product.Hashes = []digest{{Algorithm: "SHA-256", Content: fmt.Sprintf("%x", sha256.Sum256(binary))}}

	// Scanners know Go's standard library by this name, and its version without the prefix.
	libraries := []component{goModule("library", "stdlib", strings.TrimPrefix(info.GoVersion, "go"))}
	for _, required := range info.Deps {
		linked := cmp.Or(required.Replace, required)
		libraries = append(libraries, goModule("library", linked.Path, linked.Version))
	}
	uses := dependency{Ref: product.Ref}
	for _, library := range libraries {
		uses.DependsOn = append(uses.DependsOn, library.Ref)
	}
	text, err := json.MarshalIndent(sbom{
		Format:       "CycloneDX",
		SpecVersion:  "1.5",
		Version:      1,
		Metadata:     sbomMetadata{Component: product},
		Components:   libraries,
		Dependencies: []dependency{uses},
	}, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

func goModule(kind, path, version string) component {
	purl := "pkg:golang/" + path + "@" + url.QueryEscape(version)
	return component{Ref: purl, Type: kind, Name: path, Version: version, PURL: purl}
}
