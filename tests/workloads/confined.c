/* Usage: confined MODE. Allocates where there is no room for a library to do as it likes, and prints
 * "ok".
 *
 *   filter    in a new thread and a child, with every system call but write and exit fatal
 *   strict    in seccomp's strict mode, which also forbids reading the time-stamp counter
 *   switched  on a stack that it switched to behind the unwind tables' back, below a guard page
 *   stack     prints instead how many bytes of stack malloc and mmap need
 *   chroot    starts /bin/true in the root that the next word names
 *   generated through generated code that keeps the frame pointer */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define ALLOW(call)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

enum {
    PAGE = 4096,
    PAINTED = 16384,
    PAINT = 0x5a,
};

static void *volatile sink;

APART static void job(void) {
    volatile char wide[8 * PAGE];
    wide[0] = 1;
    for (int i = 0; i < 1000; i++)
        free(sink = malloc(640));
    wide[1] = wide[0];
}

/* The allocator makes system calls of its own the first time. */
static void warm_up(void) {
    free(sink = malloc(640));
}

static void forbid_calls(void) {
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ALLOW(write), ALLOW(exit),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &program))
        exit(2);
}

static void *filtered_job(void *unused) {
    warm_up();
    forbid_calls();
    job();
    syscall(SYS_exit, 0);
    return unused;
}

static int filter(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, filtered_job, NULL);
    pthread_join(thread, NULL);
    int status = 1;
    if (!fork())
        filtered_job(NULL);
    wait(&status);
    return status;
}

static int strict(void) {
    warm_up();
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
        return 2;
    job();
    return (int)syscall(SYS_exit, write(1, "ok\n", 3) != 3);
}

APART static int switched(void) {
    volatile char wide[PAGE]; /* so the tables lead far above the new stack */
    char *stack = mmap(NULL, 32 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + 16 * PAGE, 16 * PAGE, PROT_NONE);
    wide[0] = 0;
#ifdef __x86_64__
    void (*function)(void) = warm_up;
    char *top = stack + 16 * PAGE;
    __asm__ volatile("mov %%rsp, %%rbx; mov %1, %%rsp; call *%0; mov %%rbx, %%rsp"
                     : "+a"(function), "+d"(top)
                     :
                     : "rbx", "rcx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory");
#endif
    return wide[0];
}

APART static void allocate_and_map(void) {
    free(sink = malloc(640));
    munmap(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
    sink = NULL;
}

static volatile char *painted;

APART static void paint(void) {
    volatile char room[PAINTED];
    for (int i = 0; i < PAINTED; i++)
        room[i] = PAINT;
    __asm__ volatile("" : "=r"(painted) : "0"(room));
}

static volatile int stack_used;

/* In a handler the library takes its longest way, with a copy of the stack. */
static void measure_stack(int number) {
    paint();
    allocate_and_map();
    int unused = 0;
    while (painted[unused] == PAINT)
        unused++;
    stack_used = PAINTED - unused > stack_used ? PAINTED - unused : stack_used;
}

/* It calls its argument. */
#if defined(__x86_64__)
static const unsigned char generated_code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
static const unsigned generated_code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
                                          0xd65f03c0};
#endif

APART static int call_generated(void) {
    char *code =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, generated_code, sizeof generated_code);
    __builtin___clear_cache(code, code + sizeof generated_code);
    ((void (*)(void (*)(void)))code)(job);
    sink = NULL;
    return 0;
}

int main(int argc, char **argv) {
    const char *mode = argv[1];
    if (strcmp(mode, "stack") == 0) {
        warm_up();
        measure_stack(0);
        signal(SIGUSR1, measure_stack);
        raise(SIGUSR1);
        return printf("%d\n", stack_used) < 0;
    }
    if (strcmp(mode, "chroot") == 0)
        return chroot(argv[2]) || execl("/bin/true", "true", (char *)NULL);
    int failure = strcmp(mode, "filter") == 0     ? filter()
                  : strcmp(mode, "strict") == 0   ? strict()
                  : strcmp(mode, "switched") == 0 ? switched()
                                                  : call_generated();
    return failure || puts("ok") < 0;
}
