#!/usr/bin/env bash
# Installs what is missing and builds; then profiles, compiles, links and runs a classifier.
#
#   utils/demo.sh                    the Fashion-MNIST network in examples/fashion
#   utils/demo.sh resnet50 [IMAGES]  ResNet-50 from huggingface.co, on a directory of images
if [[ $# -gt 2 || $# -gt 0 && $1 != resnet50 ]]; then
  echo "usage: $0 [resnet50 [DIR_OF_IMAGES]]" >&2
  exit 1
fi
images=
if [[ $# -eq 2 ]]; then
  [[ -d $2 ]] || { echo "error: '$2' is not a directory; name one that holds PNG or JPEG images" >&2; exit 1; }
  images=$(realpath "$2")
fi
source "$(dirname "$0")/common.sh"

build -DINGOT_BUILD_TESTS=OFF
install_python_packages demo
if (($#)); then
  install_python_packages export
  utils/demo/run.sh resnet50 build/demo/resnet50 "$images"
else
  install_debian_packages dataset-fashion-mnist
  utils/demo/run.sh fashion build/demo/fashion
fi
