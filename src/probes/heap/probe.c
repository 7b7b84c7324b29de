#include "probes/heap/probe.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/setup_notes.h"
#include "events/check.h"
#include "machine/system.h"
#include "probes/heap/heap.h"
#include "probes/heap/steering.h"
#include "track/process/pidless.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#define CONSEQUENCE "heap blocks are not known, only mappings"

/* The library has no way to wake the recorder, so that looks the more often the more there is. */
#define LONGEST_REST (10 * MILLISECOND)
#define LONGEST_EXACT_REST (2 * MILLISECOND)
#define SHORTEST_REST (100 * MICROSECOND)

enum {
    COST_OF_A_VISIT = 2 * HEAP_RING_RECORDS
};

struct heap_preload {
    const struct probe_context *context;
    struct heap_settings settings;
    struct heap_steering steering;
    char *problem;        /* why there is no channel */
    char *environment[3]; /* NAME=VALUE, for the command */
    struct heap *heap;
    uint64_t last_visit, cost_at_last_visit;
    bool is_counting, was_paused;
    bool has_noted_unfollowed, has_noted_loss, has_noted_pause;
};

/* In a build folder, or installed. NULL if it is in neither. */
static char *find_library_folder(void) {
    static const char *const places[] = {"preload", "../libexec/scorch/preload",
                                         "../lib/scorch/preload"};
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    for (size_t i = 0; program && i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *folder =
            string_format("%.*s%s", (int)(path_base(program) - program), program, places[i]);
        AUTO_FREE char *library = string_format("%s/lib64/" HEAP_LIBRARY, folder);
        if (access(library, R_OK) == 0)
            return realpath(folder, NULL);
    }
    return NULL;
}

/* Ours comes first, so that it sees the calls to a preloaded allocator. */
static char *setting_before(const char *name, const char *value) {
    const char *old = getenv(name);
    return string_format("%s=%s%s%s", name, value, old && *old ? ":" : "", old ? old : "");
}

static void make_environment(struct heap_preload *preload, const char *folder) {
    AUTO_FREE char *library = string_format("%s/$LIB/" HEAP_LIBRARY, folder);
    AUTO_FREE char *address = heap_steering_address(&preload->steering);
    preload->environment[0] = setting_before("LD_PRELOAD", library);
    preload->environment[1] = setting_before("ASAN_OPTIONS", "verify_asan_link_order=0");
    preload->environment[2] = string_format(HEAP_CHANNEL_VARIABLE "=%s", address);
}

static bool file_size_is_limited(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(struct heap_channel);
}

static void *create(const struct probe_context *context, const void *settings,
                    string_vec *environment) {
    struct heap_preload *preload = memory_new(1, sizeof *preload);
    preload->context = context;
    preload->settings = *(const struct heap_settings *)settings;
    AUTO_FREE char *folder = find_library_folder();
    if (context->plan->target != TARGET_COMMAND)
        preload->problem = string_copy("only a command that Scorch starts can be followed");
    else if (!folder)
        preload->problem = string_copy(HEAP_LIBRARY " is not installed beside this program");
    else if (strpbrk(folder, " :$"))
        preload->problem = string_format("LD_PRELOAD cannot name a library in %s", folder);
    else if (system_time_namespace_offset()) /* which the library's clock heeds, but not the samples
                                              */
        preload->problem = string_copy("the clock is shifted by a time namespace");
    else if (file_size_is_limited())
        preload->problem = string_copy("`ulimit -f` leaves no room for shared memory");
    else if (!heap_steering_open(&preload->steering, preload->settings.is_exact,
                                 preload->settings.serves_accesses))
        preload->problem = string_format("there is no shared memory (%s)", strerror(errno));
    else
        make_environment(preload, folder);
    if (!preload->problem)
        preload->steering.channel->wants_python_frames = !context->plan->ignores_runtimes;
    for (size_t i = 0; !preload->problem && i < ARRAY_LEN(preload->environment); i++)
        vec_push(environment, preload->environment[i]);
    return preload;
}

static void destroy(void *state) {
    struct heap_preload *preload = state;
    heap_free(preload->heap);
    heap_steering_close(&preload->steering);
    for (size_t i = 0; i < ARRAY_LEN(preload->environment); i++)
        free(preload->environment[i]);
    free(preload->problem);
    free(preload);
}

static bool open_probe(void *state) {
    struct heap_preload *preload = state;
    const struct probe_context *context = preload->context;
    if (preload->problem || !context->sampler->features.has[FEATURE_CLOCK]) {
        write_note(context->writer, HEAP_NOT_FOLLOWED_CODE, "", "%s, so " CONSEQUENCE,
                   preload->problem ?: "this kernel's samples lack our clock");
        return false;
    }
    preload->heap = heap_new(preload->steering.channel, tracker_processes(context->tracker),
                             (struct heap_stacks){
                                 .pipeline = tracker_stack_pipeline(context->tracker),
                                 .is_in_parts = context->plan->is_in_parts,
                             },
                             preload->settings.serves_accesses);
    /* What is allocated during a delay is what the program works on afterwards. */
    preload->was_paused = context->plan->delay_ns >= DELAY_UNTIL_RESUMED;
    heap_steering_set_state(&preload->steering, preload->was_paused ? HEAP_PAUSED : HEAP_FOLLOWING);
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
    else if (type == PERF_RECORD_COMM && perf_parse_name(record->bytes, &name) && is_pid(name.pid))
        (name.is_exec ? heap_exec : heap_rename)(heap, &name);
}

