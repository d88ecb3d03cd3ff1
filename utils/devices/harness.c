/* Runs the bundle `net` once between guard patterns. It prints the stack bytes that were used, the
 * clock ticks, and each output in hexadecimal. buffers.h defines INPUTS and OUTPUTS as lists of
 * X(name, bytes), ARGUMENTS and IN_PLACE_ARGUMENTS. */
#include "board.h"
#include "buffers.h"
#include "net.h"

enum { GUARD = 64, PATTERN = 0xA5, STACK_PROBE_BYTES = 32768 };

#define X(name, bytes) extern const uint8_t name[bytes];
INPUTS
#undef X

#define WRITTEN OUTPUTS X(workspace, NET_WORKSPACE_SIZE)
#define X(name, bytes) static _Alignas(GUARD) uint8_t name[GUARD + (bytes) + GUARD];
WRITTEN
#undef X

static void fill_with_pattern(volatile uint8_t *area, uint32_t bytes) {
  while (bytes--)
    area[bytes] = PATTERN;
}

static int is_intact(const uint8_t *area, uint32_t bytes) {
  for (int i = 0; i < GUARD; ++i)
    if (area[i] != PATTERN || area[GUARD + bytes + i] != PATTERN)
      return 0;
  return 1;
}

static void print_bytes(const uint8_t *bytes, uint32_t count) {
  char text[129];
  while (count) {
    char *end = text;
    for (; count && end < text + 128; --count, ++bytes) {
      *end++ = "0123456789abcdef"[*bytes >> 4];
      *end++ = "0123456789abcdef"[*bytes & 15];
    }
    *end = 0;
    board_print(text);
  }
  board_print("\n");
}

/* If the header allows input0 and output0 to be one buffer, that must give the same output. */
static int is_equal_in_place(void) {
#if NET_IN_PLACE
  enum { OUTPUT_BYTES = sizeof output0 - 2 * GUARD };
  static _Alignas(8) volatile uint8_t shared[sizeof input0 + OUTPUT_BYTES];
  for (uint32_t i = 0; i < sizeof input0; ++i)
    shared[i] = input0[i];
  net_run(IN_PLACE_ARGUMENTS, workspace + GUARD);
  for (uint32_t i = 0; i < OUTPUT_BYTES; ++i)
    if (shared[i] != output0[GUARD + i])
      return 0;
#endif
  return 1;
}

int main(void) {
#ifdef TRAP_UNALIGNED_ACCESS
  /* UNALIGN_TRP in a Cortex-M's Configuration and Control Register. */
  *(volatile uint32_t *)0xE000ED14 |= 1U << 3;
#endif
#define X(name, bytes) fill_with_pattern(name, sizeof name);
  WRITTEN
#undef X
  volatile uint8_t *top;
#ifdef __arm__
  /* GCC has the built-in only from version 14. */
  __asm__ volatile("mov %0, sp" : "=r"(top));
#else
  top = __builtin_stack_address();
#endif
  volatile uint8_t *lowest = top - STACK_PROBE_BYTES;
  for (volatile uint8_t *byte = lowest; byte < top; ++byte)
    *byte = PATTERN;

  uint32_t start = board_ticks();
  int status = net_run(ARGUMENTS, workspace + GUARD);
  uint32_t ticks = board_ticks_since(start);
  while (lowest < top && *lowest == PATTERN)
    ++lowest;
  if (!is_equal_in_place()) {
    board_print("the output differs when it aliases the input\n");
    return 1;
  }

#define X(name, bytes)                                                                             \
  if (!is_intact(name, bytes)) {                                                                   \
    board_print("the bundle wrote outside " #name "\n");                                           \
    return 1;                                                                                      \
  }
  WRITTEN
#undef X
  board_print_number(top - lowest);
  board_print("\n");
  board_print_number(ticks);
  board_print("\n");
#define X(name, bytes) print_bytes(name + GUARD, bytes);
  OUTPUTS
#undef X
  return status;
}
