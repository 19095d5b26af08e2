// Command dist builds the release artifacts: for each platform an archive and an SBOM, for each Linux platform an
// image, the list of images to mirror, and their checksums. It needs no container engine and pulls no base image.
//
// Usage, from the repository's root:
//
//	go run ./hack/dist -version v1.2.3 linux/amd64 darwin/arm64
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
)

// release is one run's version and destination.
type release struct {
	version string
	out     string
	// source is the repository's root.
	source string
}

func main() {
	log.SetFlags(0)
	r := release{source: "."}
	flag.StringVar(&r.version, "version", "devel", "version of the binary, and tag of the image")
	flag.StringVar(&r.out, "out", "dist", "directory for the artifacts")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := r.build(ctx, flag.Args())
	stop()
	if err != nil {
		log.Fatal("dist: ", err)
	}
}

func (r release) build(ctx context.Context, targets []string) error {
	platforms, err := parsePlatforms(targets)
	if err != nil {
		return err
	}
	tag, err := name.NewTag(imageRepository + ":" + r.version)
	if err != nil || tag.TagStr() != r.version {
		return errors.Join(fmt.Errorf("version %q cannot be an image tag", r.version), err)
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	images := filepath.Join(r.out, "images.txt")
	if err := writeImageList(images, r.source, tag); err != nil {
		return err
	}
	artifacts := []string{images}
	for _, p := range platforms {
		paths, err := r.buildPlatform(ctx, p, tag)
		if err != nil {
			return fmt.Errorf("%s: %w", p, err)
		}
		artifacts = append(artifacts, paths...)
	}
	return writeChecksums(filepath.Join(r.out, "checksums.txt"), artifacts)
}

// buildPlatform returns the paths of the files it wrote.
func (r release) buildPlatform(ctx context.Context, p platform, tag name.Tag) ([]string, error) {
	log.Printf("compiling for %s", p)
	binary, err := r.compile(ctx, p)
	if err != nil {
		return nil, err
	}
	stem := filepath.Join(r.out, fmt.Sprintf("poolforge_%s_%s_%s", r.version, p.os, p.arch))
	archive, bill, image := stem+".tar.gz", stem+".cdx.json", stem+".image.tar"
	if err := writeArchive(archive, r.source, binary); err != nil {
		return nil, err
	}
	log.Printf("wrote %s", archive)
	if err := writeSBOM(bill, r.version, binary); err != nil {
		return nil, err
	}
	log.Printf("wrote %s", bill)
	if p.os != "linux" {
		return []string{archive, bill}, nil
	}
	if err := writeImage(image, tag, p, binary); err != nil {
		return nil, err
	}
	log.Printf("wrote %s", image)
	if err := verifyImage(ctx, image, r.version); err != nil {
		return nil, fmt.Errorf("verify %s: %w", image, err)
	}
	return []string{archive, bill, image}, nil
}
