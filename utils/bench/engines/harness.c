/* Gives a bundle named `net` one signature for every model. ARGUMENTS is "buffers[0], buffers[1],
 * ...". */
#include "ingot_thread_pool.h"
#include "net.h"

static ingot_pool pool;
static int threads;
static void **buffers;
static _Alignas(NET_WORKSPACE_ALIGN) char workspace[NET_WORKSPACE_SIZE + 1];

void start(void **pointers, int thread_count) {
  buffers = pointers;
  threads = thread_count;
  ingot_pool_start(&pool, threads);
}

void stop(void) { ingot_pool_stop(&pool); }

int run(void) {
  return threads > 1 ? net_run_parallel(ARGUMENTS, workspace, ingot_pool_for, &pool)
                     : net_run(ARGUMENTS, workspace);
}
