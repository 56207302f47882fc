#!/usr/bin/env bash
# Installs what is missing, and says so first. The Makefile calls it, and sets $TOOLS.
#
#   scripts/setup.sh build   what tank needs to build and run
#   scripts/setup.sh test    that, and the linters, servers and outside judges
#   scripts/setup.sh full    that, and what only `make test-full` needs
#   scripts/setup.sh bench   what the tests need, and the benchmarks' other peers
#
# Debian packages go through apt-get, with sudo where needed. The rest goes into $TOOLS.
# With SETUP=no it installs nothing, and only lists what it would have.
set -euo pipefail
cd "$(dirname "$0")/.."

library_packages=(
  glslang-dev libcurl4-openssl-dev libexpat1-dev libjansson-dev libmicrohttpd-dev libprotobuf-c-dev
  libsqlite3-dev libssl-dev libutf8proc-dev libvulkan-dev libyaml-dev libzip-dev spirv-tools zlib1g-dev
)
build_packages=(
  ca-certificates dpkg-dev g++ gcc make mesa-vulkan-drivers pkg-config protobuf-c-compiler
  "${library_packages[@]}"
)
mlir_packages=(libmlir-22-dev llvm-22-dev)
test_packages=(
  clang-format-22 clang-tidy-22 libclang-rt-22-dev shellcheck
  apache2-utils chromium curl docker-registry fonts-dejavu-core git libcmocka-dev mlir-22-tools
  groff-base locales mandoc mold nginx-light python3-venv qemu-user spirv-headers strace systemd
  time vulkan-validationlayers zsh
  chromium-common # For SwiftShader, and a validation layer that knows today's extensions.
)
full_packages=(clang-22 debootstrap g++-aarch64-linux-gnu lintian munge slurm-wlm)
declare -A services=(
  [docker-registry]=docker-registry [munge]=munge [nginx-light]=nginx [slurm-wlm]='slurmctld slurmd'
)
# Mesa's compilers for real GPUs, and the stand-ins for their kernel drivers. Debian 12's are too old.
mesa_packages=(mesa-drm-shim mesa-vulkan-drivers)
mesa_release=trixie
conda_packages=(mesa-lavapipe oras seaweedfs)
# Debian 13's GCC 14.2 miscompiles what 12 does not, and so does this one.
gcc14_package=gcc_impl_$([[ $(uname -m) == x86_64 ]] && echo linux-64 || echo "linux-$(uname -m)")=14.3

# Says what is missing, and whether to install it.
announce() {
  if [[ ${SETUP:-yes} == no ]]; then
    echo "Missing, and left so because SETUP=no: $*" >&2
    return 1
  fi
  echo "Installing (SETUP=no turns this off): $*" >&2
}

# Debian starts a server as it installs it, and at each boot, on every address. The tests start their
# own on loopback, so the units of servers that are new here are masked first.
keep_services_off() {
  command -v systemctl >/dev/null || return 0
  local package unit
  for package; do
    for unit in ${services[$package]:-}; do
      [[ -e /lib/systemd/system/$unit.service ]] && continue # The user has it already.
      echo "Keeping $unit from starting; \`systemctl unmask $unit\` undoes that." >&2
      "${as_root[@]}" systemctl --quiet mask "$unit.service"
    done
  done
}

