#include "probes/accesses/lookahead.h"

#include "base/file.h"
#include "base/text.h"
#include "image/layout.h"
#include "track/process/processes.h"
#include "unwind/unwind.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    X86_PAGE = 4096,
    SAMPLED_LIMIT = 1 << 18,
    EXPLORING_INTERVAL = 4,
    THREAD_HEADER_REACH = 1024, /* from the C library's list of robust mutexes back to its start */
};

/* One look. */
struct look {
    struct looker *looker;
    const struct perf_sample *sample;
    const struct process *process;
    int page_map;
    uint64_t present_page; /* 1 + the number of the last that was found in memory */
};

static uint64_t place_key(uint32_t pid, uint64_t address) {
    return (address ^ (uint64_t)pid << 47) & INT64_MAX;
}

void looker_note_sample(struct looker *looker, const struct perf_sample *sample) {
    if (looker->sampled.len >= SAMPLED_LIMIT)
        map_free(&looker->sampled);
    map_insert(&looker->sampled, place_key(sample->pid, sample->ip), NULL);
}

static bool was_sampled(void *context, uint64_t address) {
    const struct look *look = context;
    return map_find(&look->looker->sampled, place_key(look->sample->pid, address));
}

static bool is_in_memory(struct look *look, uint64_t address) {
    uint64_t page = address / X86_PAGE, entry = 0;
    if (look->present_page == page + 1)
        return true;
    if (pread(look->page_map, &entry, sizeof entry, (off_t)(page * sizeof entry)) != sizeof entry ||
        !(entry >> 63))
        return false;
    look->present_page = page + 1;
    return true;
}

/* Of at most a page. */
static bool read_memory(struct look *look, uint64_t address, void *bytes, size_t size) {
    if (!is_in_memory(look, address) || !is_in_memory(look, address + size - 1))
        return false;
    struct iovec here = {.iov_base = bytes, .iov_len = size};
    struct iovec there = {.iov_base = (void *)(uintptr_t)address, .iov_len = size};
    ssize_t count = process_vm_readv((pid_t)look->sample->tid, &here, 1, &there, 1, 0);
    look->looker->was_refused |= count < 0 && errno == EPERM;
    return count == (ssize_t)size;
}

static bool read_block(void *context, uint64_t address, uint8_t bytes[EMULATION_BLOCK]) {
    return read_memory(context, address, bytes, EMULATION_BLOCK);
}

/* From the file, where there is one: that costs no system call, and has no debugger's traps. */
static enum code_access read_code(void *context, uint64_t address,
                                  uint8_t bytes[LONGEST_X86_INSTRUCTION]) {
    struct look *look = context;
    const struct mapping *code = address_space_find(&look->process->space, address);
    if (!code)
        return CODE_ABSENT;
    if (module_is_scorchs(tracked(code->module)))
        return CODE_OPAQUE;
    const struct image *image = code->module->image;
    if (!image)
        return read_memory(look, address, bytes, LONGEST_X86_INSTRUCTION) ? CODE_PRESENT
                                                                          : CODE_ABSENT;
    uint64_t own;
    if (!segments_address(image_segments(image), address - code->start + code->offset, &own))
        return CODE_ABSENT;
    struct span found = image_code_at(image, own);
    if (!found.size)
        return CODE_ABSENT;
    memcpy(bytes, found.data,
           found.size < LONGEST_X86_INSTRUCTION ? found.size : LONGEST_X86_INSTRUCTION);
    return CODE_PRESENT;
}

/* No sample has the base of fs. The kernel does tell where a thread's list of robust mutexes is,
 * which the C library keeps in the block at that base. The ABI has that block point to itself. */
static uint64_t thread_pointer(void *context) {
    struct look *look = context;
    void *list = NULL;
    size_t size;
    uint64_t words[THREAD_HEADER_REACH / sizeof(uint64_t)];
    if (syscall(SYS_get_robust_list, look->sample->tid, &list, &size) != 0 || !list)
        return 0;
    uint64_t start = (uintptr_t)list - sizeof words;
    if (!read_memory(look, start, words, sizeof words))
        return 0;
    for (size_t i = 0; i + 2 < ARRAY_LEN(words); i++)
        if (words[i] == start + i * sizeof *words && words[i + 2] == words[i])
            return words[i];
    return 0;
}

static const struct emulation_source live_process = {
    .read_code = read_code,
    .read_block = read_block,
    .thread_pointer = thread_pointer,
    .was_sampled = was_sampled,
};

bool looker_look(struct looker *looker, const struct perf_sample *sample, uint32_t step_limit) {
    const uint64_t all = (UINT64_C(1) << EMULATED_REGISTERS) - 1;
    const struct arch *arch = tracker_kernel_arch(looker->tracker);
    struct capture capture = {0};
    if (arch->id != ARCH_X86_64 || sample->register_abi != PERF_SAMPLE_REGS_ABI_64 ||
        !capture_set_registers(&capture, arch, false, sample->register_mask, sample->registers) ||
        (capture.known & all) != all)
        return false;
    const struct process *process = tracker_thread(looker->tracker, sample)->process;
    AUTO_FREE char *path = string_format("/proc/%u/pagemap", sample->tid);
    AUTO_CLOSE int page_map = open(path, O_RDONLY | O_CLOEXEC);
    struct proc_status status;
    /* The files of a process that is ending are root's. */
    looker->was_refused |= page_map < 0 && errno == EACCES &&
                           proc_read_thread_status(sample->tid, &status) && !status.is_exiting;
    struct look look = {
        .looker = looker, .sample = sample, .process = process, .page_map = page_map};
    struct emulation *emulation = &looker->emulation;
    emulation->source = &live_process;
    emulation->context = &look;
    emulation->pc = capture.pc;
    memcpy(emulation->registers, capture.registers, sizeof emulation->registers);
    emulation->stack = sample->stack;
    emulation->step_limit = step_limit;
    emulation->explores = hash_u64(sample->time) % EXPLORING_INTERVAL == 0;
    looker->emulate(emulation);
    emulation->context = NULL;
    return emulation->steps;
}

void looker_free(struct looker *looker) {
    vec_free(&looker->emulation.accesses);
    free(looker->emulation.scratch);
    map_free(&looker->sampled);
}
