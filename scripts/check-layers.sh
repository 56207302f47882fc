#!/bin/sh
# Fails if a folder includes one that it must not know. That the runner knows nothing of gen/ is
# part of why a pass means something: see docs/architecture.md.
set -eu

status=0
allow() {
  if grep -rnE '^\s*#\s*include\s*"' "$1" 2>/dev/null | grep -vE "include\\s*\"($2)/"; then
    echo "$1/ may include only: $2" >&2
    status=1
  fi
}

allow tank 'tank'
allow store 'tank|store'
allow gen 'tank|gen'
allow runner 'tank|runner'
allow nightly 'tank|store|gen|runner|nightly'
exit $status
