/* board.h for Linux on Arm, RISC-V and 32-bit x86, with no C library, so that no cross toolchain is
 * needed. */
#include "board.h"

#if defined(__aarch64__)
#define CALL_REGISTER "x8"
#define ARGUMENT(n) "x" #n
#define TRAP "svc 0"
enum { WRITE = 64, EXIT = 93 };
#elif defined(__arm__)
#define CALL_REGISTER "r7"
#define ARGUMENT(n) "r" #n
#define TRAP "svc 0"
enum { WRITE = 4, EXIT = 1 };
#elif defined(__i386__)
#define CALL_REGISTER "eax"
#define ARGUMENT(n) ARGUMENT_##n
#define ARGUMENT_0 "ebx"
#define ARGUMENT_1 "ecx"
#define ARGUMENT_2 "edx"
#define TRAP "int $0x80"
/* The kernel enters _start without a return address on the stack. */
__attribute__((force_align_arg_pointer)) void _start(void);
enum { WRITE = 4, EXIT = 1 };
#else
#define CALL_REGISTER "a7"
#define ARGUMENT(n) "a" #n
#define TRAP "ecall"
enum { WRITE = 64, EXIT = 93 };
#endif

int main(void);

static void system_call(long number, long first, const void *second, long third) {
  register long call __asm__(CALL_REGISTER) = number;
  register long a __asm__(ARGUMENT(0)) = first;
  register const void *b __asm__(ARGUMENT(1)) = second;
  register long c __asm__(ARGUMENT(2)) = third;
  __asm__ volatile(TRAP : "+r"(a), "+r"(call) : "r"(b), "r"(c) : "memory");
}

void board_print(const char *text) {
  long length = 0;
  while (text[length])
    ++length;
  system_call(WRITE, 1, text, length);
}

uint32_t board_ticks(void) { return 0; }

void _start(void) { system_call(EXIT, main(), 0, 0); }