install_debian() {
  local package missing=() known=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  announce "Debian packages ${missing[*]}" || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo here. Have root run: apt-get install ${missing[*]}" >&2
      return
    fi
    as_root=(sudo)
  fi
  # One source that is out of reach must not stop what the others have.
  "${as_root[@]}" apt-get update -qq || true
  for package in "${missing[@]}"; do
    if [[ $(apt-cache show --no-all-versions -- "$package" 2>/dev/null) ]]; then
      known+=("$package")
    else
      echo "This system's apt sources have no $package; see docs/install.md." >&2
    fi
  done
  ((${#known[@]})) || return 0
  keep_services_off "${known[@]}"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${known[@]}"
}

# Without apt, the build itself lists what it lacks, and a test that lacks a program is skipped.
install_system() {
  command -v apt-get >/dev/null || return 0
  # Whoever names an MLIR of their own needs none of Debian's.
  [[ ${LLVM_CONFIG:-} ]] || set -- "$@" "${mlir_packages[@]}"
  install_debian "$@"
}

install_python() {
  local venv=$TOOLS/venv
  cmp -s tests/requirements.txt "$venv/requirements.txt" && return
  announce "tests/requirements.txt (6 GB), in $venv" || return 0
  [[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv "$venv"
  "$venv/bin/pip" install -q uv==0.14.0
  local index # uv does not read pip's settings, which may name the only index in reach.
  index=${PIP_INDEX_URL:-$("$venv/bin/pip" config get global.index-url 2>/dev/null || true)}
  [[ -z $index ]] || export UV_DEFAULT_INDEX=${UV_DEFAULT_INDEX:-$index}
  local install=("$venv/bin/uv" pip install -q --system-certs --python "$venv/bin/python")
  "${install[@]}" -r tests/requirements.txt
  "${install[@]}" --no-deps torchrec==1.8.0 # Its own list asks for the CUDA build of fbgemm.
  cp tests/requirements.txt "$venv/requirements.txt"
}

# Takes a folder under $TOOLS, and the packages that it is to hold.
install_conda() {
  local prefix=$TOOLS/$1
  shift
  [[ $(cat "$prefix/packages.txt" 2>/dev/null) == "$*" ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "Without micromamba, the tests that need these will be skipped: $*" >&2
    return
  fi
  announce "conda-forge's $*, in $prefix" || return 0
  micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$@"
  echo "$*" >"$prefix/packages.txt"
}

# Where apt gets Debian from. Without its lists, only the address tells that from another archive.
# shellcheck disable=SC2016 # apt expands the format.
find_mirror() {
  local list=(apt-get indextargets --format '$(REPO_URI)')
  { "${list[@]}" 'Label: Debian' && "${list[@]}" --no-release-info | grep '/debian/$'; } 2>/dev/null |
    sed -n 1p
}

# Empties a folder, and adds to the caller's `options` those that make apt work inside it. That needs
# no root, and the system's own packages and lists stay as they are. Reads lines of "MIRROR SUITE".
start_private_apt() {
  local apt=$1/apt
  rm -rf "$1"
  mkdir -p "$apt"/{lists/partial,archives/partial}
  sed 's,.*,deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] & main,' >"$apt/sources.list"
  options+=(-qq -o Dir::Etc::sourcelist="$apt/sources.list" -o Dir::Etc::sourceparts=-
    -o Dir::State::lists="$apt/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$apt"
    -o Dir::Cache::pkgcache=pkgcache.bin -o Acquire::Languages=none -o APT::Sandbox::User="$(id -un)")
  apt-get "${options[@]}" update
}

unpack_downloads() {
  find "$1/apt" -name '*.deb' -print0 | xargs -0 -I{} dpkg -x {} "$1"
  rm -rf "$1/apt"
}

# Unpacks a later Debian's Mesa, with that Debian's libraries, from the mirror that apt already uses.
install_mesa() {
  local prefix=$TOOLS/mesa wanted="$mesa_release ${mesa_packages[*]}" mirror options=() libraries
  [[ $(cat "$prefix/packages.txt" 2>/dev/null) == "$wanted" ]] && return
  mirror=$(find_mirror) || true
  if [[ -z $mirror ]]; then
    echo "Without a Debian mirror in apt's sources, the tests of GPU compilers will be skipped." >&2
    return
  fi
  announce "${mesa_packages[*]} of $mesa_release-backports, in $prefix" || return 0
  start_private_apt "$prefix" < <(printf '%s\n' "$mirror $mesa_release"{,-backports})
  options+=(-t "$mesa_release-backports")
  mapfile -t libraries < <(apt-cache "${options[@]}" depends --important "${mesa_packages[@]}" |
    sed -n 's/^ *Depends: \(lib.*\)/\1/p' | sort -u)
  (cd "$prefix/apt" && apt-get "${options[@]}" download "${mesa_packages[@]}" "${libraries[@]}")
  unpack_downloads "$prefix"
  echo "$wanted" >"$prefix/packages.txt"
}

# Unpacks this Debian's arm64 libraries, as a sysroot for the cross compiler and for qemu.
# shellcheck disable=SC2016 # apt expands the format.
install_arm64() {
  local prefix=$TOOLS/arm64 packages=("${library_packages[@]}" "${mlir_packages[@]}") sources link
  local options=(-o APT::Architecture=arm64 -o APT::Architectures=arm64)
  [[ $(cat "$prefix/packages.txt" 2>/dev/null) == "${packages[*]}" ]] && return
  sources=$(apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Origin: Debian' 2>/dev/null) || true
  if [[ -z $sources ]]; then
    echo "Without apt's lists of a Debian mirror, the test of arm64 will be skipped." >&2
    return
  fi
  announce "the build's libraries for arm64, in $prefix" || return 0
  start_private_apt "$prefix" < <(sort -u <<<"$sources")
  apt-get "${options[@]}" install --download-only -y --no-install-recommends "${packages[@]}"
  unpack_downloads "$prefix"
  # An absolute link would lead out of the sysroot.
  find "$prefix" -lname '/*' | while read -r link; do ln -sfnr "$prefix$(readlink "$link")" "$link"; done
  echo "${packages[*]}" >"$prefix/packages.txt"
}

case ${1:-} in
  build) install_system "${build_packages[@]}" ;;
  test | full | bench)
    [[ $1 != full ]] || test_packages+=("${full_packages[@]}")
    install_system "${build_packages[@]}" "${test_packages[@]}"
    install_python
    install_mesa
    install_conda conda "${conda_packages[@]}"
    install_conda gcc14 "$gcc14_package"
    [[ $1 != full ]] || install_arm64
    [[ $1 != bench ]] || install_conda llama 'llama.cpp=*=cpu_mkl*' # This build has Vulkan too.
    ;;
  *)
    echo "usage: $0 build|test|full|bench" >&2
    exit 2
    ;;
esac
