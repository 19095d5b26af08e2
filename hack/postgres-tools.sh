#!/usr/bin/env bash
# Puts PostgreSQL, Temporal's server and its SQL tool into .tools/bin. Does nothing when they are there.
set -euo pipefail

POSTGRES_VERSION=18
TEMPORAL_VERSION=v1.32.0

cd "$(dirname "${BASH_SOURCE[0]}")/.."
tools="$PWD/.tools"
mkdir -p "$tools/bin"

if [[ ! -x "$tools/postgres/bin/postgres" ]] && command -v micromamba >/dev/null; then
  micromamba create --yes --quiet --prefix "$tools/postgres" --override-channels --channel conda-forge "postgresql=$POSTGRES_VERSION"
fi
for program in initdb postgres psql pg_dump pg_restore; do
  if [[ -x "$tools/postgres/bin/$program" ]]; then
    ln -sfn "../postgres/bin/$program" "$tools/bin/$program"
  elif ! command -v "$program" >/dev/null; then
    echo "$program is missing: install micromamba, or put the programs of PostgreSQL 15 or later on the PATH" >&2
    exit 1
  fi
done

temporal="temporal-$TEMPORAL_VERSION"
if [[ ! -x "$tools/$temporal/server" || ! -x "$tools/$temporal/sql" ]]; then
  GOBIN="$tools/$temporal" go install go.temporal.io/server/cmd/{server,tools/sql}@"$TEMPORAL_VERSION"
fi
# These are the names that Temporal's own releases use.
ln -sfn "../$temporal/server" "$tools/bin/temporal-server"
ln -sfn "../$temporal/sql" "$tools/bin/temporal-sql-tool"
