#!/usr/bin/env bash
# Installs what is missing, builds, and runs the C++, lit and Python tests.
source "$(dirname "$0")/common.sh"

build_with_tests

status=0
step "Running the C++ and lit tests"
ctest --test-dir build --parallel "$(nproc)" --timeout 900 --output-on-failure --no-tests=error || status=1
step "Running the Python tests"
pytest || status=1
exit $status
