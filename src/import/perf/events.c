#include "import/perf/events.h"

#include "base/clock.h"
#include "events/generic.h"
#include "recording/format.h"

#include <inttypes.h>

/* The kernel lifts a throttle at its next tick; a longer gap means that nothing was running. */
#define LONGEST_TICK (10 * MILLISECOND)

enum {
    DROPPED_BY_FILTER = 1 << 15, /* in a record's `misc`: the user asked for that */
    CORE_KIND_SHIFT = 32,        /* in a generic event's config, on a hybrid processor */
};

/* It only brings mappings and forks. */
static bool is_dummy(const struct perf_event_attr *attr) {
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
}

static bool is_generic(const struct perf_event_attr *attr) {
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* Intel's precise events for stores: Haswell's, and those of the later P-cores and E-cores. */
static bool samples_only_stores(const struct perf_event_attr *attr) {
    uint16_t code = (uint16_t)attr->config;
    return attr->precise_ip && (code == 0x82d0 || code == 0x02cd || code == 0x06d0);
}

uint64_t perf_event_address_flags(const struct perf_event_attr *attr) {
    if (!(attr->sample_type & PERF_SAMPLE_ADDR))
        return 0;
    if (attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
                                             attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                                             attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ))
        return EVENT_FAULT_ADDRESSES;
    /* `perf record -d` asks every event for addresses, though few can give any. */
    bool can_tell =
        attr->type == PERF_TYPE_RAW ? attr->precise_ip > 0 : attr->type >= PERF_TYPE_MAX;
    if (!can_tell || !(attr->sample_type & PERF_SAMPLE_DATA_SRC))
        return 0;
    return EVENT_MEASURED_ADDRESSES | (samples_only_stores(attr) ? EVENT_ONLY_STORES : 0);
}

static char *name_of(const struct stored_event *event) {
    const struct perf_event_attr *attr = &event->attr;
    if (event->name)
        return string_copy(event->name);
    uint64_t config = is_generic(attr) ? (uint32_t)attr->config : attr->config;
    return generic_event_name((struct event_code){attr->type, config})
               ?: attr->type == PERF_TYPE_TRACEPOINT ? string_format("tracepoint-%" PRIu64, config)
              : attr->type == PERF_TYPE_RAW
                  ? string_format("r%" PRIx64, config)
                  : string_format("unit-%u/config=0x%" PRIx64 "/", attr->type, config);
}

uint64_t perf_event_usual_period(const struct perf_event_attr *attr) {
    if (!attr->freq)
        return attr->sample_period ?: 1;
    /* The kernel turns a timer's frequency into a fixed period. */
    return event_is_timer(attr) && attr->sample_freq ? (SECOND / attr->sample_freq) ?: 1 : 1;
}

static struct event_info describe(const struct perf_event_attr *attr) {
    bool is_timer = event_is_timer(attr);
    bool is_cycles = attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES;
    struct event_info info = {
        .unit = is_timer ? UNIT_NANOSECONDS : UNIT_EVENTS,
        .flags = perf_event_address_flags(attr),
        .frequency = attr->freq ? attr->sample_freq : 0,
        .stack_copy = attr->sample_type & PERF_SAMPLE_STACK_USER ? attr->sample_stack_user : 0,
    };
    info.flags |= is_timer || is_cycles ? EVENT_CPU_TIME : 0;
    info.flags |= attr->exclude_kernel ? EVENT_NO_KERNEL : 0;
    info.flags |= attr->exclude_user ? EVENT_NO_USER : 0;
    info.flags |= attr->sample_type & PERF_SAMPLE_CPU ? 0 : EVENT_NO_CPUS;
    info.flags |= attr->sample_type & PERF_SAMPLE_TIME ? 0 : EVENT_NO_TIMES;
    info.flags |= is_generic(attr) && attr->config >> CORE_KIND_SHIFT ? EVENT_SOME_CORES : 0;
    if (attr->sample_type & (PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ))
        return info;
    if (attr->freq && !(is_timer && info.frequency))
        info.flags |= EVENT_ESTIMATED; /* its period varied, and was not recorded */
    info.period = perf_event_usual_period(attr);
    return info;
}

static struct event_state *state_of(struct perf_events *events, size_t event) {
    vec_resize(&events->states, events->header->events.len);
    return &events->states.items[event];
}

