package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	// imageRepository is the name that the tarball loads as, and the chart's default.
	imageRepository = "localhost/poolforge"
	// imageUser is numeric so that the kubelet can check runAsNonRoot.
	imageUser  = "65532:65532"
	binaryPath = "usr/bin/poolforge"
	rootsPath  = "etc/ssl/certs/ca-certificates.crt"
)

// writeImage writes a tarball in the format of `docker save`.
func writeImage(path string, tag name.Tag, p platform, binary []byte) error {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           p.os,
		Architecture: p.arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       imageUser,
			Entrypoint: []string{"/" + binaryPath},
			Env:        []string{"PATH=/usr/bin"},
			WorkingDir: "/",
			Labels: map[string]string{
				"org.opencontainers.image.title":   "poolforge",
				"org.opencontainers.image.version": tag.TagStr(),
				"org.opencontainers.image.source":  "https://github.com/poolforge/poolforge",
			},
		},
	})
	if err != nil {
		return err
	}
	layer, err := newLayer([]entry{
		{"etc/", 0o755, nil},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{rootsPath, 0o644, publicRoots()},
		{"tmp/", 0o1777, nil},
		{"usr/", 0o755, nil},
		{"usr/bin/", 0o755, nil},
		{binaryPath, 0o755, binary},
	})
	if err != nil {
		return err
	}
	image, err = mutate.AppendLayers(image, layer)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(path, tag, image)
}

func newLayer(entries []entry) (v1.Layer, error) {
	var content bytes.Buffer
	if err := writeTar(&content, entries); err != nil {
		return nil, fmt.Errorf("write layer: %w", err)
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
}

// publicRoots returns Mozilla's roots as PEM. The build machine's bundle would ship its private CAs.
func publicRoots() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		// PEM cannot say "distrusted after a date", so such a root is left out.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}
