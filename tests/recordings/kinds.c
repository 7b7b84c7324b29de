/* The program of the recordings that `make` writes. It has no C library, so that they hold no code
 * but this. It spends time in the kernel, in generated code and in code without unwind tables,
 * walks an array, and waits for a futex in a variable and for one on its stack. */
enum { CELLS = 1 << 16 };

struct cell {
    long key, value, padding[6];
} cells[CELLS];

struct queue {
    long length;
    int mutex;
} queue;

static inline long system_call(long number, long a, long b, long c, long d) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = -1, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

__attribute__((noipa)) static void wait_for(int *futex, long milliseconds) {
    long time[2] = {0, milliseconds * 1000 * 1000};
    system_call(202, (long)futex, 128, 0, (long)time);
}

__attribute__((noipa)) static void add_up(void) {
    for (unsigned i = 0, at = 1; i < 40 * 1000 * 1000; i++, at = at * 1103515245 + 12345)
        cells[(at >> 8) % CELLS].value += i;
}

__attribute__((noipa)) static void read_zeros(void) {
    long fd = system_call(2, (long)"/dev/zero", 0, 0, 0);
    for (int i = 0; i < 400; i++)
        system_call(0, fd, (long)cells, sizeof cells, 0);
}

__attribute__((noipa)) static void run_generated_code(void) {
    /* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
    static const char code[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
    static const char line[] = "10000000 b count down\n";
    static char path[32] = "/tmp/perf-";
    long pid = system_call(39, 0, 0, 0, 0), end = 10;
    for (long rest = pid; rest; rest /= 10)
        end++;
    for (long at = end; pid; pid /= 10)
        path[--at] = (char)('0' + pid % 10);
    __builtin_memcpy(path + end, ".map", 4);
    system_call(1, system_call(2, (long)path, 01101, 0600, 0), (long)line, sizeof line - 1, 0);
    void *memory = (void *)system_call(9, 0x10000000, 4096, 7, 0x32);
    __builtin_memcpy(memory, code, sizeof code);
    ((void (*)(long))memory)(150 * 1000 * 1000);
}

/* A recording with raw stacks would hold a copy of it. */
static void cover_vdso(void) {
    static long entries[128];
    system_call(0, system_call(2, (long)"/proc/self/auxv", 0, 0, 0), (long)entries, sizeof entries, 0);
    for (long *entry = entries; *entry; entry += 2)
        if (entry[0] == 33)
            system_call(9, entry[1], 8192, 5, 0x32);
}

void without_tables(long rounds);
__asm__(".type without_tables, @function\n"
        "without_tables: push %rbp\n"
        "mov %rsp, %rax\n"
        "and $-64, %rsp\n"
        "mov $1, %ebp\n"
        "lea 1f(%rip), %rcx\n"
        "lea 2f(%rip), %rdx\n"
        "1: dec %rdi\n"
        "cmovz %rdx, %rcx\n"
        "jmp *%rcx\n"
        "2: mov %rax, %rsp\n"
        "pop %rbp\n"
        "ret\n"
        ".size without_tables, . - without_tables");

__attribute__((force_align_arg_pointer)) void _start(void) {
    __asm__(".cfi_undefined rip");
    int on_stack = 0;
    cover_vdso();
    wait_for(&queue.mutex, 200);
    wait_for(&on_stack, 100);
    read_zeros();
    add_up();
    run_generated_code();
    without_tables(50 * 1000 * 1000);
    system_call(60, 0, 0, 0, 0);
}
