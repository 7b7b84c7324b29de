/* The file of an interpreter, if the input is ELF. Otherwise its memory: the first byte is the
 * minor version, the second tells a free-threaded build, and the whole lies at BASE, with
 * _PyRuntime at its start. */
#include "runtimes/python/build.h"
#include "runtimes/python/snapshot.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    BASE = 0x10000,
    SIZE = 0x4000,
    OWN_THREAD = 0x7777, /* such a word becomes what tells this thread's state */
};

static uint64_t memory[SIZE / 8];

ssize_t process_vm_readv(pid_t pid, const struct iovec *here, unsigned long here_count,
                         const struct iovec *there, unsigned long there_count,
                         unsigned long flags) {
    size_t done = 0;
    for (; there_count--; done += there++->iov_len) {
        uintptr_t offset = (uintptr_t)there->iov_base - BASE;
        if (offset > SIZE || there->iov_len > SIZE - offset)
            break;
        memcpy((char *)here->iov_base + done, (char *)memory + offset, there->iov_len);
    }
    errno = EFAULT;
    return done ? (ssize_t)done : -1;
}

static void study_file(struct span bytes) {
    struct image *image = NULL;
    error_free(image_open(bytes, &image));
    if (image && python_build_is_in(image))
        python_build_free(python_build_study(image));
    if (image)
        image_close(image);
}

static void load_memory(struct span bytes) {
    void *robust_list = NULL;
    syscall(SYS_get_robust_list, 0, &robust_list, &(size_t){0});
    memset(memory, 0, SIZE);
    memcpy(memory, bytes.data, bytes.size < SIZE ? bytes.size : SIZE);
    for (size_t i = 0; i < ARRAY_LEN(memory); i++)
        memory[i] = memory[i] == OWN_THREAD ? (uintptr_t)robust_list : memory[i];
}

static void take_snapshots(const struct python_facts *facts) {
    struct snapshot_target target = {.type = &python_snapshots, .serial = 1};
    memcpy(target.facts, facts, sizeof *facts);
    void *reader = python_snapshots.new_reader();
    /* By the last of these times, code has settled and is checked late. */
    const uint64_t times[] = {1, 100000000, 100000001};
    for (size_t i = 0; i < ARRAY_LEN(times); i++) {
        struct perf_sample sample = {.tid = (uint32_t)syscall(SYS_gettid), .time = times[i]};
        struct snapshot *taken = python_snapshots.take(reader, &target, &sample, true);
        const struct python_snapshot *snapshot = (const struct python_snapshot *)taken;
        if (!taken)
            break;
        *taken = (struct snapshot){.time = sample.time, .tid = sample.tid};
        python_snapshots.confirm(reader, &target, taken, sample.time);
        for (size_t j = 0; j < snapshot->count && j < 16; j++) {
            const struct python_code *code = snapshot->frames[j].code;
            if (code)
                python_line(facts->layout.minor, (struct span){code->lines, code->lines_size},
                            code->header.first_line, snapshot->frames[j].offset);
        }
        python_snapshots.free(taken);
    }
    python_snapshots.free_reader(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span bytes = {data, size};
    if (size && *data == 0x7f)
        study_file(bytes);
    /* Each offset that 3.13 and later publish is the number of its word, in words. */
    uint64_t published[PUBLISHED_WORDS];
    for (size_t i = 0; i < PUBLISHED_WORDS; i++)
        published[i] = i == PUBLISHED_IS_FREE_THREADED ? size > 1 && data[1] : 8 * i;
    memcpy(published, "xdebugpy", sizeof *published);
    struct python_facts facts = {.runtime = BASE};
    struct python_signs signs = {.stated_version = size ? 0x030000f0U | (uint32_t)*data << 16 : 0,
                                 .published = published};
    if (!python_layout_find(&signs, &facts.layout))
        return 0;
    load_memory(bytes);
    take_snapshots(&facts);
    return 0;
}
