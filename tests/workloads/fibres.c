/* fibres ENTRY: spins on a stack of its own, entered as one or another coroutine library does it.
 * For x86-64. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void enter_by_jump(void *sp, void (*function)(void));
void enter_by_stub(void *sp, void (*function)(void));
void exit_and_trap(void);

__asm__(".text\n"
        "enter_by_jump: mov %rdi, %rsp; jmp *%rsi\n"
        "exit_and_trap: xor %edi, %edi; call _exit@PLT; hlt\n"
        "enter_by_stub: lea 8(%rdi), %rsp; lea 1f(%rip), %rax; jmp *%rax\n"
        "1: call *%rsi; ud2\n");

__attribute__((noipa)) static void spin(void) {
    for (volatile int i = 0; i < 1000000; i++)
        ;
}

static void fibre(void) {
    while (clock() < CLOCKS_PER_SEC / 20)
        spin();
    exit(0);
}

int main(int count, char **arguments) {
    enum {
        WORDS = 1 << 14
    };
    uintptr_t *sp = (uintptr_t *)calloc(WORDS, sizeof *sp) + WORDS - 65;
    const char *entry = arguments[1];
    *sp = strcmp(entry, "marker") == 0     ? 0xdeaddeaddeaddead
          : strcmp(entry, "function") == 0 ? (uintptr_t)spin
          : strcmp(entry, "trap") == 0     ? (uintptr_t)exit_and_trap
                                           : 0;
    (strcmp(entry, "stub") == 0 ? enter_by_stub : enter_by_jump)(sp, fibre);
    return 1;
}
