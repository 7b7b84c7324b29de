#include "probes/waits/blocked_thread.h"

#include "base/file.h"
#include "base/text.h"
#include "probes/waits/causes.h"

#include <errno.h>
#include <sys/uio.h>

enum {
    PAGE = 4096,
    MAPS_LIMIT = 4 << 20,
    PERF_X86_BX = 1,
    PERF_X86_CX = 2,
    PERF_X86_DX = 3,
    PERF_X86_SI = 4,
    PERF_X86_DI = 5,
    FUTEX_PRIVATE = 128, /* a flag in its operation */
    ARGUMENTS = 3,       /* that matter here */
};

static void set_arguments(struct sighting *sighting, const uint64_t arguments[ARGUMENTS]) {
    sighting->first_argument = arguments[0];
    sighting->futex = (struct futex_wait){.address = arguments[0],
                                          .value = (uint32_t)arguments[2],
                                          .is_shared = !(arguments[1] & FUTEX_PRIVATE)};
}

static unsigned perf_number(const struct arch *arch, uint8_t dwarf_number) {
    unsigned number = 0;
    while (arch->from_perf[number] != dwarf_number + 1)
        number++;
    return number;
}

/* Page by page, so that the copy ends with the stack's mapping and does not fail. */
static ssize_t copy_stack(uint32_t tid, uint64_t sp, struct sighting_buffer *buffer) {
    struct iovec pages[sizeof buffer->stack / PAGE + 2];
    size_t count = 0;
    for (size_t done = 0; done < sizeof buffer->stack; done += pages[count++].iov_len) {
        size_t size = PAGE - (sp + done) % PAGE, left = sizeof buffer->stack - done;
        pages[count] = (struct iovec){(void *)(uintptr_t)(sp + done), size < left ? size : left};
    }
    return process_vm_readv((pid_t)tid, &(struct iovec){buffer->stack, sizeof buffer->stack}, 1,
                            pages, count, 0);
}

int blocked_thread_look(uint32_t pid, uint32_t tid, struct sighting_buffer *buffer,
                        struct sighting *sighting) {
    AUTO_FREE char *text = file_read_text("/proc/%u/task/%u/syscall", pid, tid);
    if (!text)
        return errno == EACCES ? EPERM : errno;
    uint64_t words[CALL_WORDS];
    size_t count = proc_parse_call(text, words);
    if (count < 3 || !words[count - 2])
        return EAGAIN;
    uint64_t sp = words[count - 2], pc = words[count - 1];
    ssize_t copied = copy_stack(tid, sp, buffer);
    if (copied < 0)
        return errno;

    const struct arch *arch = arch_native();
    bool is_narrow = (sp | pc) <= UINT32_MAX, is_native = is_narrow == (arch->word_size == 4);
    arch = is_native || !arch->compat ? arch : arch->compat;
    buffer->registers[0] = sp; /* perf numbers it before the program counter everywhere */
    buffer->registers[1] = pc;
    *sighting = (struct sighting){
        .sample =
            {
                .ip = pc,
                .pid = pid,
                .tid = tid,
                .has_user_fields = true,
                .register_abi = is_narrow ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64,
                .register_mask = UINT64_C(1) << perf_number(arch, arch->sp) |
                                 UINT64_C(1) << perf_number(arch, arch->pc),
                .registers = {(const uint8_t *)buffer->registers, sizeof buffer->registers},
                .stack = {buffer->stack, (size_t)copied},
                .stack_filled = (size_t)copied == sizeof buffer->stack,
            },
        .cause = is_native ? wait_cause_of_call((long)words[0], count == CALL_WORDS && !words[1])
                           : CAUSE_OTHER,
        .stack_pointer = sp,
    };
    if (count == CALL_WORDS)
        set_arguments(sighting, words + 1);
    return 0;
}

static uint64_t register_value(const struct perf_sample *sample, unsigned number) {
    uint64_t bit = UINT64_C(1) << number;
    size_t before = (size_t)__builtin_popcountll(sample->register_mask & (bit - 1));
    struct cursor in = cursor_at(sample->registers, before * sizeof(uint64_t));
    return sample->register_mask & bit ? cursor_u64(&in) : 0;
}

void sighting_read_registers(struct sighting *sighting, const struct arch *kernel) {
    const struct perf_sample *sample = &sighting->sample;
    bool is_compat = sample->register_abi == PERF_SAMPLE_REGS_ABI_32 && kernel->compat;
    const struct arch *arch = is_compat ? kernel->compat : kernel;
    static const unsigned of_x86_64[] = {PERF_X86_DI, PERF_X86_SI, PERF_X86_DX},
                          of_x86[] = {PERF_X86_BX, PERF_X86_CX, PERF_X86_DX}, of_arm[] = {0, 1, 2};
    const unsigned *numbers = arch->id == ARCH_X86_64 ? of_x86_64
                              : arch->id == ARCH_X86  ? of_x86
                                                      : of_arm;
    uint64_t arguments[ARGUMENTS];
    for (size_t i = 0; i < ARGUMENTS; i++)
        arguments[i] = register_value(sample, numbers[i]);
    set_arguments(sighting, arguments);
    sighting->stack_pointer = register_value(sample, perf_number(arch, arch->sp));
}

char thread_state_letter(uint32_t pid, uint32_t tid) {
    AUTO_FREE char *text = file_read_text("/proc/%u/task/%u/stat", pid, tid);
    return proc_parse_state(text ? text : "");
}

bool thread_times_read(uint32_t pid, uint32_t tid, struct thread_times *times) {
    AUTO_FREE char *text = file_read_text("/proc/%u/task/%u/schedstat", pid, tid);
    return text && proc_parse_times(text, times);
}

const char *memory_region_name(uint32_t tid, uint64_t address, uint64_t stack_pointer) {
    AUTO_FREE char *path = string_format("/proc/%u/maps", tid);
    AUTO(buffer_free) struct buffer maps = {0};
    if (!file_read(path, MAPS_LIMIT, &maps))
        return NULL;
    return proc_parse_region(buffer_string(&maps), address, stack_pointer);
}
