/* The records about a run as a whole: what ran, its events, notes, clock, totals and end. */
#include "recording/join.h"
#include "recording/reader.h"
#include "recording/secrets/command_line.h"
#include "recording/usage.h"

static void read_run(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    fields_decode(run_fields, in, &recording->arena, &recording->run);
    /* Release 0.1.0 wrote command lines as they were. */
    AUTO_FREE char *target = command_line_mask(recording->run.target);
    recording->file_has_secret = strcmp(target, recording->run.target) != 0;
    recording->run.target = arena_string(&recording->arena, target);
    /* Where its times lie among those of the other ranks is not known yet. */
    reader->needs_every_sample |=
        recording->run.rank && time_ranges_limit(&reader->sums.detail.times);
}

static void join_run(struct join *join, const struct recording *part) {
    if (!join->parts)
        writer_run(join->writer, &part->run);
}

const struct record_type run_type = {
    .kind = RECORD_RUN,
    .read = read_run,
    .join = WRITES(join_run),
};

struct event_info event_of_role(enum event_role role) {
    static const struct {
        const char *name;
        enum event_unit unit;
    } roles[ROLE_COUNT] = {
        [ROLE_WAIT] = {"wait", UNIT_NANOSECONDS},
        [ROLE_WALL] = {"wall", UNIT_NANOSECONDS},
        [ROLE_WAIT_COUNT] = {"wait-count", UNIT_EVENTS},
        [ROLE_HEAP_BYTES] = {"heap-bytes", UNIT_BYTES},
        [ROLE_HEAP_BLOCKS] = {"heap-blocks", UNIT_EVENTS},
        [ROLE_HEAP_PEAK] = {"heap-peak", UNIT_BYTES},
        [ROLE_HEAP_AT_PEAK] = {"heap-at-peak", UNIT_BYTES},
        [ROLE_HEAP_TEMPORARY] = {"heap-temporary", UNIT_EVENTS},
        [ROLE_HEAP_UNFREED] = {"heap-unfreed", UNIT_BYTES},
        [ROLE_HEAP_UNFREED_BLOCKS] = {"heap-unfreed-blocks", UNIT_EVENTS},
        [ROLE_HEAP_GROWN] = {"heap-grown", UNIT_BYTES},
        [ROLE_HEAP_SHRUNK] = {"heap-shrunk", UNIT_BYTES},
    };
    return (struct event_info){.name = roles[role].name, .unit = roles[role].unit, .role = role};
}

/* Format 1 has no roles, and neither has a profile that was exported and is now imported. */
static enum event_role role_by_name(const char *name) {
    for (enum event_role role = ROLE_SAMPLED + 1; role < ROLE_COUNT; role++)
        if (strcmp(name, event_of_role(role).name) == 0)
            return role;
    return ROLE_SAMPLED;
}

uint32_t reader_event(struct reader *reader, uint64_t id) {
    return FIND_OR_STAND_IN(&reader->ids[ID_EVENT], id, &reader->recording->events,
                            (struct event_info){.name = DAMAGED, .period = 1});
}

static void read_event(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    uint64_t id = read_below(in, EVENT_LIMIT);
    struct event_info event;
    fields_decode(event_fields, in, &recording->arena, &event);
    if (!event.role && (recording->format_version < 2 || recording->run.origin != ORIGIN_SCORCH))
        event.role = role_by_name(event.name);
    reader->needs_every_sample |= event.flags & EVENT_ANY_ADDRESSES || event.role != ROLE_SAMPLED;
    if (reader_define(reader, in, ID_EVENT, id, recording->events.len, 1))
        vec_push(&recording->events, event);
}

static void join_events(struct join *join, const struct recording *part) {
    vec_for_each (event, &part->events) {
        bool is_new;
        uint64_t *id = dict_insert(&join->written, &is_new,
                                   JOIN_KEY(RECORD_EVENT, event->name, event->unit, event->role));
        if (is_new && join->events++ == EVENT_LIMIT) {
            join->error = error_new("the parts hold more than %d different events", EVENT_LIMIT);
            return;
        }
        if (is_new)
            *id = writer_event(join->writer, event);
        vec_push(&join->numbers.ids[ID_EVENT], (uint32_t)*id);
    }
}

