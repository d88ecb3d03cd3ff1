/* What a program needs from a board to report its results. */
#ifndef INGOT_BOARD_H
#define INGOT_BOARD_H

#include <stdint.h>

void board_print(const char *text);

/* Processor clock ticks, modulo 2^24. */
uint32_t board_ticks(void);

static inline uint32_t board_ticks_since(uint32_t start) {
  return (board_ticks() - start) & 0xFFFFFF;
}

/* Prints in decimal, without the division that small cores lack. */
static inline void board_print_number(uint32_t value) {
  static const uint32_t powers[] = {1000000000, 100000000, 10000000, 1000000, 100000,
                                    10000,      1000,      100,      10,      1};
  char text[11], *end = text;
  for (int index = 0; index < 10; ++index) {
    for (*end = '0'; value >= powers[index]; value -= powers[index])
      ++*end;
    if (*end != '0' || end != text || index == 9)
      ++end;
  }
  *end = 0;
  board_print(text);
}

#endif
