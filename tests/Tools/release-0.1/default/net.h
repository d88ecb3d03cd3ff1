/* The interface of net.o, a neural network compiled by Ingot. Do not edit.
 * Target: x86_64-pc-linux-gnu, x86-64.
 * The CPU must have: sse2.
 */
#ifndef INGOT_BUNDLE_net_H
#define INGOT_BUNDLE_net_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef INGOT_PARALLEL_FOR_DEFINED
#define INGOT_PARALLEL_FOR_DEFINED
typedef void (*ingot_task)(void *context, size_t begin, size_t end);
/* Calls task on ranges that cover [0, count) once, on any threads, and returns when all are done.
 */
typedef void (*ingot_parallel_for)(void *pool, ingot_task task, void *context, size_t count);
#endif

/* Scratch memory, in bytes. It needs no initialization. */
#define NET_WORKSPACE_SIZE 64
#define NET_WORKSPACE_ALIGN 64

/* The number of elements in each tensor. */
#define NET_INPUT0_COUNT 2
#define NET_OUTPUT0_COUNT 2

/* Runs the network. Tensors are dense and row-major, and must not overlap.
 *
 *   input0: "x", float32[1, 2]
 *   output0: "y", float32[1, 2]
 *
 * Returns 0, or 1 if an index in the data is out of range, or 2 if a loop outran its outputs.
 * Calls with separate workspaces may run at once. */
int net_run(const float *input0, float *output0, void *workspace);

/* The same results, on the caller's threads. ingot_thread_pool.h has a parallel_for. */
int net_run_parallel(const float *input0, float *output0, void *workspace,
                     ingot_parallel_for parallel_for, void *pool);

/* Whether this CPU has the instructions that the code uses. */
int net_cpu_supported(void);

#ifdef __cplusplus
}
#endif

#endif