static void free_events(struct recording *recording) {
    vec_free(&recording->events);
}

const struct record_type event_type = {
    .kind = RECORD_EVENT,
    .read = read_event,
    .join = WRITES(join_events),
    .free = free_events,
};

static void read_note(struct reader *reader, struct cursor *in) {
    struct note note;
    fields_decode(note_fields, in, &reader->recording->arena, &note);
    vec_push(&reader->recording->notes, note);
}

static void join_notes(struct join *join, const struct recording *part) {
    vec_for_each (note, &part->notes) {
        bool is_new;
        dict_insert(&join->written, &is_new, JOIN_KEY(RECORD_NOTE, note->text, 0));
        if (is_new)
            writer_note(join->writer, note);
    }
}

static void free_notes(struct recording *recording) {
    vec_free(&recording->notes);
}

const struct record_type note_type = {
    .kind = RECORD_NOTE,
    .read = read_note,
    .join = WRITES(join_notes),
    .free = free_notes,
};

static void read_clock(struct reader *reader, struct cursor *in) {
    struct clock_reading reading;
    fields_decode(clock_fields, in, NULL, &reading);
    /* The first also holds for the time before it. */
    if (!reader->recording->clock.len)
        reading =
            (struct clock_reading){.unix_ns = reading.unix_ns ? reading.unix_ns - reading.time : 0};
    if (!in->failed)
        vec_push(&reader->recording->clock, reading);
}

uint64_t recording_time_of_day(const struct recording *recording, uint64_t time) {
    size_t after = vec_upper_bound(&recording->clock, time, time);
    const struct clock_reading *reading = after ? &recording->clock.items[after - 1] : NULL;
    return reading && reading->unix_ns ? reading->unix_ns + (time - reading->time) : 0;
}

static void renumber_clock(struct recording *recording, const struct renumbering *numbers) {
    vec_for_each (reading, &recording->clock)
        reading->time += numbers->time_shift;
}

static void join_clock(struct join *join, const struct recording *part) {
    /* There may have been a gap, so another part's clock says nothing of this one. */
    if (!part->clock.len)
        writer_clock(join->writer, (struct clock_reading){.time = join->numbers.time_shift});
    vec_for_each (reading, &part->clock)
        writer_clock(join->writer, *reading);
}

static void free_clock(struct recording *recording) {
    vec_free(&recording->clock);
}

const struct record_type clock_type = {
    .kind = RECORD_CLOCK,
    .read = read_clock,
    .renumber = renumber_clock,
    .join = WRITES(join_clock),
    .free = free_clock,
};

static void read_usage(struct reader *reader, struct cursor *in) {
    usage_decode(in, &reader->recording->usage);
}

static void join_usage(struct join *join, const struct recording *part) {
    struct usage usage = part->usage;
    usage.events = (__typeof__(usage.events)){0};
    vec_resize(&usage.events, join->events);
    for (size_t i = 0; i < part->usage.events.len; i++)
        usage.events.items[renumbered(&join->numbers, ID_EVENT, i)] = part->usage.events.items[i];
    usage_add(&join->usage, &usage);
    vec_free(&usage.events);
    writer_usage(join->writer, &join->usage);
}

static void free_usage(struct recording *recording) {
    vec_free(&recording->usage.events);
}

const struct record_type usage_type = {
    .kind = RECORD_USAGE,
    .read = read_usage,
    .join = WRITES(join_usage),
    .free = free_usage,
};

static void read_end(struct reader *reader, struct cursor *in) {
    fields_decode(end_fields, in, NULL, &reader->recording->end);
    reader->recording->complete = true;
}

/* Only the caller of join_add knows which part is the last. */
const struct record_type end_type = {.kind = RECORD_END, .read = read_end};
