#include "probes/markers/probe.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/setup_notes.h"
#include "machine/system.h"
#include "probes/library_folder.h"
#include "probes/markers/regions.h"
#include "track/process/pidless.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LIBRARY "libscorch-markers.so"

/* A program has no way to wake the recorder. Nothing is sampled until its resumption is read. */
#define READ_INTERVAL (10 * MILLISECOND)
#define PAUSED_READ_INTERVAL MILLISECOND
/* A program connects as it is loaded, so after new code it is watched for a while. */
#define TIME_TO_LOAD (100 * MILLISECOND)
/* An open region is written in pieces, so that a recorder that is killed leaves most of it. */
#define LONGEST_PIECE SECOND

struct markers {
    const struct probe_context *context;
    struct scorch_channel_ *channel; /* or NULL */
    int fd;
    string_vec settings;
    struct marker_inbox inbox;
    struct region_ledger ledger;
    uint64_t time; /* up to which the channel was read */
    uint64_t watch_until;
    bool saw_library;
    unsigned noted; /* a bit for each row of the notes */
    struct robust_list_head futexes, *earlier_futexes;
    struct robust_list life;
};

static bool clock_is_tsc(void) {
#if defined(__x86_64__) || defined(__i386__)
    /* The kernel keeps time by it only if it runs evenly, and in step on all CPUs. */
    AUTO_FREE char *source =
        file_read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    return source && strcmp(source, "tsc") == 0;
#else
    return false;
#endif
}

/* The kernel takes the tid out of a robust futex when its holder dies. Scorch has no other. */
static void show_life(struct markers *markers) {
    size_t size;
    markers->channel->recorder = (uint32_t)syscall(SYS_gettid);
    markers->life.next = &markers->futexes.list;
    markers->futexes = (struct robust_list_head){
        .list.next = &markers->life,
        .futex_offset = (long)((uintptr_t)&markers->channel->recorder - (uintptr_t)&markers->life),
    };
    syscall(SYS_get_robust_list, 0, &markers->earlier_futexes, &size);
    syscall(SYS_set_robust_list, &markers->futexes, sizeof markers->futexes);
}

/* It is sealed, so that no program can shrink it under the others. */
static bool create_channel(struct markers *markers) {
    char name[96] = SCORCH_CHANNEL_NAME_;
    struct rlimit limit;
    if (readlink("/proc/self/ns/pid", name + strlen(name), 32) < 0 ||
        (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof *markers->channel))
        return false;
    AUTO_CLOSE int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, sizeof *markers->channel) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return false;
    struct scorch_channel_ *channel =
        mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (channel == MAP_FAILED)
        return false;
    channel->uses_tsc = clock_is_tsc();
    markers->channel = channel;
    markers->fd = file_take(&fd);
    return true;
}

/* Another tool's collector stays. */
static void make_settings(struct markers *markers) {
    static const char *const names[] = {"SCORCH_LIBRARY", "INTEL_LIBITTNOTIFY64",
                                        "INTEL_JIT_PROFILER64"};
    vec_push(&markers->settings,
             string_format(SCORCH_CHANNEL_VARIABLE_ "=/proc/%d/fd/%d", (int)getpid(), markers->fd));
    AUTO_FREE char *folder = library_folder_with(LIBRARY);
    for (size_t i = 0; folder && i < ARRAY_LEN(names); i++) {
        const char *old = getenv(names[i]);
        if (!old || !*old || text_ends_with(old, LIBRARY))
            vec_push(&markers->settings, string_format("%s=%s/" LIBRARY, names[i], folder));
    }
}

static void *create(const struct probe_context *context, const void *settings,
                    string_vec *environment) {
    struct markers *markers = memory_new(1, sizeof *markers);
    markers->context = context;
    markers->ledger = (struct region_ledger){.context = context, .inbox = &markers->inbox};
    if (system_time_namespace_offset() || !create_channel(markers))
        return markers;
    show_life(markers);
    marker_inbox_open(&markers->inbox, markers->channel);
    make_settings(markers);
    vec_for_each (setting, &markers->settings)
        vec_push(environment, *setting);
    return markers;
}

static bool open_probe(void *state) {
    struct markers *markers = state;
    return markers->channel && markers->context->sampler->features.has[FEATURE_CLOCK];
}

static void destroy(void *state) {
    struct markers *markers = state;
    if (markers->channel) {
        __atomic_store_n(&markers->channel->recorder, 0, __ATOMIC_RELEASE);
        syscall(SYS_set_robust_list, markers->earlier_futexes, sizeof markers->futexes);
        munmap(markers->channel, sizeof *markers->channel);
        close(markers->fd);
    }
    region_ledger_free(&markers->ledger);
    marker_inbox_close(&markers->inbox);
    vec_for_each (setting, &markers->settings)
        free((char *)*setting);
    vec_free(&markers->settings);
    free(markers);
}

