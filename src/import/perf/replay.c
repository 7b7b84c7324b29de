#include "import/perf/replay.h"

#include "import/perf/jit.h"
#include "track/jit/jit_files.h"

enum {
    /* A fork copies its parent's mappings, so a small file could claim very many. */
    MAPPING_LIMIT = 1 << 23,
    LEAST_CENSUS_INTERVAL = 32,
};

void perf_replay_open(struct perf_replay *replay, struct perf_scene *scene, int fd) {
    struct writer *writer = writer_new(fd, REMEMBERED_BY_IMPORT);
    *replay = (struct perf_replay){
        .scene = scene,
        .writer = writer,
        .origin = file_origin_make(&replay->binaries, PERF_MAX_STACK_DEPTH),
        .binaries = {scene},
        .events = {scene->header, writer},
    };
}

/* A perf that was killed has not said, but it asks each family for other registers. */
static const struct arch *arch_of(const struct perf_header *header) {
    static const struct {
        uint64_t registers;
        const char *name;
    } usual[] = {{0xff0fff, "x86_64"},
                 {0xfff, "x86"},
                 {0x1ffffffff, "aarch64"},
                 {0x4001ffffffff, "aarch64"},
                 {0xffff, "armv7"}};
    if (*header->run.arch)
        return arch_by_name(header->run.arch);
    vec_for_each (event, &header->events)
        for (size_t i = 0; i < ARRAY_LEN(usual); i++)
            if (event->attr.sample_regs_user == usual[i].registers)
                return arch_by_name(usual[i].name);
    return NULL;
}

