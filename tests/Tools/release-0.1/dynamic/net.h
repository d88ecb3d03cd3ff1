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

#ifndef GLOW_BUNDLE_CONFIG_DEFINED
#define GLOW_BUNDLE_CONFIG_DEFINED
typedef struct SymbolTableEntry {
  const char *name;
  uint64_t offset; /* bytes into the mutable area */
  uint64_t size;   /* elements */
  char kind;       /* 1: mutable */
} SymbolTableEntry;

typedef struct BundleConfig {
  uint64_t constantWeightVarsMemSize;
  uint64_t mutableWeightVarsMemSize;
  uint64_t activationsMemSize;
  uint64_t alignment;
  uint64_t numSymbols;
  const SymbolTableEntry *symbolTable;
} BundleConfig;
#endif

/* Read-only. */
extern BundleConfig net_config;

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
