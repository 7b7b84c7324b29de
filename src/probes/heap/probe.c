#include "probes/heap/probe.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/setup_notes.h"
#include "machine/system.h"
#include "probes/heap/heap.h"
#include "track/process/pidless.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARY "libscorch-heap.so"
#define CONSEQUENCE "heap blocks are not known, only mappings"

/* The library has no way to wake the recorder. */
#define READ_INTERVAL (10 * MILLISECOND)

struct heap_preload {
    const struct probe_context *context;
    struct heap_channel *channel; /* or NULL */
    int fd;
    char *problem;     /* why there is no channel */
    char *settings[3]; /* NAME=VALUE, for the command's environment */
    struct heap *heap;
    bool is_counting;
    bool has_noted_unfollowed, has_noted_loss;
};

/* In a build folder, or installed. NULL if it is in neither. */
static char *find_library_folder(void) {
    static const char *const places[] = {"preload", "../libexec/scorch/preload",
                                         "../lib/scorch/preload"};
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    for (size_t i = 0; program && i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *folder =
            string_format("%.*s%s", (int)(path_base(program) - program), program, places[i]);
        AUTO_FREE char *library = string_format("%s/lib64/" LIBRARY, folder);
        if (access(library, R_OK) == 0)
            return realpath(folder, NULL);
    }
    return NULL;
}

