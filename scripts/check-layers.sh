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

# Takes folders. Fails if the modules within one of them include each other in a circle. A module is
# NAME.c together with NAME.h.
no_circles() {
  local folder circles
  for folder; do
    folder=${folder%/}
    if ! circles=$(find "$folder" -maxdepth 1 -type f \
      -exec grep -HoE "^\s*#\s*include\s*\"$folder/[^/]*\"" {} + |
      sed -E 's/\.[a-z.]+:.*"(.*)\.[a-z]+"$/ \1/' | tsort 2>&1 >/dev/null) && [ "$circles" ]; then
      echo "$folder/ has modules that include each other:" >&2
      echo "$circles" >&2
      status=1
    fi
  done
}

stack tank/base tank/{base,os,formats,net,artifact,mlir,interpret,calibrate}

stack 'tank/.*' store

stack 'tank/.*' gen/{family,graph,ops,nn,text,checkpoint,models,random,pt2,onnx,import} gen

stack 'tank/.*' runner/{plan,player}
stack 'tank/.*|runner/plan' runner/compiler/{ir,read,passes,schedule,legalize,glsl} runner/compiler
stack 'tank/.*|runner/(plan|player|compiler.*)' runner runner/{vulkan,backends,triage,bisect,fuzz}

stack '(tank|store|gen|runner)(/.*)?' nightly nightly/{history,dashboard,job}

no_circles tank/{base,os,formats,net,artifact,mlir} store nightly nightly/*/ cli \
  runner runner/{plan,player,vulkan,backends,triage,bisect,fuzz,compiler} runner/compiler/*/ \
  gen gen/{family,graph,ops,nn,text,checkpoint,models,random,pt2,onnx,import}

exit $status
