/* The interface of net.o, a neural network compiled by Ingot. Do not edit.
 * Target: thumbv7em-unknown-none-eabihf, cortex-m4.
 * The CPU must have: thumb2 hwdiv dsp vfp2sp.
 */
#ifndef _GLOW_BUNDLE_NET_H
#define _GLOW_BUNDLE_NET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef GLOW_SUCCESS
#define GLOW_SUCCESS 0
#endif

#ifndef GLOW_MEM_ALIGN
#define GLOW_MEM_ALIGN(size) __attribute__((aligned(size)))
#define GLOW_GET_ADDR(base, offset) ((uint8_t *)(base) + (offset))
#endif

/* Offsets in the mutable area. */
#define NET_x 0
#define NET_y 64

/* The sizes of the three areas in bytes, and their alignment. */
#define NET_CONSTANT_MEM_SIZE 64
#define NET_MUTABLE_MEM_SIZE 128
#define NET_ACTIVATIONS_MEM_SIZE 64
#define NET_MEM_ALIGN 64

/* Runs the network. constantWeight holds the bytes of net.weights.bin, activations is
 * scratch, and mutableWeight holds these tensors:
 *
 *   x at offset 0: "x", float32[1, 2]
 *   y at offset 64: "y", float32[1, 2]
 */
int net(uint8_t *constantWeight, uint8_t *mutableWeight, uint8_t *activations);

#ifdef __cplusplus
}
#endif

#endif