static void write_event(struct perf_events *events, size_t event) {
    const struct stored_event *stored = &events->header->events.items[event];
    struct event_state *state = state_of(events, event);
    size_t count = events->names.strings.len;
    if (state->is_written || count == EVENT_LIMIT)
        return;
    /* Events of one name would be added up. */
    AUTO_FREE char *name = name_of(stored);
    for (size_t copy = 2; intern(&events->names, name) < count; copy++) {
        AUTO_FREE char *plain = name_of(stored);
        free(name);
        name = string_format("%s#%zu", plain, copy);
    }
    state->info = describe(&stored->attr);
    if (state->info.flags & EVENT_MEASURED_ADDRESSES && strstr(name, "mem-stores"))
        state->info.flags |= EVENT_ONLY_STORES;
    state->info.name = interned(&events->names, (uint32_t)count);
    state->number = writer_event(events->writer, &state->info);
    state->is_written = true;
}

/* They keep the user's order. Where there are too many, only those with samples are written. */
static void write_all(struct perf_events *events) {
    const struct perf_header *header = events->header;
    for (; events->considered < header->events.len; events->considered++)
        if (header->events.len <= EVENT_LIMIT &&
            !is_dummy(&header->events.items[events->considered].attr))
            write_event(events, events->considered);
}

const struct event_state *perf_events_sampled(struct perf_events *events, size_t event) {
    write_all(events);
    write_event(events, event);
    const struct event_state *state = state_of(events, event);
    return state->is_written ? state : NULL;
}

static void follow_throttle(struct perf_events *events, struct cursor in, bool begins) {
    uint64_t time = cursor_u64(&in);
    size_t event = perf_event_of_id(events->header, cursor_u64(&in));
    uint64_t stream = cursor_u64(&in) & INT64_MAX;
    const struct map_entry *since = map_find(&events->throttled_since, stream);
    if (begins) {
        map_insert(&events->throttled_since, stream, NULL)->value = time;
    } else if (since) {
        uint64_t length = time > since->value ? time - since->value : 0;
        if (event != NO_EVENT)
            state_of(events, event)->throttled_ns += length < LONGEST_TICK ? length : LONGEST_TICK;
        map_remove(&events->throttled_since, stream);
    }
}

void perf_events_follow(struct perf_events *events, struct span record, uint64_t time) {
    struct perf_event_header header = perf_record_header(record);
    struct cursor in = perf_record_body(record);
    if (header.type == PERF_RECORD_THROTTLE || header.type == PERF_RECORD_UNTHROTTLE) {
        follow_throttle(events, in, header.type == PERF_RECORD_THROTTLE);
    } else if (header.type == PERF_RECORD_LOST) {
        size_t event = perf_event_of_id(events->header, cursor_u64(&in));
        state_of(events, event == NO_EVENT ? 0 : event)->overflowed += cursor_u64(&in);
    } else if (header.type == PERF_RECORD_LOST_SAMPLES && !(header.misc & DROPPED_BY_FILTER)) {
        size_t event = perf_event_of_record(events->header, record);
        struct event_state *state = state_of(events, event == NO_EVENT ? 0 : event);
        /* Those without a time are perf's own, from the counters as it ends. */
        *(time ? &state->dropped : &state->counted_lost) += cursor_u64(&in);
    }
}

void perf_events_finish(struct perf_events *events, struct usage *usage) {
    write_all(events);
    if (!events->names.strings.len)
        write_event(events, 0);
    vec_resize(&usage->events, events->names.strings.len);
    bool has_counts = false;
    vec_for_each (state, &events->states)
        has_counts |= state->counted_lost > 0;
    vec_for_each (state, &events->states) {
        struct event_usage *event = &usage->events.items[state->is_written ? state->number : 0];
        if (has_counts && !state->is_written)
            usage->lost_records += state->counted_lost;
        else
            event->lost_samples +=
                (has_counts ? state->counted_lost : state->overflowed) + state->dropped;
        event->throttled_ns += state->is_written ? state->throttled_ns : 0;
    }
}

void perf_events_free(struct perf_events *events) {
    vec_free(&events->states);
    interner_free(&events->names);
    map_free(&events->throttled_since);
}
