#include "tracee.h"

#include "base/file.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static void read_image(const struct tracee *tracee, struct traced_module *traced, const char *path,
                       const struct mapping *mapping) {
    traced->module.kind = path[0] == '/' ? MODULE_FILE : MODULE_ANONYMOUS;
    if (path[0] == '/') {
        AUTO_CLOSE int fd = file_open_regular(path);
        error_free(file_map(fd, &traced->bytes));
    } else if (strcmp(path, "[vdso]") == 0) {
        size_t size = (size_t)(mapping->end - mapping->start);
        uint8_t *copy = memory_new(size, 1);
        bool complete = pread(tracee->memory, copy, size, (off_t)mapping->start) == (ssize_t)size;
        traced->bytes = (struct span){copy, complete ? size : 0};
        traced->module.kind = MODULE_VDSO;
        traced->copied = true;
    }
    error_free(image_open(traced->bytes, &traced->module.image));
}

static void add_mapping(struct tracee *tracee, const char *line) {
    struct mapping mapping;
    char access[5];
    int path_start = 0;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &mapping.start,
               &mapping.end, access, &mapping.offset, &path_start) != 4 ||
        access[2] != 'x')
        return;
    uint32_t id = intern(&tracee->paths, line + path_start);
    if (id == tracee->modules.len) {
        struct traced_module *traced = memory_new(1, sizeof *traced);
        traced->module.id = id;
        read_image(tracee, traced, line + path_start, &mapping);
        vec_push(&tracee->modules, traced);
    }
    mapping.module = &tracee->modules.items[id]->module;
    if (mapping.module->kind == MODULE_ANONYMOUS)
        mapping.offset = mapping.start;
    address_space_map(&tracee->space, mapping);
}

static void read_mappings(struct tracee *tracee) {
    AUTO_FREE char *text = file_read_text("/proc/%d/maps", tracee->pid);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        add_mapping(tracee, line);
}

/* Steps are several times as fast when both sides share a processor. */
static void stay_on_this_cpu(void) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((size_t)sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

bool tracee_start(struct tracee *tracee, char **command) {
    stay_on_this_cpu();
    tracee->pid = fork();
    if (tracee->pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
            execv(command[0], command);
        _exit(127);
    }
    int status;
    if (tracee->pid < 0 || waitpid(tracee->pid, &status, 0) < 0 || !WIFSTOPPED(status))
        return false;
    ptrace(PTRACE_SETOPTIONS, tracee->pid, 0, PTRACE_O_EXITKILL);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", tracee->pid);
    tracee->memory = open(path, O_RDWR | O_CLOEXEC);
    return tracee->memory >= 0;
}

#ifdef __aarch64__
/* A step makes every exclusive store fail, so its loop would never end: do it for the program. */
static bool emulate_exclusive_store(const struct tracee *tracee) {
    enum {
        ARM_SET_SIZE = 72,
        THUMB_BIT = 0x20
    };
    union {
        uint64_t x[34];
        uint32_t r[18];
    } all;
    struct iovec set = {&all, sizeof all};
    ptrace(PTRACE_GETREGSET, tracee->pid, NT_PRSTATUS, &set);
    bool is_32_bit = set.iov_len == ARM_SET_SIZE;
    uint32_t word = 0;
    if (pread(tracee->memory, &word, 4, (off_t)(is_32_bit ? all.r[15] : all.x[32])) != 4)
        return false;
    uint64_t value, address;
    size_t size = 4;
    if (!is_32_bit && (word & 0x3fe07c00) == 0x08007c00) {
        value = (word & 31) == 31 ? 0 : all.x[word & 31];
        address = all.x[word >> 5 & 31];
        size = (size_t)1 << (word >> 30);
        all.x[word >> 16 & 31] = 0;
        all.x[32] += 4;
    } else if (is_32_bit && all.r[16] & THUMB_BIT && (word & 0xfff0) == 0xe840) {
        value = all.r[word >> 28];
        address = all.r[word & 15] + 4 * (word >> 16 & 0xff);
        all.r[word >> 24 & 15] = 0;
        all.r[15] += 4;
    } else {
        return false;
    }
    return pwrite(tracee->memory, &value, size, (off_t)address) > 0 &&
           ptrace(PTRACE_SETREGSET, tracee->pid, NT_PRSTATUS, &set) == 0;
}
#endif

bool tracee_step(struct tracee *tracee, int *signal_number, int *status) {
#ifdef __aarch64__
    if (!*signal_number && emulate_exclusive_store(tracee))
        return true;
#endif
    *status = -1;
    if (ptrace(PTRACE_SINGLESTEP, tracee->pid, 0, (long)*signal_number) < 0 ||
        waitpid(tracee->pid, status, 0) < 0 || !WIFSTOPPED(*status))
        return false;
    int stop = WSTOPSIG(*status);
    *signal_number = stop == SIGTRAP || stop == SIGCHLD ? 0 : stop;
    return true;
}

static void read_registers(const struct tracee *tracee, struct capture *capture) {
    /* For each DWARF number, the place in the kernel's set. On ARM they are in order. */
    static const uint8_t x86_64[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};
    static const uint8_t x86[] = {6, 1, 2, 0, 15, 5, 3, 4, 12};
    uint8_t bytes[512] = {0};
    struct iovec set = {bytes, sizeof bytes};
    ptrace(PTRACE_GETREGSET, tracee->pid, NT_PRSTATUS, &set);
    const struct arch *arch = arch_native();
    if (set.iov_len < 128 && arch->compat)
        arch = arch->compat;
    *capture = (struct capture){.arch = arch, .known = (UINT64_C(2) << arch->pc) - 1};
    for (size_t i = 0; i <= arch->pc; i++) {
        size_t place = arch->id == ARCH_X86_64 ? x86_64[i] : arch->id == ARCH_X86 ? x86[i] : i;
        memcpy(&capture->registers[i], bytes + place * arch->word_size, arch->word_size);
    }
    capture->pc = capture->registers[arch->pc];
}

void tracee_capture(struct tracee *tracee, struct capture *capture) {
    read_registers(tracee, capture);
    uint64_t sp = capture->registers[capture->arch->sp];
    ssize_t size = pread(tracee->memory, tracee->stack, sizeof tracee->stack, (off_t)sp);
    capture->stack = (struct span){tracee->stack, size < 0 ? 0 : (size_t)size};
    capture->stack_filled = capture->stack.size == sizeof tracee->stack;
    if (!tracee->first_sp)
        tracee->first_sp = sp;
    if (!address_space_find(&tracee->space, capture->pc))
        read_mappings(tracee);
}

void tracee_print_frame(const struct tracee *tracee, const struct frame *frame) {
    uint64_t address = frame->offset;
    if (frame->module && frame->module->image)
        segments_address(image_segments(frame->module->image), frame->offset, &address);
    printf(" %s+0x%" PRIx64, frame->module ? interned(&tracee->paths, frame->module->id) : "",
           address);
}

void tracee_free(struct tracee *tracee) {
    vec_for_each (item, &tracee->modules) {
        struct traced_module *traced = *item;
        image_close(traced->module.image);
        if (traced->copied)
            free((void *)traced->bytes.data);
        else
            file_unmap(&traced->bytes);
        free(traced);
    }
    vec_free(&tracee->modules);
    interner_free(&tracee->paths);
    address_space_free(&tracee->space);
    file_close(&tracee->memory);
}
