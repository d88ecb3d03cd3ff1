/* Start-up code for any Cortex-M, to go with cortex_m.ld. It needs no C library, and talks to QEMU
 * or a debugger through semihosting. main's result becomes the exit status. */
#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK_COUNT REGISTER(0xE000E018)
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)

enum { SYS_WRITE0 = 0x04, SYS_EXIT = 0x18 };
enum { EXIT_OK = 0x20026, EXIT_ERROR = 0x20023 };

extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

int main(void);

static void semihost(uint32_t call, uintptr_t argument) {
  register uint32_t r0 __asm__("r0") = call;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void stop(uint32_t reason) {
  for (;;)
    semihost(SYS_EXIT, reason);
}

void board_print(const char *text) { semihost(SYS_WRITE0, (uintptr_t)text); }

uint32_t board_ticks(void) { return -SYSTICK_COUNT & 0xFFFFFF; }

static void fault_handler(void) {
  board_print("the processor faulted\n");
  stop(EXIT_ERROR);
}

void reset_handler(void) {
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
  /* The FPU and Helium are off after a reset. */
  COPROCESSOR_ACCESS |= 0xFU << 20;
  __asm__ volatile("dsb\n isb" ::: "memory");
#endif
  const uint32_t *from = data_image;
  for (volatile uint32_t *word = data_start; word < data_end; ++word)
    *word = *from++;
  for (volatile uint32_t *word = bss_start; word < bss_end; ++word)
    *word = 0;

  SYSTICK_RELOAD = 0xFFFFFF;
  SYSTICK_CONTROL = 5; /* Count the processor's clock, with no interrupt. */
  stop(main() == 0 ? EXIT_OK : EXIT_ERROR);
}

/* Other faults escalate to the hard fault, and no interrupt is enabled. */
__attribute__((section(".vectors"), used)) static const struct {
  uint32_t *stack;
  void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {stack_top, reset_handler, fault_handler, fault_handler};
