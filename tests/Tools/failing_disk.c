/* Preloaded into a tool. Of the calls that change a file, number FAIL_AT kills the process, or with
 * DISK_FULL set is where the disk fills up. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static int injectFailure(void) {
  static int callCount;
  if (++callCount < atoi(getenv("FAIL_AT")))
    return 0;
  if (!getenv("DISK_FULL"))
    raise(SIGKILL);
  return 1;
}

ssize_t write(int descriptor, const void *bytes, size_t count) {
  struct stat status;
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
    return REAL(write)(descriptor, bytes, count);
  if (injectFailure()) {
    errno = ENOSPC;
    return -1;
  }
  /* Short writes put some failures in the middle of a file. */
  return REAL(write)(descriptor, bytes, count > 512 ? count * 3 / 4 : count);
}

int rename(const char *from, const char *to) {
  injectFailure();
  return REAL(rename)(from, to);
}

int remove(const char *path) {
  injectFailure();
  return REAL(remove)(path);
}