static struct tracker *tracker_of(struct perf_replay *replay) {
    if (replay->tracker)
        return replay->tracker;
    const struct perf_header *header = replay->scene->header;
    uint64_t address_flags = 0;
    vec_for_each (event, &header->events) {
        address_flags |= perf_event_address_flags(&event->attr);
        if (event->attr.sample_max_stack > 1 && event->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
            replay->origin.origin.chain_limit = event->attr.sample_max_stack;
    }
    replay->arch = arch_of(header);
    replay->origin.origin.kernel_id =
        replay->kernel.build_id.size ? replay->kernel.build_id : header->kernel_id;
    replay->tracker = tracker_new(
        replay->writer, &(struct tracker_options){.kernel_arch = replay->arch ?: arch_native(),
                                                  .origin = &replay->origin.origin});
    replay->accesses.tracker = replay->tracker;
    replay->binaries.modules = tracker_modules(replay->tracker);
    if (address_flags)
        tracker_follow_data(replay->tracker);
    return replay->tracker;
}

static unsigned mode_of(struct span record) {
    return perf_record_header(record).misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

/* Leaves of a sample what the tracker can rightly use. */
static void trim_sample(struct perf_replay *replay, unsigned mode,
                        const struct perf_event_attr *attr, struct perf_sample *sample) {
    /* Some events have registers without a stack, beside their chain. */
    sample->has_user_fields &= (attr->sample_type & PERF_SAMPLE_STACK_USER) != 0;
    if (sample->has_user_fields && !replay->arch) {
        replay->omitted[OMITTED_STACK_COPIES]++;
        sample->register_abi = PERF_SAMPLE_REGS_ABI_NONE;
        sample->has_user_fields = false;
    }
    replay->omitted[OMITTED_FRAMELESS_CALLERS] +=
        sample->has_user_chain && !sample->has_user_fields;
    if (mode != PERF_RECORD_MISC_KERNEL && mode != PERF_RECORD_MISC_USER)
        replay->omitted[OMITTED_GUEST_SAMPLES]++;
}

static void write_sample(struct perf_replay *replay, const struct perf_sample *taken, size_t event,
                         struct sample sample) {
    const struct event_state *state = perf_events_sampled(&replay->events, event);
    if (!state) {
        replay->omitted[OMITTED_EXTRA_EVENTS]++;
        return;
    }
    struct found_access found;
    if (access_of_sample(&replay->accesses, taken, state->info.flags, &found))
        writer_access(replay->writer, &found.access);
    else if (state->info.flags & EVENT_MEASURED_ADDRESSES && taken->in_kernel)
        replay->omitted[OMITTED_KERNEL_ADDRESSES]++;
    sample.event = state->number;
    writer_sample(replay->writer, &sample);
}

/* Where a group's leader samples for all, each member weighs what it counted since the last. */
static void write_counters(struct perf_replay *replay, const struct perf_sample *taken,
                           size_t leader, struct sample sample) {
    const struct perf_header *header = replay->scene->header;
    const struct perf_event_attr *attr = &header->events.items[leader].attr;
    struct cursor counters = cursor_of(taken->counters);
    for (uint64_t id, value; perf_next_counter(&counters, attr, &id, &value);) {
        /* An inherited counter counts for each thread apart. */
        struct span key = KEY_NUMBERS(id, attr->inherit ? taken->tid : 0);
        uint64_t *last = replay->counter_values.len < PERF_ID_LIMIT
                             ? dict_insert(&replay->counter_values, NULL, key)
                             : dict_find(&replay->counter_values, key);
        size_t event = perf_event_of_id(header, id);
        if (!last || event == NO_EVENT) {
            replay->omitted[OMITTED_BROKEN_RECORDS]++;
            continue;
        }
        sample.weight = value >= *last ? value - *last : value;
        *last = value;
        if (sample.weight)
            write_sample(replay, taken, event, sample);
    }
}

static void take_sample(struct perf_replay *replay, struct span record, uint64_t time) {
    const struct perf_header *header = replay->scene->header;
    size_t event = perf_event_of_record(header, record);
    const struct perf_event_attr *attr =
        event == NO_EVENT ? NULL : &header->events.items[event].attr;
    struct perf_sample taken;
    if (!attr || !perf_parse_sample(record, attr, &taken)) {
        replay->omitted[OMITTED_BROKEN_RECORDS]++;
        return;
    }
    struct tracker *tracker = tracker_of(replay);
    trim_sample(replay, mode_of(record), attr, &taken);
    struct sample sample = {
        .time = time > replay->first_time ? time - replay->first_time : 0,
        .weight = taken.period ?: perf_event_usual_period(attr),
        .cpu = (uint16_t)taken.cpu,
    };
    tracker_place(tracker, &taken, &sample);
    if (taken.counters.size && attr->read_format & PERF_FORMAT_ID)
        write_counters(replay, &taken, event, sample);
    else
        write_sample(replay, &taken, event, sample);
}

static void take_mapping(struct perf_replay *replay, struct span record) {
    struct map_event mapping;
    if (!perf_parse_map(record, &mapping)) {
        replay->omitted[OMITTED_BROKEN_RECORDS]++;
    } else if (mode_of(record) == PERF_RECORD_MISC_KERNEL) {
        perf_kernel_map(&replay->kernel, &mapping);
    } else if (mode_of(record) < PERF_RECORD_MISC_HYPERVISOR) {
        replay->omitted[OMITTED_JIT_DUMP] += jit_is_dump(mapping.path);
        tracker_follow(tracker_of(replay), record);
    }
}

static struct error *take_task(struct perf_replay *replay, struct span record) {
    struct perf_event_header header = perf_record_header(record);
    /* perf makes up forks for what was already running, and then tells of its mappings. */
    if (header.type == PERF_RECORD_FORK && header.misc & PERF_RECORD_MISC_FORK_EXEC)
        return NULL;
    struct tracker *tracker = tracker_of(replay);
    tracker_follow(tracker, record);
    if (++replay->task_records < replay->next_census)
        return NULL;
    replay->next_census =
        replay->task_records + LEAST_CENSUS_INTERVAL + tracker_running_processes(tracker) / 16;
    tracker_settle(tracker);
    if (tracker_mapping_count(tracker) <= MAPPING_LIMIT)
        return NULL;
    return error_hint(error_new("its processes have more than %d mappings at once", MAPPING_LIMIT),
                      "record fewer processes");
}

struct error *perf_replay_take(struct perf_replay *replay, struct span record, uint64_t time) {
    uint32_t type = perf_record_header(record).type;
    replay->first_time = replay->first_time ?: time;
    replay->last_time = time > replay->last_time ? time : replay->last_time;
    struct kernel_code_event code;
    if (type == PERF_RECORD_COMM || type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
        return take_task(replay, record);
    if (type == PERF_RECORD_SAMPLE)
        take_sample(replay, record, time);
    else if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2)
        take_mapping(replay, record);
    else if (type == PERF_RECORD_KSYMBOL && perf_parse_kernel_code(record, &code))
        perf_kernel_add_code(&replay->kernel, &code);
    else
        perf_events_follow(&replay->events, record, time);
    return writer_is_full(replay->writer) ? writer_flush(replay->writer) : NULL;
}

static void write_run(const struct perf_replay *replay) {
    const struct perf_scene *scene = replay->scene;
    struct run_info run = scene->header->run;
    run.arch = replay->arch ? replay->arch->name : run.arch;
    if (scene->header->wall_clock_offset) {
        run.started_unix_ns = scene->header->wall_clock_offset + replay->first_time;
        writer_clock(replay->writer, (struct clock_reading){.unix_ns = run.started_unix_ns});
    }
    writer_run(replay->writer, &run);
}

static void write_usage(struct perf_replay *replay, uint64_t duration_ns) {
    struct usage usage = {.duration_ns = duration_ns,
                          .tasks = tracker_threads_seen(replay->tracker)};
    perf_events_finish(&replay->events, &usage);
    vec_for_each (state, &replay->events.states)
        replay->omitted[OMITTED_WITH_LOSS] += state->overflowed && !usage.lost_records;
    writer_usage(replay->writer, &usage);
    vec_free(&usage.events);
}

struct error *perf_replay_finish(struct perf_replay *replay, bool is_complete) {
    const struct perf_header *header = replay->scene->header;
    uint64_t duration_ns = replay->last_time - replay->first_time;
    bool is_command = false;
    vec_for_each (event, &header->events)
        is_command |= event->attr.enable_on_exec;
    tracker_of(replay);
    write_run(replay);
    write_usage(replay, duration_ns);
    perf_kernel_write_names(&replay->kernel, replay->scene, &replay->origin, replay->writer);
    perf_jit_write_names(replay->scene, &replay->origin, duration_ns, is_command, replay->writer);
    perf_notes_write(replay->omitted, header, &replay->origin.unchecked_paths, replay->writer);
    if (is_complete)
        writer_end(replay->writer, &(struct run_end){END_TARGETS_GONE});
    return writer_flush(replay->writer);
}

void perf_replay_close(struct perf_replay *replay) {
    access_finder_free(&replay->accesses);
    tracker_free(replay->tracker);
    file_origin_free(&replay->origin);
    perf_binaries_free(&replay->binaries);
    perf_kernel_free(&replay->kernel);
    perf_events_free(&replay->events);
    dict_free(&replay->counter_values);
    writer_free(replay->writer);
}
