export PATH := $(CURDIR)/.tools/bin:$(PATH)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

.PHONY: build tools generate demo unit test simulation test-openstack race lint chaos bench

# kubectl's libraries import the package plugin, which would keep a third more code in the binary.
build:
	go build -tags kustomize_disable_go_plugin_support -o bin/ ./cmd/...

tools:
	hack/tools.sh

generate: tools
	go tool controller-gen object crd paths=./api/... output:crd:dir=deploy/crds
	go tool controller-gen object paths=./internal/hub
	go tool controller-gen rbac:roleName=starter,fileName=starter.yaml paths=./starter output:rbac:dir=deploy/chart/rbac
	go tool controller-gen rbac:roleName=worker,fileName=worker.yaml paths=./worker output:rbac:dir=deploy/chart/rbac
	go run ./hack/apidoc > docs/api.md
	$(MAKE) manifests

demo chaos bench: tools build
	POOLFORGE_BINARY=$(CURDIR)/bin/poolforge bin/poolforge-sandbox $@ $(ARGS)

# These tests start no server and no process. The commands' tests are left to `test`, because linking them takes a fifth of the time.
unit:
	go test $$(go list ./test/lifecycle ./activities ./starter ./workflows ./internal/... | grep -vE '/(sandbox|vsphere|cli|service|preflight|verify)')

# The end-to-end tests mostly wait, so more of them run at once than there are cores. The longest packages start first.
# CPU is what limits them, so every process that they start trades memory for it.
test: tools build
	GOGC=400 POOLFORGE_BINARY=$(CURDIR)/bin/poolforge go test -count=1 -p 2 -parallel 12 -timeout 20m $(ARGS) \
		./test/reliability ./test/openstack ./test/chart ./test/features ./internal/platform/vsphere ./test/operations ./...

simulation:
	go test -count=1 ./test/lifecycle -run TestSimulation -sequences 10000 $(ARGS)

# The same package on real services. Each server there costs seconds of CPU, so fewer tests run at once.
test-openstack: tools build
	@test -n "$(CLOUDS)" || { echo "Name a clouds.yaml: make test-openstack CLOUDS=path/to/clouds.yaml"; exit 2; }
	POOLFORGE_BINARY=$(CURDIR)/bin/poolforge go test -count=1 -parallel 8 -timeout 40m ./test/openstack -clouds '$(abspath $(CLOUDS))' $(ARGS)

race: tools build
	go test -race -timeout 20m ./internal/iso ./internal/plan ./internal/platform/vsphere ./workflows
	go build -race -o bin/poolforge-race ./cmd/poolforge
	POOLFORGE_BINARY=$(CURDIR)/bin/poolforge-race bin/poolforge-sandbox chaos --seed 1 --faults 20

lint:
	go vet ./...
	golangci-lint run
	go tool workflowcheck ./workflows

.PHONY: upgrade compat

# These two build the released commit, which internal/sandbox/released names, into bin/released.
upgrade: tools build
	POOLFORGE_BINARY=$(CURDIR)/bin/poolforge go test -count=1 -parallel 4 -timeout 15m ./test/upgrade -upgrade $(ARGS)

compat: tools build
	POOLFORGE_BINARY=$(CURDIR)/bin/poolforge go run ./hack/compat $(ARGS)

.PHONY: postgres-tools test-postgres

# The first run compiles Temporal's server, which takes minutes.
postgres-tools: tools
	hack/postgres-tools.sh

test-postgres: postgres-tools build
	POOLFORGE_BINARY=$(CURDIR)/bin/poolforge bin/poolforge-sandbox $@

include hack/deploy.mk
