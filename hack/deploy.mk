# Release artifacts and rendered manifests. The including Makefile sets VERSION and puts helm on PATH.

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: dist manifests

dist:
	go run ./hack/dist -version '$(VERSION)' -out dist $(PLATFORMS)

manifests:
	rm -f deploy/chart/crds/*.yaml
	cp deploy/crds/*.yaml deploy/chart/crds/
	hack/dist/install-manifest.sh > deploy/install.yaml.tmp || { rm deploy/install.yaml.tmp; exit 1; }
	mv deploy/install.yaml.tmp deploy/install.yaml
