/* Runs the bundle "net" with an unreadable page adjacent to each buffer, first before it and then
 * after it, and a workspace of arbitrary bytes. Prints the outputs, which must be the same both
 * times.
 *
 * Arguments: INPUT_FILE... -- OUTPUT_BYTES...    ARGUMENTS(p) expands to p[0], p[1], ... */
#include "net.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MaxBuffers = 32 };

static void *allocateGuarded(size_t bytes, int atEnd, int fillByte) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), inner = (bytes + page - 1) / page * page;
  char *block = mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED || mprotect(block + page, inner, PROT_READ | PROT_WRITE) != 0)
    abort();
  memset(block + page, fillByte, inner);
  return block + page + (atEnd ? inner - bytes : 0);
}

static void *loadReadOnly(const char *path, int atEnd) {
  struct stat status;
  FILE *file = fopen(path, "rb");
  if (!file || stat(path, &status) != 0)
    abort();
  size_t bytes = (size_t)status.st_size, page = (size_t)sysconf(_SC_PAGESIZE);
  char *copy = allocateGuarded(bytes, atEnd, 0xFF);
  size_t skipped = (size_t)copy % page;
  if (fread(copy, 1, bytes, file) != bytes || mprotect(copy - skipped, skipped + bytes, PROT_READ))
    abort();
  fclose(file);
  return copy;
}

int main(int argc, char **argv) {
  void *buffers[2][MaxBuffers];
  int separator = 1;
  while (strcmp(argv[separator], "--") != 0)
    ++separator;
  for (int atEnd = 0; atEnd < 2; ++atEnd) {
    int fillByte = atEnd ? 0xFF : 0x7B;
    void **buffer = buffers[atEnd];
    for (int i = 1; i < argc; ++i)
      if (i != separator)
        *buffer++ = i < separator ? loadReadOnly(argv[i], atEnd)
                                  : allocateGuarded(strtoul(argv[i], NULL, 10), atEnd, fillByte);
    size_t align = NET_WORKSPACE_ALIGN, bytes = (NET_WORKSPACE_SIZE + align - 1) / align * align;
    if (net_run(ARGUMENTS(buffers[atEnd]), allocateGuarded(bytes, atEnd, fillByte)) != 0)
      return 2;
  }
  for (int i = separator + 1; i < argc; ++i) {
    size_t bytes = strtoul(argv[i], NULL, 10);
    if (memcmp(buffers[0][i - 2], buffers[1][i - 2], bytes) != 0)
      return 3;
    fwrite(buffers[0][i - 2], 1, bytes, stdout);
  }
  return 0;
}
