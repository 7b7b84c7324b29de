/* Spins at the end of call chains of every shape that is hard to unwind.
 *
 *     shapes MILLISECONDS SHAPE...
 *
 * Each shape spins for that much CPU time, in `spin`. With 0, each runs just once. */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#if defined(__clang__)
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
/* After a call, so that it is no tail call. */
#define STAY() __asm__ volatile("" ::: "memory")
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

enum {
    SIDE_STACK = 32768
};

static long milliseconds;

FRAME void spin(void) {
    for (long i = milliseconds ? 1000000 : 3; i > 0; i--)
        STAY();
}

FRAME void inner(void) {
    spin();
    STAY();
}

FRAME void shape_plain(void) {
    inner();
    STAY();
}

FRAME void recurse(int depth) {
    if (depth)
        recurse(depth - 1);
    else
        spin();
    STAY();
}

FRAME void shape_recursion(void) {
    recurse(100);
    STAY();
}

FRAME void shape_large(void) {
    char bytes[40000];
    for (size_t i = 0; i < sizeof bytes; i += 2048)
        bytes[i] = 1;
    KEEP(bytes);
    inner();
    STAY();
}

FRAME void shape_too_deep(void) {
    char bytes[100000];
    memset(bytes, 1, sizeof bytes);
    KEEP(bytes);
    inner();
    STAY();
}

FRAME void realigned(size_t size) {
    _Alignas(64) char aligned[64];
    char *more = alloca(size);
    KEEP(aligned);
    KEEP(more);
    inner();
    STAY();
}

FRAME void shape_realigned(void) {
    char *bytes = alloca(100 + (size_t)(milliseconds & 8));
    KEEP(bytes);
    realigned(200 + (size_t)(milliseconds & 8));
    STAY();
}

FRAME double variadic(int count, ...) {
    va_list list;
    va_start(list, count);
    double kept = va_arg(list, double);
    inner();
    kept *= va_arg(list, int);
    va_end(list);
    return kept;
}

FRAME void shape_variadic(void) {
    volatile double result = variadic(2, 1.5, 3);
    (void)result;
}

FRAME int compare(const void *a, const void *b) {
    spin();
    return *(const int *)a - *(const int *)b;
}

FRAME void shape_callback(void) {
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof *numbers, compare);
    STAY();
}

FRAME void shape_vdso(void) {
    struct timespec now;
    for (int i = milliseconds ? 2000 : 1; i > 0; i--)
        clock_gettime(CLOCK_MONOTONIC, &now);
    STAY();
}

FRAME void handler(int number) {
    spin();
    STAY();
}

static void handle_signal(int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    sigaction(SIGUSR1, &action, NULL);
}

FRAME void shape_signal(void) {
    handle_signal(0);
    raise(SIGUSR1);
    STAY();
}

FRAME void shape_siginfo(void) {
    handle_signal(SA_SIGINFO);
    raise(SIGUSR1);
    STAY();
}

static void use_signal_stack(char *bytes, size_t size) {
    memset(bytes, 0, size);
    sigaltstack(&(stack_t){.ss_sp = bytes, .ss_size = size}, NULL);
    handle_signal(SA_ONSTACK);
}

FRAME void shape_altstack(void) {
    static char bytes[SIDE_STACK];
    use_signal_stack(bytes, sizeof bytes);
    raise(SIGUSR1);
    STAY();
}

static jmp_buf escape;

FRAME __attribute__((noreturn)) void never_returns(void) {
    inner();
    longjmp(escape, 1);
}

FRAME void shape_noreturn(void) {
    if (!setjmp(escape))
        never_returns();
}

FRAME void shape_vfork(void) {
    inner();
    if (vfork() == 0)
        _exit(0);
    wait(NULL);
    STAY();
}

FRAME void *thread_main(void *unused) {
    for (int i = milliseconds ? 20 : 1; i > 0; i--)
        inner();
    return NULL;
}

FRAME void shape_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, thread_main, NULL);
    pthread_join(thread, NULL);
}

#ifdef __GLIBC__
FRAME void coroutine(void) {
    inner();
    STAY();
}

FRAME void shape_coroutine(void) {
    static char bytes[SIDE_STACK];
    ucontext_t caller, context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = bytes, .ss_size = sizeof bytes};
    context.uc_link = &caller;
    makecontext(&context, coroutine, 0);
    swapcontext(&caller, &context);
    STAY();
}
#endif

/* Generated code that keeps a frame pointer and calls its argument. */
#if defined(__x86_64__)
static const unsigned char generated[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#elif defined(__i386__)
static const unsigned char generated[] = {0x55, 0x89, 0xe5, 0x50, 0x50,
                                          0xff, 0x55, 0x08, 0xc9, 0xc3};
#elif defined(__aarch64__)
static const unsigned generated[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
static const unsigned generated[] = {0xe92d4800, 0xe1a0b00d, 0xe12fff30, 0xe8bd8800};
#endif

FRAME void shape_jit(void) {
    static char *code;
    if (!code) {
        code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                    0);
        memcpy(code, generated, sizeof generated);
        __builtin___clear_cache(code, code + sizeof generated);
    }
    ((void (*)(void (*)(void)))code)(inner);
    STAY();
}

#define SHAPE(name)                                                                                \
    { #name, shape_##name }

static const struct {
    const char *name;
    void (*run)(void);
} shapes[] = {
    SHAPE(plain),     SHAPE(recursion), SHAPE(large), SHAPE(too_deep), SHAPE(realigned),
    SHAPE(variadic),  SHAPE(callback),  SHAPE(vdso),  SHAPE(signal),   SHAPE(siginfo),
    SHAPE(altstack),  SHAPE(noreturn),  SHAPE(vfork), SHAPE(thread),   SHAPE(jit),
#ifdef __GLIBC__
    SHAPE(coroutine),
#endif
};

static long cpu_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int main(int count, char **arguments) {
    milliseconds = count > 1 ? atol(arguments[1]) : 0;
    for (int i = 2; i < count; i++) {
        size_t found = 0;
        while (strcmp(shapes[found].name, arguments[i]) != 0)
            if (++found == sizeof shapes / sizeof *shapes)
                return 2;
        long end = cpu_milliseconds() + milliseconds;
        do
            shapes[found].run();
        while (cpu_milliseconds() < end);
    }
    return 0;
}
