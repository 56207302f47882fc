#!/bin/sh
# Fails with a list of all that the build needs and cannot find, on any Linux.
#
#     CC=... CXX=... LLVM_CONFIG=... PROTOC_C=... scripts/check-dependencies.sh PKG-CONFIG-MODULE...
set -eu

missing=''
lack() { missing="$missing  $1
"; }
has() { command -v "${1%% *}" >/dev/null; }

has "$CC" || lack "a C compiler: there is no $CC"
has "$CXX" || lack "a C++ compiler: there is no $CXX"
has "$PROTOC_C" || lack "protobuf-c's compiler: there is no $PROTOC_C"

if has pkg-config; then
  for module; do
    pkg-config --exists "$module" || lack "$module, with its headers: pkg-config cannot find it"
  done
else
  lack "pkg-config, to look for: $*"
fi

if ! has "$LLVM_CONFIG"; then
  lack "MLIR 22: there is no $LLVM_CONFIG"
elif version=$($LLVM_CONFIG --version) && [ "${version%%.*}" -lt 22 ]; then
  lack "MLIR 22: $LLVM_CONFIG is from LLVM $version"
else
  includes=$($LLVM_CONFIG --includedir) libraries=$($LLVM_CONFIG --libdir)
  for file in "$includes/llvm/Support/SourceMgr.h" "$libraries/libLLVMSupport.a" \
    "$includes/mlir-c/IR.h" "$libraries/libMLIRCAPIIR.a"; do
    [ -e "$file" ] || lack "MLIR 22's headers and static libraries: there is no $file"
  done
fi

[ -n "$missing" ] || exit 0
{
  printf 'The build needs:\n%s\n' "$missing"
  if has apt-get; then echo "\`make setup\` installs what apt has of these."; fi
  echo "For an MLIR under another prefix: make LLVM_CONFIG=PREFIX/bin/llvm-config"
  echo "For libraries under another prefix, set PKG_CONFIG_PATH. See docs/install.md."
} >&2
exit 1
