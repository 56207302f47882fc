#!/usr/bin/env bash
# Fills FOLDER with all that the GPU check needs on another machine. For `make gpu-bundle`.
#
#     packaging/gpu_bundle.sh PROGRAM FOLDER
set -euo pipefail

program=$1 folder=$2
limit_mib=64

libraries_of() { ldd "$@" | grep -o '/[^ ]*\.so[^ ]* (' | sed 's/ ($//' | sort -u; }

# The host's GPU driver may need newer ones of these, so they are kept apart as a last resort.
is_runtime() { [[ ${1##*/} =~ ^(ld-linux.*|lib(c|m|resolv|stdc\+\+|gcc_s)\.so.*)$ ]]; }

mkdir -p "$folder"
rm -rf "${folder:?}"/{lib,runtime,graphics}
mkdir "$folder"/{lib,runtime,graphics}
strip -o "$folder/tank" "$program"
cp scripts/gpu/*.py LICENSE packaging/NOTICE "$folder"
for library in $(libraries_of "$program"); do
  cp "$library" "$folder/$(is_runtime "$library" && echo runtime || echo lib)"
done

# A driver that was built for an older C library asks for these parts of it by name.
system=$(dirname "$(libraries_of "$program" | grep '/libc\.so')")
cp "$system"/lib{dl.so.2,pthread.so.0,rt.so.1} "$folder/runtime"

# NVIDIA's driver loads these, and a container may lack them.
for wanted in "$system"/lib{EGL.so.1,Xext.so.6}; do
  if [[ ! -e $wanted ]]; then
    echo "The bundle has no ${wanted##*/}, which NVIDIA's driver may need in a container." >&2
    continue
  fi
  for library in "$wanted" $(libraries_of "$wanted"); do
    is_runtime "$library" || cp "$library" "$folder/graphics"
  done
done

size_mib=$(du -sm --apparent-size "$folder" | cut -f1)
if ((size_mib >= limit_mib)); then
  echo "$folder has $size_mib MiB, and must have less than $limit_mib." >&2
  exit 1
fi
echo "Wrote $folder ($size_mib MiB). On the machine with the GPU: python3 ${folder##*/}/gpu_check.py"
