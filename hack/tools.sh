#!/usr/bin/env bash
# Puts the programs that the sandbox and the tests run into .tools/bin. Does nothing when they are there.
set -euo pipefail

ENVTEST_VERSION=v0.25.3
HELM_VERSION=v3.19.0

cd "$(dirname "${BASH_SOURCE[0]}")/.."
tools="$PWD/.tools"
bin="$tools/bin"
programs=(kube-apiserver etcd kubectl temporal helm)

# has DIR PROGRAM... succeeds when DIR holds every PROGRAM.
has() {
  local dir=$1 program
  shift
  for program; do [[ -x "$dir/$program" ]] || return 1; done
}

# link DIR PROGRAM... links each PROGRAM from DIR, which is relative to .tools so that the checkout can move.
link() {
  local dir=$1 program
  shift
  for program; do ln -sfn "../$dir/$program" "$bin/$program"; done
}

has "$bin" "${programs[@]}" && exit 0
mkdir -p "$bin"

if ! has "$tools/conda/bin" "${programs[@]}" && command -v micromamba >/dev/null; then
  micromamba create --yes --quiet --prefix "$tools/conda" --override-channels --channel conda-forge \
    kubernetes-server kubernetes-client etcd temporalio-cli kubernetes-helm
fi
if has "$tools/conda/bin" "${programs[@]}"; then
  link conda/bin "${programs[@]}"
  exit 0
fi

if ! has "$bin" kube-apiserver etcd kubectl; then
  assets=$(go run "sigs.k8s.io/controller-runtime/tools/setup-envtest@$ENVTEST_VERSION" use --bin-dir "$tools/envtest" --print path)
  link "${assets#"$tools/"}" kube-apiserver etcd kubectl
fi
has "$bin" helm || GOBIN="$bin" go install "helm.sh/helm/v3/cmd/helm@$HELM_VERSION"
has "$bin" temporal || go run ./cmd/poolforge-sandbox fetch-temporal "$bin/temporal"