static bool is_in_use(const struct markers *markers) {
    return __atomic_load_n(&markers->channel->connections, __ATOMIC_ACQUIRE);
}

static void advance(void *state, uint64_t time) {
    struct markers *markers = state;
    markers->time = time;
    if (is_in_use(markers))
        region_ledger_advance(&markers->ledger, time);
}

static void take_record(void *state, const struct ordered_record *record,
                        const struct open_event *source) {
    struct markers *markers = state;
    uint32_t type = perf_record_header(record->bytes).type;
    struct map_event mapping;
    if ((type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) && !is_in_use(markers)) {
        markers->watch_until = record->time + TIME_TO_LOAD;
        markers->saw_library |=
            perf_parse_map(record->bytes, &mapping) && text_ends_with(mapping.path, LIBRARY);
    }
    if (!is_in_use(markers))
        return;
    advance(state, record->time);
    struct task_event task;
    struct name_event name;
    if (type == PERF_RECORD_FORK && perf_parse_task(record->bytes, &task) && is_pid(task.pid))
        region_ledger_fork(&markers->ledger, &task);
    else if (type == PERF_RECORD_EXIT && perf_parse_task(record->bytes, &task))
        region_ledger_exit(&markers->ledger, &task);
    else if (type == PERF_RECORD_COMM && perf_parse_name(record->bytes, &name) && name.is_exec)
        region_ledger_exec(&markers->ledger, name.pid, record->time);
}

static uint64_t work(void *state, uint64_t now) {
    const struct markers *markers = state;
    if (!is_in_use(markers) && now > markers->watch_until)
        return UINT64_MAX;
    /* Other probes follow a program's pauses only as soon as those are read. */
    bool is_awaited = !probe_events_are_on(markers->context) ||
                      (markers->ledger.has_paused && markers->context->plan->probes.len > 1);
    return now + (is_awaited ? PAUSED_READ_INTERVAL : READ_INTERVAL);
}

static void set_sampling(void *state, bool is_on) {
    struct markers *markers = state;
    if (is_in_use(markers))
        probe_drain(markers->context);
}

/* A note stays for all later parts of a session, so before the end it has no figure to go stale. */
static void write_notes(struct markers *markers, bool is_last) {
    const struct region_faults *faults = &markers->ledger.faults;
    const struct scorch_channel_ *channel = markers->channel;
    const struct {
        const char *code, *text, *hint;
        uint64_t count;
    } notes[] = {
        {"regions-dropped",
         "regions, marks or pieces of generated code were dropped for want of room (%s), so counts "
         "and totals are too low",
         "mark longer stretches, or leave a CPU free for the recorder",
         faults->dropped + markers->inbox.damaged +
             __atomic_load_n(&channel->dropped, __ATOMIC_RELAXED)},
        {"regions-too-deep", "regions that nest more than 256 deep were left out (%s)",
         "see that each beginning has its end", faults->too_deep},
        {"regions-never-begun", "regions ended that had not begun in that thread (%s)",
         "begin and end a region in one thread", faults->never_begun},
        {"regions-never-ended",
         "regions were still open when their thread ended (%s); they are in no count or percentile",
         "see that each beginning has its end", faults->never_ended},
        {"regions-too-many-names",
         "regions and marks have more than 65,536 names, so the others (%s) are \"[other names]\"",
         "keep numbers and ids out of names", markers->inbox.other_names},
        {"markers-not-heard",
         "programs or plugins could not reach the recorder (%s), so their regions and pauses are "
         "missing",
         "run them as the recorder's user, in its pid namespace, and with its environment",
         __atomic_load_n(&channel->refusals, __ATOMIC_RELAXED) +
             (is_last && markers->saw_library && !is_in_use(markers))},
        {"paused-by-program",
         "the program paused the recording, so its CPU time is estimated from the samples",
         "--no-markers records all of it", markers->ledger.has_paused},
    };
    for (size_t i = 0; i < ARRAY_LEN(notes); i++) {
        if (!notes[i].count || markers->noted >> i & 1)
            continue;
        markers->noted |= 1U << i;
        write_note(markers->context->writer, notes[i].code, notes[i].hint, notes[i].text,
                   is_last ? text_count(notes[i].count).text : "some");
    }
}

static void flush(void *state, enum flush_kind kind) {
    struct markers *markers = state;
    uint64_t now = markers->time;
    if (is_in_use(markers))
        region_ledger_write_open(&markers->ledger,
                                 kind == FLUSH_ROUTINE ? now - LONGEST_PIECE : UINT64_MAX, now);
    if (kind != FLUSH_ROUTINE)
        write_notes(markers, kind == FLUSH_LAST);
}

static void restart(void *state) {
    region_ledger_restart(&((struct markers *)state)->ledger);
}

const struct probe_type markers_probe = {
    .create = create,
    .open = open_probe,
    .destroy = destroy,
    .take_record = take_record,
    .drained = advance,
    .work = work,
    .set_sampling = set_sampling,
    .flush = flush,
    .restart = restart,
};