static void lose_records(void *state) {
    heap_forget_blocks(((struct heap_preload *)state)->heap);
}

static uint64_t work(void *state, uint64_t now) {
    struct heap_preload *preload = state;
    uint64_t cost = heap_cost(preload->heap);
    heap_steering_adjust(&preload->steering, now, cost);
    uint64_t longest = preload->settings.is_exact ? LONGEST_EXACT_REST : LONGEST_REST;
    uint64_t since = now - preload->last_visit < longest ? now - preload->last_visit : longest;
    uint64_t rest = since * COST_OF_A_VISIT / (cost - preload->cost_at_last_visit + 1);
    preload->last_visit = now;
    preload->cost_at_last_visit = cost;
    return now + (rest < SHORTEST_REST ? SHORTEST_REST : rest > longest ? longest : rest);
}

static void note_pause(struct heap_preload *preload) {
    preload->has_noted_pause = true;
    heap_expect_unknown_blocks(preload->heap);
    write_note(preload->context->writer, "heap-paused", "",
               "blocks%s that were allocated in a pause are not known, so peaks and leaks leave "
               "them out",
               preload->settings.serves_accesses ? " under 64 KB" : "");
}

static void set_sampling(void *state, bool is_on) {
    struct heap_preload *preload = state;
    if (is_on == preload->is_counting)
        return;
    probe_drain(preload->context);
    if (is_on && preload->was_paused && !preload->has_noted_pause)
        note_pause(preload);
    preload->is_counting = is_on;
    preload->was_paused |= !is_on;
    heap_steering_set_state(&preload->steering, is_on ? HEAP_FOLLOWING : HEAP_PAUSED);
}

static const struct {
    const char *cause, *hint;
} silences[] = {
    [SILENCE_UNEXPLAINED] = {"is 32-bit, sanitized or short of address space, or runs as another "
                             "user or in another namespace",
                             "run it without `ulimit -v`, a sanitizer, or a change of user"},
    [SILENCE_STATIC] = {"is linked statically", "link it dynamically"},
    [SILENCE_MUSL] = {"uses musl", "build it with glibc"},
    [SILENCE_SANITIZED] = {"has a sanitizer", "build it without -fsanitize"},
    [SILENCE_NOT_PRELOADED] = {"was started with another environment, root or user",
                               "pass LD_PRELOAD and " HEAP_CHANNEL_VARIABLE
                               " on to it, or record it as the command itself"},
};

/* A note stays for all later parts of a session, so before the end it has no figure to go stale. */
static void note_gaps(struct heap_preload *preload, bool is_last) {
    struct writer *writer = preload->context->writer;
    struct heap_gaps gaps = heap_gaps(preload->heap, is_last);
    if (gaps.unfollowed && !preload->has_noted_unfollowed) {
        preload->has_noted_unfollowed = true;
        AUTO_FREE char *others =
            is_last ? string_format(" and %s more", text_count(gaps.unfollowed - 1).text)
                    : string_copy(" and others");
        write_note(writer, HEAP_NOT_FOLLOWED_CODE, silences[gaps.first_silence].hint,
                   "%s%s did not report allocations (%s %s), so there " CONSEQUENCE,
                   gaps.first_unfollowed, gaps.unfollowed > 1 ? others : "",
                   gaps.unfollowed > 1 ? "the first" : "it", silences[gaps.first_silence].cause);
    }
    if ((gaps.lost || gaps.forgotten) && !preload->has_noted_loss) {
        preload->has_noted_loss = true;
        write_note(writer, "heap-lost", "leave a CPU free for the recorder",
                   "the recorder was held up and lost %s allocations and frees: heap totals and "
                   "peaks are too low, and blocks from before a loss are forgotten",
                   gaps.lost && is_last ? text_count(gaps.lost).text : "track of");
    }
}

static void flush(void *state, enum flush_kind kind) {
    struct heap_preload *preload = state;
    if (kind == FLUSH_ROUTINE) {
        heap_write_due(preload->heap);
        return;
    }
    if (kind == FLUSH_LAST)
        heap_steering_set_state(&preload->steering, HEAP_ENDED);
    heap_write_all(preload->heap);
    note_gaps(preload, kind == FLUSH_LAST);
}

static void restart(void *state) {
    heap_restart(((struct heap_preload *)state)->heap);
}

static const struct probe_type heap_probe = {
    .needs = NEED_STACK_AT_ONCE | NEED_OWN_WORK_APART,
    .event_count = ROLE_HEAP_SHRUNK - ROLE_HEAP_BYTES + 1,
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

void heap_plan(struct plan *plan, struct heap_settings settings) {
    struct heap_settings *merged = arena_new(&plan->arena, sizeof *merged);
    settings.is_exact |= settings.serves_accesses;
    *merged = settings;
    events_shared_timer(&plan->events);
    vec_for_each (planned, &plan->probes) {
        if (planned->type != &heap_probe)
            continue;
        const struct heap_settings *earlier = planned->settings;
        merged->is_exact |= earlier->is_exact;
        merged->serves_accesses |= earlier->serves_accesses;
        planned->settings = merged;
        return;
    }
    plan_add_probe(plan, &heap_probe, merged);
}

const struct heap *heap_of_probe(const struct probe_context *context) {
    const struct heap_preload *preload = probe_find(context, &heap_probe);
    return preload ? preload->heap : NULL;
}