static uint64_t inode_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* It is sealed, so that no program can shrink it under the others. */
static bool create_channel(struct heap_preload *preload) {
    AUTO_CLOSE int fd = memfd_create("scorch-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, sizeof *preload->channel) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return false;
    struct heap_channel *channel =
        mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (channel == MAP_FAILED)
        return false;
    channel->magic = HEAP_CHANNEL_MAGIC;
    channel->pid_namespace = inode_of("/proc/self/ns/pid");
    channel->time_namespace = inode_of("/proc/self/ns/time");
    channel->rings_used = 1;
    preload->channel = channel;
    preload->fd = file_take(&fd);
    return true;
}

/* Ours comes first, so that it sees the calls to a preloaded allocator. */
static char *setting_before(const char *name, const char *value) {
    const char *old = getenv(name);
    return string_format("%s=%s%s%s", name, value, old && *old ? ":" : "", old ? old : "");
}

static void make_settings(struct heap_preload *preload, const char *folder) {
    AUTO_FREE char *library = string_format("%s/$LIB/" LIBRARY, folder);
    AUTO_FREE char *path = string_format("/proc/%d/fd/%d", (int)getpid(), preload->fd);
    preload->settings[0] = setting_before("LD_PRELOAD", library);
    preload->settings[1] = setting_before("ASAN_OPTIONS", "verify_asan_link_order=0");
    preload->settings[2] =
        string_format(HEAP_CHANNEL_VARIABLE "=%" PRIu64 ":%s", inode_of(path), path);
}

static bool file_size_is_limited(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(struct heap_channel);
}

static void *create(const struct probe_context *context, const void *settings,
                    string_vec *environment) {
    struct heap_preload *preload = memory_new(1, sizeof *preload);
    preload->context = context;
    AUTO_FREE char *folder = find_library_folder();
    if (context->plan->target != TARGET_COMMAND)
        preload->problem = string_copy("only a command that Scorch starts can be followed");
    else if (!folder)
        preload->problem = string_copy(LIBRARY " is not installed beside this program");
    else if (strpbrk(folder, " :$"))
        preload->problem = string_format("LD_PRELOAD cannot name a library in %s", folder);
    else if (system_time_namespace_offset()) /* which the library's clock heeds, but not the samples
                                              */
        preload->problem = string_copy("the clock is shifted by a time namespace");
    else if (file_size_is_limited())
        preload->problem = string_copy("`ulimit -f` leaves no room for shared memory");
    else if (!create_channel(preload))
        preload->problem = string_format("there is no shared memory (%s)", strerror(errno));
    else
        make_settings(preload, folder);
    for (size_t i = 0; preload->channel && i < ARRAY_LEN(preload->settings); i++)
        vec_push(environment, preload->settings[i]);
    return preload;
}

static void destroy(void *state) {
    struct heap_preload *preload = state;
    heap_free(preload->heap);
    if (preload->channel) {
        munmap(preload->channel, sizeof *preload->channel);
        close(preload->fd);
    }
    for (size_t i = 0; i < ARRAY_LEN(preload->settings); i++)
        free(preload->settings[i]);
    free(preload->problem);
    free(preload);
}

static bool open_probe(void *state) {
    struct heap_preload *preload = state;
    const struct probe_context *context = preload->context;
    if (!preload->channel || !context->sampler->features.has[FEATURE_CLOCK]) {
        write_note(context->writer, HEAP_NOT_FOLLOWED_CODE, "", "%s, so " CONSEQUENCE,
                   preload->problem ?: "this kernel's samples lack our clock");
        return false;
    }
    preload->heap = heap_new(preload->channel, tracker_processes(context->tracker),
                             (struct heap_stacks){
                                 .modules = tracker_modules(context->tracker),
                                 .unknown = tracker_unknown_module(context->tracker),
                                 .is_in_parts = context->plan->is_in_parts,
                             });
    return true;
}

static void advance(void *state, uint64_t time) {
    struct heap_preload *preload = state;
    heap_set_epoch(preload->heap, probe_sample_epoch(preload->context));
    heap_advance(preload->heap, time, preload->is_counting);
}

static void take_record(void *state, const struct ordered_record *record,
                        const struct open_event *source) {
    struct heap *heap = ((struct heap_preload *)state)->heap;
    uint32_t type = perf_record_header(record->bytes).type;
    if (type == PERF_RECORD_SWITCH)
        return;
    advance(state, record->time);
    struct task_event task;
    struct name_event name;
    if (type == PERF_RECORD_FORK && perf_parse_task(record->bytes, &task) && is_pid(task.pid))
        heap_fork(heap, &task);
    else if (type == PERF_RECORD_EXIT && perf_parse_task(record->bytes, &task))
        heap_exit(heap, &task);
    else if (type == PERF_RECORD_COMM && perf_parse_name(record->bytes, &name) && name.is_exec &&
             is_pid(name.pid))
        heap_exec(heap, &name);
}

static void lose_records(void *state) {
    heap_forget_blocks(((struct heap_preload *)state)->heap);
}

static uint64_t work(void *state, uint64_t now) {
    return now + READ_INTERVAL;
}

static void set_sampling(void *state, bool is_on) {
    struct heap_preload *preload = state;
    if (is_on != preload->is_counting)
        probe_drain(preload->context);
    preload->is_counting = is_on;
}

/* A note stays for all later parts of a session, so before the end it has no figure to go stale. */
static void note_gaps(struct heap_preload *preload, bool is_last) {
    struct writer *writer = preload->context->writer;
    struct heap_gaps gaps = heap_gaps(preload->heap, is_last);
    if (gaps.unfollowed && !preload->has_noted_unfollowed) {
        preload->has_noted_unfollowed = true;
        AUTO_FREE char *others =
            is_last ? string_format(" and %s more", text_count(gaps.unfollowed - 1).text)
                    : string_copy(" and others");
        write_note(writer, HEAP_NOT_FOLLOWED_CODE, "link it dynamically, without a sanitizer",
                   "%s%s did not report allocations (static, 32-bit, sanitized, or started with "
                   "another environment or user), so there " CONSEQUENCE,
                   gaps.first_unfollowed, gaps.unfollowed > 1 ? others : "");
    }
    if ((gaps.lost || gaps.forgotten) && !preload->has_noted_loss) {
        preload->has_noted_loss = true;
        write_note(writer, "heap-lost", "leave a CPU free for the recorder",
                   "the recorder fell behind and lost %s allocations and frees: heap totals and "
                   "peaks are too low, and blocks from before a loss are not named after it",
                   gaps.lost && is_last ? text_count(gaps.lost).text : "track of");
    }
}

static void flush(void *state, enum flush_kind kind) {
    struct heap_preload *preload = state;
    if (kind == FLUSH_ROUTINE) {
        heap_write_due(preload->heap);
        return;
    }
    heap_write_all(preload->heap);
    note_gaps(preload, kind == FLUSH_LAST);
}

static void restart(void *state) {
    heap_restart(((struct heap_preload *)state)->heap);
}

const struct probe_type heap_probe = {
    .needs = NEED_STACK_AT_ONCE,
    .event_count = ROLE_HEAP_AT_PEAK - ROLE_HEAP_BYTES + 1,
    .create = create,
    .open = open_probe,
    .destroy = destroy,
    .take_record = take_record,
    .drained = advance,
    .lose_records = lose_records,
    .work = work,
    .set_sampling = set_sampling,
    .flush = flush,
    .restart = restart,
};

const struct heap *heap_of_probe(const struct probe_context *context) {
    const struct heap_preload *preload = probe_find(context, &heap_probe);
    return preload ? preload->heap : NULL;
}
