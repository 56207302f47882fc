#!/usr/bin/env bash
# Writes the source archive FOLDER/NAME.tar.gz. For `make dist`. Its bytes depend only on the files
# and the date, so an unpacked archive makes itself again.
#
#     SOURCE_DATE_EPOCH=N packaging/dist.sh NAME FOLDER
set -euo pipefail

sources() {
  if [[ -e .git ]]; then
    git ls-files -z
  else
    local ignored=(-path ./build) pattern
    while read -r pattern; do
      [[ $pattern == /* ]] || ignored+=(-o -name "${pattern%/}")
    done <.gitignore
    find . \( "${ignored[@]}" \) -prune -o ! -type d -printf '%P\0'
  fi
}

archive=$2/$1.tar.gz
trap 'rm -f "$archive"' ERR
sources | LC_ALL=C sort -z |
  tar --create --format=gnu --null --no-recursion --files-from=- --transform="s,^,$1/,S" \
    --mtime="@$SOURCE_DATE_EPOCH" --owner=0 --group=0 --numeric-owner --mode=u+w,go-w,a+rX |
  gzip -n >"$archive"
echo "Wrote $archive"
