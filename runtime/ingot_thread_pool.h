/* A header-only thread pool for NAME_run_parallel, in C99 and C++. Link with -pthread.
 *
 *     ingot_pool pool;
 *     ingot_pool_start(&pool, 4);
 *     net_run_parallel(input, output, workspace, ingot_pool_for, &pool);
 *     ingot_pool_stop(&pool);
 *
 * A pool serves one run at a time. Its workers spin between layers, and sleep between runs. After
 * fork(), the child can use and stop its copy of the pool, which starts new workers on first use.
 */
#ifndef INGOT_THREAD_POOL_H
#define INGOT_THREAD_POOL_H

#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <unistd.h>

#ifndef INGOT_PARALLEL_FOR_DEFINED
#define INGOT_PARALLEL_FOR_DEFINED
typedef void (*ingot_task)(void *context, size_t begin, size_t end);
/* Calls task on ranges that cover [0, count) once, on any threads, and returns when all are done.
 */
typedef void (*ingot_parallel_for)(void *pool, ingot_task task, void *context, size_t count);
#endif

#define INGOT_POOL_MAX_THREADS 64
#define INGOT_POOL_SPINS 4096

struct ingot_pool;

typedef struct {
  struct ingot_pool *pool;
  pthread_t thread;
  size_t index;
  char padding[64]; /* keeps finished_round off other workers' cache lines */
  unsigned finished_round;
} ingot_worker;

/* Starting a round moves one cache line to each worker, and finishing it moves one back. */
typedef struct ingot_pool {
  ingot_task task; /* null tells the workers to stop */
  void *context;
  size_t count;
  size_t threads;
  unsigned round;
  unsigned sleeper_count;
  pid_t process_id; /* of the process that has the workers */
  pthread_mutex_t mutex;
  pthread_cond_t round_started;
  ingot_worker workers[INGOT_POOL_MAX_THREADS];
} ingot_pool;

static inline void ingot_pool_pause(void) {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

/* fork() copies no worker, and may copy the mutex while one holds it. This is a system call, so it
 * is made only on paths that enter the kernel anyway. */
static inline int ingot_pool_is_forked(const ingot_pool *pool) {
  return getpid() != pool->process_id;
}

/* The partition is static, so that a thread finds the rows it wrote for one layer in its cache. */
static inline void ingot_pool_run_range(const ingot_pool *pool, size_t index) {
  size_t begin = pool->count * index / pool->threads;
  size_t end = pool->count * (index + 1) / pool->threads;
  if (begin < end)
    pool->task(pool->context, begin, end);
}

static inline void ingot_pool_wait_for_round(ingot_pool *pool, unsigned finished_round) {
  int spin;
  for (spin = 0; spin < INGOT_POOL_SPINS; ++spin) {
    if (__atomic_load_n(&pool->round, __ATOMIC_ACQUIRE) != finished_round)
      return;
    ingot_pool_pause();
  }
  pthread_mutex_lock(&pool->mutex);
  __atomic_add_fetch(&pool->sleeper_count, 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(&pool->round, __ATOMIC_SEQ_CST) == finished_round)
    pthread_cond_wait(&pool->round_started, &pool->mutex);
  __atomic_sub_fetch(&pool->sleeper_count, 1, __ATOMIC_SEQ_CST);
  pthread_mutex_unlock(&pool->mutex);
}

static inline void *ingot_pool_run_worker(void *argument) {
  ingot_worker *worker = (ingot_worker *)argument;
  ingot_pool *pool = worker->pool;
  unsigned finished_round;
  for (finished_round = 0;; ++finished_round) {
    ingot_pool_wait_for_round(pool, finished_round);
    if (!pool->task)
      return argument;
    ingot_pool_run_range(pool, worker->index);
    __atomic_store_n(&worker->finished_round, finished_round + 1, __ATOMIC_RELEASE);
  }
}

static inline void ingot_pool_begin_round(ingot_pool *pool, ingot_task task) {
  pool->task = task;

  __atomic_add_fetch(&pool->round, 1, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&pool->sleeper_count, __ATOMIC_SEQ_CST) && !ingot_pool_is_forked(pool)) {
    pthread_mutex_lock(&pool->mutex);
    pthread_cond_broadcast(&pool->round_started);
    pthread_mutex_unlock(&pool->mutex);
  }
}

/* Returns 0 if this process has no workers to wait for. */
static inline int ingot_pool_wait_for_workers(ingot_pool *pool) {
  unsigned spins = 0;
  size_t index;
  for (index = 1; index < pool->threads; ++index) {
    while (__atomic_load_n(&pool->workers[index].finished_round, __ATOMIC_ACQUIRE) != pool->round) {
      if (++spins < INGOT_POOL_SPINS)
        ingot_pool_pause();
      else if (ingot_pool_is_forked(pool))
        return 0;
      else
        sched_yield();
    }
  }
  return 1;
}

/* Starts a pool of `threads`, including the caller. Returns how many it has, which is fewer if
 * pthread_create fails. The pool must not move until it is stopped. */
static inline int ingot_pool_start(ingot_pool *pool, int threads) {
  pool->round = pool->sleeper_count = 0;
  pool->process_id = getpid();
  pthread_mutex_init(&pool->mutex, NULL);
  pthread_cond_init(&pool->round_started, NULL);
  pool->threads = 1;
  while ((int)pool->threads < threads && pool->threads < INGOT_POOL_MAX_THREADS) {
    ingot_worker *worker = &pool->workers[pool->threads];
    worker->pool = pool;
    worker->index = pool->threads;
    worker->finished_round = 0;
    if (pthread_create(&worker->thread, NULL, ingot_pool_run_worker, worker) != 0)
      break;
    ++pool->threads;
  }
  return (int)pool->threads;
}

/* An ingot_parallel_for, whose first argument is an ingot_pool. */
static inline void ingot_pool_for(void *argument, ingot_task task, void *context, size_t count) {
  ingot_pool *pool = (ingot_pool *)argument;
  size_t index;
  pool->context = context;
  pool->count = count;
  ingot_pool_begin_round(pool, task);
  ingot_pool_run_range(pool, 0);
  if (ingot_pool_wait_for_workers(pool))
    return;
  for (index = 1; index < pool->threads; ++index)
    ingot_pool_run_range(pool, index);
  ingot_pool_start(pool, (int)pool->threads);
}

static inline void ingot_pool_stop(ingot_pool *pool) {
  size_t index;
  if (ingot_pool_is_forked(pool))
    return;
  ingot_pool_begin_round(pool, NULL);
  for (index = 1; index < pool->threads; ++index)
    pthread_join(pool->workers[index].thread, NULL);
  pthread_cond_destroy(&pool->round_started);
  pthread_mutex_destroy(&pool->mutex);
}

#endif
