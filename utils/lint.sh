#!/usr/bin/env bash
# Checks formatting, lint and types. Builds first, because clang-tidy reads generated headers.
source "$(dirname "$0")/common.sh"

install_debian_packages git clang-format-22 clang-tidy-22
build_with_tests

status=0
check() {
  step "$*"
  "$@" || status=1
}

check xargs -0 clang-format-22 --dry-run --Werror < <(git ls-files -z '*.c' '*.cpp' '*.h')
check ruff format --check
check ruff check
check mypy
check run-clang-tidy-22 -p build -j "$(nproc)" -quiet -source-filter "(?!.*(\.pb\.cc|\.cxx)$)"
exit $status
