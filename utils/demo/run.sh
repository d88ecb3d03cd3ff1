#!/usr/bin/env bash
# The demo itself, once everything is installed: run.sh fashion|resnet50 OUTPUT_DIR [IMAGES]
source "$(dirname "$0")/../common.sh"
PATH=${INGOT_BUILD_DIR:-$PWD/build}/bin:$PATH
readonly out=$2

# compare MODEL INPUT_SIZE CLASSES [LABELS]
compare() {
  show model-compiler -m "$1" -network-name=float_net -emit-bundle="$out"
  show model-compiler -m "$1" -network-name=int8_net -emit-bundle="$out" -load-profile="$out/profile.yaml"
  local objects=("$out/float_net.o" "$out/int8_net.o") sizes
  show cc -O2 -I"$out" -DINPUT_SIZE="$2" -DCLASSES="$3" utils/demo/compare.c "${objects[@]}" -lm -o "$out/compare"
  mapfile -t sizes < <(stat -c %s "${objects[@]}")
  show "$out/compare" "${sizes[@]}" "$out/samples.bin" "${@:4}"
}

fashion() {
  local model=examples/fashion/fashion.onnx
  utils/demo_data.py fashion "$out"
  show model-profiler -m $model -input-dataset="$out/calibration.npy" -dump-profile="$out/profile.yaml"
  compare $model $((28 * 28)) 10 "$out/labels.bin"
}

resnet50() {
  local model=build/models/resnet50.onnx images=${1:-$out/images}
  mkdir -p "$out"
  [[ -f $model ]] || show utils/export_models.py resnet50
  [[ $1 ]] || utils/demo_data.py sample-images "$images"
  show model-profiler -m $model -input-dataset="$images" -use-imagenet-normalization -dump-profile="$out/profile.yaml"
  show image-classifier -m $model -input-image-dir="$images" -use-imagenet-normalization \
    -load-profile="$out/profile.yaml" -compute-softmax -labels=build/models/imagenet-labels.txt
  utils/demo_data.py images "$out" "$images"
  compare $model $((3 * 224 * 224)) 1000
}

"$1" "${3:-}"
