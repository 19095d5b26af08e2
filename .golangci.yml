version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nolintlint, unconvert, wastedassign]
  settings:
    depguard:
      # Imports point down the table in docs/architecture.md. Each layer lists all that it may import of this module.
      # A name that ends in $ is that package alone, which keeps the implementations of a platform out.
      rules:
        api:
          files: ["**/api/v1alpha1/*.go", "**/internal/digest/*.go", "**/internal/problem/*.go", "**/internal/metrics/*.go", "!$test"]
          list-mode: lax
          deny: &module [{pkg: github.com/poolforge/poolforge/, desc: "imports point down the layers in docs/architecture.md"}]
        hub:
          files: ["**/internal/hub/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/digest
            - github.com/poolforge/poolforge/internal/problem
        allow:
          files: ["**/internal/allow/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/internal/problem
        helpers:
          files: ["**/internal/iso/*.go", "**/internal/lease/*.go", "**/internal/temporalconn/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/digest
            - github.com/poolforge/poolforge/internal/problem
            - github.com/poolforge/poolforge/internal/hub$
            - github.com/poolforge/poolforge/internal/metrics
            - github.com/poolforge/poolforge/internal/allow
        logins:
          files: ["**/internal/logins/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/internal/lease
            - github.com/poolforge/poolforge/internal/problem
        addresses:
          files: ["**/internal/addresses/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/digest
            - github.com/poolforge/poolforge/internal/problem
        time:
          files: ["**/internal/calendar/*.go", "**/internal/forecast/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
        platforms:
          files: ["**/internal/platform/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/digest
            - github.com/poolforge/poolforge/internal/problem
            - github.com/poolforge/poolforge/internal/hub$
            - github.com/poolforge/poolforge/internal/metrics
            - github.com/poolforge/poolforge/internal/platform$
            - github.com/poolforge/poolforge/internal/platform/memo
            - github.com/poolforge/poolforge/internal/allow
        plan:
          files: ["**/internal/plan/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/calendar
            - github.com/poolforge/poolforge/internal/forecast
            - github.com/poolforge/poolforge/internal/digest
            - github.com/poolforge/poolforge/internal/problem
            - github.com/poolforge/poolforge/internal/platform$
        status:
          files: ["**/internal/status/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/digest
            - github.com/poolforge/poolforge/internal/problem
            - github.com/poolforge/poolforge/internal/hub$
            - github.com/poolforge/poolforge/internal/plan
        story:
          files: ["**/internal/story/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/problem
            - github.com/poolforge/poolforge/internal/hub$
        observe:
          files: ["**/internal/observe/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/calendar
            - github.com/poolforge/poolforge/internal/digest
            - github.com/poolforge/poolforge/internal/problem
            - github.com/poolforge/poolforge/internal/hub$
            - github.com/poolforge/poolforge/internal/addresses
            - github.com/poolforge/poolforge/internal/iso
            - github.com/poolforge/poolforge/internal/plan
        slots:
          files: ["**/internal/slots/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/digest
            - github.com/poolforge/poolforge/internal/problem
            - github.com/poolforge/poolforge/internal/hub$
            - github.com/poolforge/poolforge/internal/addresses
            - github.com/poolforge/poolforge/internal/iso
            - github.com/poolforge/poolforge/internal/observe
            - github.com/poolforge/poolforge/internal/plan
            - github.com/poolforge/poolforge/internal/platform$
        quota:
          files: ["**/internal/quota/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/problem
            - github.com/poolforge/poolforge/internal/hub$
            - github.com/poolforge/poolforge/internal/observe
            - github.com/poolforge/poolforge/internal/plan
        change:
          files: ["**/internal/change/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/hub$
            - github.com/poolforge/poolforge/internal/observe
            - github.com/poolforge/poolforge/internal/status
        step:
          files: ["**/internal/step/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/digest
            - github.com/poolforge/poolforge/internal/problem
            - github.com/poolforge/poolforge/internal/hub$
            - github.com/poolforge/poolforge/internal/iso
            - github.com/poolforge/poolforge/internal/metrics
            - github.com/poolforge/poolforge/internal/observe
            - github.com/poolforge/poolforge/internal/plan
            - github.com/poolforge/poolforge/internal/platform$
            - github.com/poolforge/poolforge/internal/status
        images-and-vm:
          files: ["**/internal/images/*.go", "**/internal/vm/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/digest
            - github.com/poolforge/poolforge/internal/problem
            - github.com/poolforge/poolforge/internal/hub$
            - github.com/poolforge/poolforge/internal/addresses
            - github.com/poolforge/poolforge/internal/quota
            - github.com/poolforge/poolforge/internal/slots
            - github.com/poolforge/poolforge/internal/iso
            - github.com/poolforge/poolforge/internal/metrics
            - github.com/poolforge/poolforge/internal/observe
            - github.com/poolforge/poolforge/internal/plan
            - github.com/poolforge/poolforge/internal/platform$
            - github.com/poolforge/poolforge/internal/status
            - github.com/poolforge/poolforge/internal/step
            - github.com/poolforge/poolforge/internal/story
        pool:
          files: ["**/internal/pool/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/digest
            - github.com/poolforge/poolforge/internal/problem
            - github.com/poolforge/poolforge/internal/hub$
            - github.com/poolforge/poolforge/internal/quota
            - github.com/poolforge/poolforge/internal/slots
            - github.com/poolforge/poolforge/internal/iso
            - github.com/poolforge/poolforge/internal/metrics
            - github.com/poolforge/poolforge/internal/observe
            - github.com/poolforge/poolforge/internal/plan
            - github.com/poolforge/poolforge/internal/platform$
            - github.com/poolforge/poolforge/internal/status
            - github.com/poolforge/poolforge/internal/step
            - github.com/poolforge/poolforge/internal/images
            - github.com/poolforge/poolforge/internal/vm
            - github.com/poolforge/poolforge/internal/story
        watch:
          files: ["**/internal/watch/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/internal/metrics
            - github.com/poolforge/poolforge/internal/problem
            - github.com/poolforge/poolforge/internal/hub$
            - github.com/poolforge/poolforge/internal/observe
            - github.com/poolforge/poolforge/internal/plan
            - github.com/poolforge/poolforge/internal/platform$
            - github.com/poolforge/poolforge/internal/step
            - github.com/poolforge/poolforge/internal/vm
            - github.com/poolforge/poolforge/internal/pool
        activities:
          files: ["**/activities/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/digest
            - github.com/poolforge/poolforge/internal/problem
            - github.com/poolforge/poolforge/internal/hub$
            - github.com/poolforge/poolforge/internal/iso
            - github.com/poolforge/poolforge/internal/metrics
            - github.com/poolforge/poolforge/internal/observe
            - github.com/poolforge/poolforge/internal/plan
            - github.com/poolforge/poolforge/internal/platform$
            - github.com/poolforge/poolforge/internal/status
            - github.com/poolforge/poolforge/internal/step
            - github.com/poolforge/poolforge/internal/images
            - github.com/poolforge/poolforge/internal/vm
            - github.com/poolforge/poolforge/internal/pool
            - github.com/poolforge/poolforge/internal/lease
            - github.com/poolforge/poolforge/internal/temporalconn
            - github.com/poolforge/poolforge/internal/change
            - github.com/poolforge/poolforge/internal/watch
        workflows:
          files: ["**/workflows/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/activities
        worker:
          files: ["**/worker/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/activities
            - github.com/poolforge/poolforge/workflows
            - github.com/poolforge/poolforge/internal/hub$
            - github.com/poolforge/poolforge/internal/iso
            - github.com/poolforge/poolforge/internal/platform$
            - github.com/poolforge/poolforge/internal/status
            - github.com/poolforge/poolforge/internal/vm
            - github.com/poolforge/poolforge/internal/change
            - github.com/poolforge/poolforge/internal/digest
            - github.com/poolforge/poolforge/internal/lease
            - github.com/poolforge/poolforge/internal/allow
        starter:
          files: ["**/starter/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/poolforge/poolforge/api/
            - github.com/poolforge/poolforge/internal/digest
            - github.com/poolforge/poolforge/internal/problem
            - github.com/poolforge/poolforge/activities
            - github.com/poolforge/poolforge/workflows
            - github.com/poolforge/poolforge/internal/hub$
            - github.com/poolforge/poolforge/internal/observe
            - github.com/poolforge/poolforge/internal/status
            - github.com/poolforge/poolforge/internal/temporalconn
            - github.com/poolforge/poolforge/internal/change
            - github.com/poolforge/poolforge/internal/plan
            - github.com/poolforge/poolforge/internal/story
        no-temporal-below-activities:
          files: ["**/internal/hub/**", "**/internal/platform/**", "**/internal/plan/**", "**/internal/status/**", "**/internal/observe/**",
            "**/internal/step/**", "**/internal/images/**", "**/internal/vm/**", "**/internal/pool/**",
            "**/internal/addresses/**", "**/internal/slots/**", "**/internal/story/**", "**/internal/change/**", "**/internal/watch/**"]
          deny: [{pkg: go.temporal.io, desc: "the lifecycle runs without Temporal"}]
        govmomi-stays-in-its-platform:
          files: ["$all", "!**/internal/platform/vsphere/**", "!**/internal/sandbox/**", "!$test"]
          deny: [{pkg: github.com/vmware/govmomi, desc: "go through the package platform"}]
        gophercloud-stays-in-its-platform:
          files: ["$all", "!**/internal/platform/openstack/**", "!**/internal/sandbox/**", "!$test"]
          deny: [{pkg: github.com/gophercloud, desc: "go through the package platform"}]
        no-sandbox-in-the-product:
          files: ["**/cmd/poolforge/*.go", "**/internal/cli/*.go", "**/internal/service/*.go", "**/internal/preflight/*.go", "**/internal/verify/*.go",
            "**/internal/logins/*.go", "**/internal/bundle/*.go", "**/internal/draft/*.go", "!$test"]
          deny: [{pkg: github.com/poolforge/poolforge/internal/sandbox, desc: "the product does not link the sandbox"}]
    nolintlint: {require-explanation: true, require-specific: true}
formatters:
  enable: [gci, gofmt]
  settings:
    gci:
      sections: [standard, default, localmodule]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
