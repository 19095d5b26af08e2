export PATH := $(CURDIR)/.tools/bin:$(PATH)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

.PHONY: build tools generate

build:
	go build -o bin/ ./cmd/...

tools:
	hack/tools.sh

generate:
	go tool controller-gen object crd paths=./api/... output:crd:dir=deploy/crds
	go tool controller-gen object paths=./internal/hub
	go tool controller-gen rbac:roleName=starter,fileName=starter.yaml paths=./starter output:rbac:dir=deploy/chart/rbac
	go tool controller-gen rbac:roleName=worker,fileName=worker.yaml paths=./worker output:rbac:dir=deploy/chart/rbac
