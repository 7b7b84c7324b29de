/* A JIT for x86-64 whose code keeps no frame pointer, and has the lines of `countdown` below.
 *
 * Usage: lined_jit MODE SECONDS
 *   tables   a jitdump with unwind tables, for a frame whose size no instruction tells
 *   hidden   the same without the tables
 *   biased   a frame that the instructions tell, and lines as V8 and LLVM write them
 *   intel    that code through Intel's JIT API, if built with -DINTEL */
#include "spin.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef INTEL
#include <jitprofiling.h>
#endif

static const unsigned first_line = __LINE__ + 1;
void countdown(volatile long turns) {
    while (--turns) { /* the hot line */
    }
}

/* push %rbp; xor %ebp,%ebp; sub %rsi,%rsp; 1: dec %rdi; jnz 1b; add %rsi,%rsp; pop %rbp; ret */
static const uint8_t opaque[] = {0x55, 0x31, 0xed, 0x48, 0x29, 0xf4, 0x48, 0xff,
                                 0xcf, 0x75, 0xfb, 0x48, 0x01, 0xf4, 0x5d, 0xc3};
/* The same, with three bytes of nop in place of the sub and the add. */
static const uint8_t plain[] = {0x55, 0x31, 0xed, 0x0f, 0x1f, 0x00, 0x48, 0xff,
                                0xcf, 0x75, 0xfb, 0x0f, 0x1f, 0x00, 0x5d, 0xc3};
static const unsigned line_starts[] = {0, 6, 11, sizeof plain};

enum {
    FRAME = 64
};

/* .eh_frame for `opaque`, which it follows. */
static const uint8_t tables[] = {
    20,   0,    0,    0,  0,    0,    0,  0, 1,    'z',  'R',  0,    1,    0x78, 16, 1,
    0x1b, 0x0c, 7,    8,  0x90, 1,    0,  0, 28,   0,    0,    0,    28,   0,    0,  0,
    0xd0, 0xff, 0xff, 0xff, 16, 0,    0,  0, 0,    0x41, 0x0e, 16,   0x86, 2,    0x45, 0x0e,
    16 + FRAME, 0x48, 0x0e, 16, 0x41, 0x0e, 8, 0xc6, 0, 0, 0, 0};

static FILE *dump;

static void put(uint64_t word) {
    fwrite(&word, sizeof word, 1, dump);
}

static void begin_record(uint64_t kind, uint64_t size) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    put((16 + size) << 32 | kind);
    put((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec);
}

static void write_dump(const char *mode, const uint8_t *code) {
    char path[64];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    dump = fopen(path, "w+");
    uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, (uint32_t)getpid()};
    fwrite(header, sizeof header, 1, dump);
    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        abort();
    begin_record(2, 16 + 3 * (16 + sizeof __FILE__));
    put((uintptr_t)code);
    put(3);
    for (unsigned i = 0; i < 3; i++) {
        put((uintptr_t)code + line_starts[i] + (strcmp(mode, "biased") == 0 ? 64 : 0));
        put(first_line + i);
        fwrite(__FILE__, sizeof __FILE__, 1, dump);
    }
    if (strcmp(mode, "tables") == 0) {
        begin_record(4, 24 + sizeof tables);
        put(sizeof tables);
        put(0);
        put(0);
        fwrite(tables, sizeof tables, 1, dump);
    }
    begin_record(0, 40 + sizeof "countdown" + sizeof plain);
    uint64_t load[] = {0, (uintptr_t)code, (uintptr_t)code, sizeof plain, 1};
    fwrite(load, sizeof load, 1, dump);
    fwrite("countdown", sizeof "countdown", 1, dump);
    fwrite(code, sizeof plain, 1, dump);
    fflush(dump);
}

static void tell_intel(uint8_t *code) {
#ifdef INTEL
    LineNumberInfo lines[3];
    for (unsigned i = 0; i < 3; i++)
        lines[i] = (LineNumberInfo){.Offset = line_starts[i + 1], .LineNumber = first_line + i};
    iJIT_Method_Load method = {.method_id = iJIT_GetNewMethodID(),
                               .method_name = "countdown",
                               .method_load_address = code,
                               .method_size = sizeof plain,
                               .line_number_size = 3,
                               .line_number_table = lines,
                               .source_file_name = __FILE__};
    if (iJIT_IsProfilingActive() == iJIT_SAMPLING_ON)
        iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED, &method);
#endif
}

__attribute__((noinline)) void call_generated(uint8_t *code, double seconds) {
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        ((void (*)(long, long))code)(1000000, FRAME);
}

int main(int argc, char **argv) {
    if (argc < 3)
        return 2;
    uint8_t *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int is_opaque = strcmp(argv[1], "tables") == 0 || strcmp(argv[1], "hidden") == 0;
    memcpy(code, is_opaque ? opaque : plain, sizeof plain);
    if (strcmp(argv[1], "intel") == 0)
        tell_intel(code);
    else
        write_dump(argv[1], code);
    call_generated(code, atof(argv[2]));
    return 0;
}
