#!/usr/bin/env bash
# Fails if a folder includes one that it must not know. That the runner knows nothing of gen/ is
# part of why a pass means something: see docs/architecture.md.
set -euo pipefail

status=0

# Takes a folder, and a pattern for the folders whose headers its own files may include.
allow() {
  if find "$1" -maxdepth 1 -type f -exec grep -HnE '^\s*#\s*include\s*"' {} + |
    grep -vE "include\\s*\"($1|$2)/[^/]*\""; then
    echo "$1/ may include only: $2" >&2
    status=1
  fi
}

# Takes a pattern for what lies below, and folders from the lowest to the highest. Each may include
# those before it.
stack() {
  local below=$1 folder
  shift
  for folder; do
    allow "$folder" "$below"
    below+="|$folder"
  done
}

stack tank/base tank/{base,os,formats,net,artifact,mlir,interpret,calibrate}

stack 'tank/.*' store

stack 'tank/.*' gen/{family,graph,ops,nn,text,checkpoint,models,pt2,import} gen

stack 'tank/.*|runner|runner/.*' runner runner/*/

stack '(tank|store|gen|runner|nightly)(/.*)?' nightly nightly/*/

exit $status
