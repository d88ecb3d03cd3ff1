#!/usr/bin/env bash
# Installs what is missing and builds; then makes a Cortex-M image and runs it under QEMU.
#
#   examples/firmware/run.sh [CPU]    by default cortex-m4
source "$(dirname "$0")/../../utils/common.sh"

build -DINGOT_BUILD_TESTS=OFF
install_python_packages demo
install_debian_packages dataset-fashion-mnist qemu-system-arm
examples/firmware/image.sh "${1:-cortex-m4}" build/demo/firmware
