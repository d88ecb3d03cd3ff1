#!/usr/bin/env bash
# Installs what is missing and builds the tools into build/bin. Arguments go to CMake.
source "$(dirname "$0")/common.sh"

build -DINGOT_BUILD_TESTS=OFF "$@"
