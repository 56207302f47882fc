#!/bin/sh
# Prints the C source of tank/base/embedded.h's table, for the files named as arguments.
set -eu

echo '#include "tank/base/embedded.h"'
index=0
for file; do
  index=$((index + 1))
  echo "static const unsigned char file_${index}[] = {"
  od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
  echo '0};'
done

echo 'const Embedded embedded_files[] = {'
index=0
for file; do
  index=$((index + 1))
  echo "{\"$file\", (const char *)file_$index, sizeof file_$index - 1},"
done
echo '{0}};'
