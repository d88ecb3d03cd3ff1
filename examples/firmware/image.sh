#!/usr/bin/env bash
# From the model to a running image, once everything is installed: image.sh CPU OUTPUT_DIR
source "$(dirname "$0")/../../utils/common.sh"
PATH=${INGOT_BUILD_DIR:-$PWD/build}/bin:$PATH
readonly cpu=$1 out=$2 model=examples/fashion/fashion.onnx

case $cpu in
  cortex-m0plus | cortex-m3) board=mps2-an385 abi=eabi ;;
  cortex-m4) board=mps2-an386 abi=eabihf ;;
  cortex-m7) board=mps2-an500 abi=eabihf ;;
  cortex-m33 | cortex-m55) board=mps3-an547 abi=eabihf ;;
  *)
    echo "error: there is no board here for '$cpu'; name cortex-m0plus, -m3, -m4, -m7, -m33 or -m55" >&2
    exit 1
    ;;
esac

utils/demo_data.py firmware "$out"
show model-profiler -m $model -input-dataset="$out/calibration.npy" -dump-profile="$out/profile.yaml"
show model-compiler -m $model -load-profile="$out/profile.yaml" -convert-placeholders -mcpu="$cpu" \
  -emit-bundle="$out"
show clang-22 --target=arm-none-$abi -mcpu="$cpu" -O2 -ffreestanding -nostdlib -fuse-ld=lld \
  -Iruntime/firmware -I"$out" -T runtime/firmware/cortex_m.ld runtime/firmware/cortex_m.c \
  examples/firmware/main.c "$out/fashion.o" -o "$out/fashion.elf"
show qemu-system-arm -M $board -display none -monitor none -serial none -semihosting -icount shift=0 \
  -kernel "$out/fashion.elf"
