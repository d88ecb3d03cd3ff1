# Sourced by the scripts beside it: installs what is missing and builds. Leaves the shell in the
# top directory of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly venv=$PWD/build/venv

step() { printf '\n==> %s\n' "$*"; }

show() {
  step "$*"
  "$@"
}

install_debian_packages() {
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  step "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -q || echo "Some package lists could not be refreshed; continuing with the cached ones."
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qy --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# Installs utils/requirements/$1.txt into build/venv, and puts that first on PATH.
install_python_packages() {
  local requirements=utils/requirements/$1.txt installed=$venv/installed-$1.txt
  if [[ ! -x $venv/bin/pip ]]; then
    install_debian_packages python3-venv
    python3 -m venv "$venv"
  fi
  if ! cmp -s "$requirements" "$installed"; then
    step "Installing into build/venv: $(grep -v '^#' "$requirements" | paste -sd ' ')"
    "$venv/bin/pip" install --quiet -r "$requirements"
    cp "$requirements" "$installed"
  fi
  PATH=$venv/bin:$PATH
}

# Builds the tools into build/bin. The arguments go to CMake.
build() {
  install_debian_packages build-essential cmake ninja-build clang-22 lld-22 llvm-22-dev \
    libflatbuffers-dev flatbuffers-compiler \
    libonnx-dev libprotobuf-dev protobuf-compiler libyaml-cpp-dev libpng-dev libjpeg62-turbo-dev \
    libtiff-dev libwebp-dev libstb-dev libsndfile1-dev libminizip-dev pkgconf \
    libzstd-dev libedit-dev libcurl4-openssl-dev
  step "Building"
  cmake -S . -B build -G Ninja --log-level=WARNING \
    -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache)" -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld \
    -DLLVM_DIR=/usr/lib/llvm-22/lib/cmake/llvm "$@"
  cmake --build build --parallel "$(nproc)"
}

build_with_tests() {
  install_debian_packages llvm-22-tools libgtest-dev libgmock-dev qemu-user qemu-system-arm nodejs \
    gcc-arm-none-eabi gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-arm-linux-gnueabihf libc6-dev-armhf-cross \
    gcc-riscv64-unknown-elf dataset-fashion-mnist file
  install_python_packages test
  build -DINGOT_BUILD_TESTS=ON -DINGOT_WERROR=ON
}
