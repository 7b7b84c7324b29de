#include "import/text/perf_script.h"

#include "base/text.h"
#include "import/named_profile.h"
#include "import/spans.h"
#include "import/text/script_line.h"
#include "recording/format.h"

#define ALL_FIELDS "perf script -F comm,pid,tid,time,period,event,ip,sym,dso"
#define UNKNOWN "[unknown]"
#define KERNEL_ADDRESSES UINT64_C(0xffff000000000000)

enum {
    SURVEYED_LINES = 20000,
    CACHED_BYTES = 256 << 20,
    SMALLEST_PAGE = 4096,
    PERF_STACK_LIMIT = 127, /* the default of the kernel and of perf script */
    TELLING_FIELDS = SCRIPT_IDS | SCRIPT_TIME | SCRIPT_EVENT,
};

struct lines {
    struct span rest;
    uint8_t newline;
    size_t number; /* of the line that was taken last */
};

static struct lines lines_of(struct span text) {
    return (struct lines){.rest = text, .newline = span_has(text, "\n") ? '\n' : '\r'};
}

/* Its blanks stay, since they tell the fields apart. */
static struct span take_line(struct lines *lines) {
    const uint8_t *end = memchr(lines->rest.data, lines->newline, lines->rest.size);
    struct span line =
        span_to(lines->rest, end ? (size_t)(end - lines->rest.data) : lines->rest.size);
    lines->rest = span_from(lines->rest, line.size + (end != NULL));
    lines->number++;
    while (span_take_suffix(&line, "\r"))
        ;
    return line;
}

static bool is_blank(struct span line) {
    while (span_take_prefix(&line, " ") || span_take_prefix(&line, "\t"))
        ;
    return !line.size;
}

static bool has_stack_next(const struct lines *lines) {
    return span_starts_with(lines->rest, "\t");
}

/* Of --header. A thread's name may begin likewise, but then a time or a stack follows. */
static bool is_comment(struct span line, const struct lines *lines) {
    return (span_is(line, "#") || span_starts_with(line, "# ")) && !has_stack_next(lines) &&
           !(script_parse_head(line, (struct script_style){0}).fields & SCRIPT_TIME);
}

/* Of --show-task-events and the like. */
static bool is_other_record(const struct script_head *head) {
    return span_starts_with(head->event, "PERF_RECORD_") || span_is(head->event, "metric") ||
           span_has(span_to(head->rest, head->rest.size < 32 ? head->rest.size : 32),
                    " PERF_RECORD_") ||
           span_starts_with(head->name, "PERF_RECORD_");
}

/* What the first lines tell of the fields that were chosen. */
struct layout {
    bool is_script;
    struct script_style style;
    unsigned required; /* a line without these fields is no head, unless a stack follows */
};

/* Whether perf's padding shows, which no writer of folded stacks has. */
static bool is_laid_out(struct span line, const struct script_head *head) {
    bool is_padded =
        span_starts_with(line, " ") || span_has(line, "  ") || span_ends_with(line, " ");
    bool is_like_folded = span_has(head->name, ";") && !span_has(head->rest, " ");
    return head->fields & SCRIPT_TIME || (head->is_name_padded && !is_like_folded) ||
           (head->fields && !head->name.size && is_padded);
}

static struct layout survey(struct span text) {
    struct layout layout = {0};
    size_t frames = 0, heads = 0, laid_out = 0, others = 0, with_field[8] = {0};
    bool follows_frame = false;
    for (struct lines lines = lines_of(text); lines.rest.size && lines.number < SURVEYED_LINES;) {
        struct span line = take_line(&lines);
        struct script_frame frame;
        bool was_frame = follows_frame;
        follows_frame = span_starts_with(line, "\t") && script_parse_frame(line, &frame);
        frames += follows_frame;
        if (follows_frame || is_blank(line) || is_comment(line, &lines) ||
            span_starts_with(line, "|"))
            continue;
        struct script_head head = script_parse_head(line, (struct script_style){0});
        follows_frame = head.fields & SCRIPT_ADDRESS && script_head_frame(&head, &frame);
        if (is_other_record(&head) ||
            (was_frame && span_starts_with(line, " ") && !is_laid_out(line, &head)))
            continue;
        bool has_stack = has_stack_next(&lines);
        if (!has_stack && !is_laid_out(line, &head)) {
            bool is_indented = span_starts_with(line, " ") && script_parse_frame(line, &frame);
            others += !is_indented;
            follows_frame |= is_indented;
            continue;
        }
        if (head.fields == SCRIPT_ADDRESS && with_field[__builtin_ctz(SCRIPT_TIME)])
            continue; /* a frame whose tab has become spaces */
        heads++;
        laid_out += !has_stack || head.fields;
        for (size_t bit = 0; bit < ARRAY_LEN(with_field); bit++)
            with_field[bit] += head.fields >> bit & 1;
        layout.style.needs_padded_ids |=
            !(head.fields & SCRIPT_IDS) && head.fields & (SCRIPT_TIME | SCRIPT_CPU);
    }
    for (size_t bit = 0; bit < ARRAY_LEN(with_field); bit++) {
        layout.required |= (unsigned)(heads && with_field[bit] == heads) << bit;
        layout.style.absent |= (unsigned)(with_field[bit] < heads / 2) << bit;
    }
    /* The others may be chosen for each kind of event apart, and are by default. */
    layout.style.absent &= SCRIPT_IDS | SCRIPT_MODE | SCRIPT_EVENT;
    if (layout.required & TELLING_FIELDS)
        layout.required &= TELLING_FIELDS;
    layout.is_script = (frames || laid_out) && frames + laid_out >= others;
    return layout;
}

bool perf_script_recognise(struct span text) {
    return survey(text).is_script;
}

/* A line of a stack. The same ones come again and again, so each is parsed once. */
struct known_line {
    struct script_frame frame;
    bool is_frame;
    uint32_t id; /* 1 + the frame that it makes on its own, or 0 */
};

struct listed_frame {
    struct script_frame frame;
    struct named_place place;
    uint32_t known; /* 1 + its known line, or 0 */
};

struct reading {
    struct named_profile profile;
    struct layout layout;
    struct named_run run;
    struct interner event_names; /* by the profile's events */
    struct interner line_texts;
    VEC(struct known_line) known_lines; /* by text */
    size_t cached_bytes;

    /* The sample that is being read. */
    bool is_open, has_stack, follows_frame;
    struct script_head head;
    VEC(struct listed_frame) listed;
    VEC(struct named_place) places;
    u32_vec frames;

    /* For the notes. */
    uint64_t samples, with_frames, with_stacks, with_symbols, with_modules, at_limit;
    uint64_t unweighed, unnamed, extra, backwards, last_time;
    uint64_t strange_lines, first_strange_line;
};

static void reading_free(struct reading *reading) {
    named_profile_close(&reading->profile);
    interner_free(&reading->event_names);
    interner_free(&reading->line_texts);
    vec_free(&reading->known_lines);
    vec_free(&reading->listed);
    vec_free(&reading->places);
    vec_free(&reading->frames);
}

/* What follows the name in "cycles:u" or "cpu/cycles/u". Empty for "sched:sched_switch". */
static const char *modifiers_of(const char *event) {
    const char *end = strrchr(event, '/') ?: strrchr(event, ':');
    return end && !end[1 + strspn(end + 1, "ukhIGHpPSDWeb")] ? end + 1 : "";
}

static bool is_tracepoint(const char *event) {
    return strchr(event, ':') && !*modifiers_of(event) && !strchr(event, '=');
}

static bool is_named(const char *event, const char *name) {
    return text_starts_with(event, name) && strchr(":/", event[strlen(name)]);
}

static struct event_info describe(const char *name, unsigned fields) {
    bool is_timer = is_named(name, "cpu-clock") || is_named(name, "task-clock");
    bool is_cycles = is_named(name, "cycles") || is_named(name, "cpu-cycles") ||
                     strstr(name, "/cycles") || strstr(name, "/cpu-cycles");
    const char *modifiers = modifiers_of(name);
    struct event_info info = {
        .name = name, .unit = is_timer && fields & SCRIPT_PERIOD ? UNIT_NANOSECONDS : UNIT_EVENTS};
    info.flags |= is_timer || is_cycles ? EVENT_CPU_TIME : 0;
    info.flags |= strchr(modifiers, 'u') && !strchr(modifiers, 'k') ? EVENT_NO_KERNEL : 0;
    info.flags |= strchr(modifiers, 'k') && !strchr(modifiers, 'u') ? EVENT_NO_USER : 0;
    info.flags |= fields & SCRIPT_CPU ? 0 : EVENT_NO_CPUS;
    info.flags |= fields & SCRIPT_TIME ? 0 : EVENT_NO_TIMES;
    return info;
}

/* NULL if the recording has no room for it. */
static struct event_info *event_of(struct reading *reading, const struct script_head *head) {
    struct named_profile *profile = &reading->profile;
    struct span name = head->event.size ? head->event : span_of("unnamed event");
    uint32_t number = intern_n(&reading->event_names, (const char *)name.data, name.size);
    if (number >= EVENT_LIMIT)
        return NULL;
    if (number == profile->events.len)
        vec_push(&profile->events, describe(named_profile_string(profile, name), head->fields));
    return &profile->events.items[number];
}

static bool is_kernel(const struct script_frame *frame) {
    struct span module = frame->module;
    if (span_starts_with(module, "[kernel") || span_ends_with(module, ".ko") ||
        span_has(module, ".ko.") || span_has(module, "/vmlinux"))
        return true;
    /* A stack that perf could not follow may end in -1. */
    return frame->address >= KERNEL_ADDRESSES && frame->address < UINT64_MAX - 0xffffff &&
           (!span_is(module, UNKNOWN) || !span_is(frame->symbol, UNKNOWN));
}

/* Tells apart functions of one name by where they start. perf prints an address or an offset in the
 * file, and a process has the file anywhere, but none of that changes the place within a page.
 * Generated code moves, so there the name alone makes the function. */
static uint32_t tag_of(const struct script_frame *frame) {
    bool is_fixed = frame->module.size && !span_ends_with(frame->module, ".map") &&
                    !span_has(frame->module, "/jitted-");
    return is_fixed && frame->has_offset
               ? 1 + (uint32_t)((frame->address - frame->offset) % SMALLEST_PAGE)
               : 0;
}

/* The frame that begins at `*next`, with those that are inlined at its address. */
static uint32_t take_frame(struct reading *reading, size_t *next) {
    const struct listed_frame *first = &reading->listed.items[*next], *last = first;
    while (last->frame.is_inlined && last != vec_last(&reading->listed) &&
           last[1].frame.address == first->frame.address)
        last++;
    *next += (size_t)(last - first) + 1;
    struct known_line *known =
        first == last && first->known ? &reading->known_lines.items[first->known - 1] : NULL;
    if (known && known->id)
        return known->id - 1;
    char address[sizeof "0xffffffffffffffff"] = "0x";
    memcpy(address + 2, first->frame.digits.data, first->frame.digits.size);
    reading->places.len = 0;
    for (const struct listed_frame *at = first; at <= last; at++) {
        struct named_place place = at->place;
        place.function = !at->frame.symbol.size               ? span_of(address)
                         : span_is(at->frame.symbol, UNKNOWN) ? (struct span){0}
                                                              : at->frame.symbol;
        place.tag = tag_of(&at->frame);
        vec_push(&reading->places, place);
    }
    uint32_t id =
        named_profile_frame(&reading->profile, last->frame.module, is_kernel(&last->frame),
                            reading->places.items, reading->places.len);
    if (known)
        known->id = id + 1;
    return id;
}

static enum stack_end root_of(const struct reading *reading) {
    if (!reading->has_stack)
        return STACK_NOT_ASKED;
    if (reading->run.is_cut_short)
        return STACK_DAMAGED;
    return span_is(vec_last(&reading->listed)->frame.module, UNKNOWN) ? STACK_NO_MAPPING
                                                                      : STACK_WHOLE;
}

static void count_for_notes(struct reading *reading, const struct event_info *event) {
    const struct script_head *head = &reading->head;
    const struct script_frame *outermost =
        reading->listed.len ? &vec_last(&reading->listed)->frame : NULL;
    reading->samples++;
    reading->with_frames += outermost != NULL;
    reading->with_symbols += outermost && outermost->symbol.size;
    reading->with_modules += outermost && outermost->module.size;
    reading->with_stacks += reading->has_stack;
    reading->at_limit += reading->listed.len == PERF_STACK_LIMIT;
    reading->unweighed += !(head->fields & SCRIPT_PERIOD) && !is_tracepoint(event->name);
    reading->unnamed += !head->event.size;
    reading->backwards += head->time < reading->last_time;
    reading->last_time = head->time;
}

static void end_sample(struct reading *reading) {
    struct named_profile *profile = &reading->profile;
    const struct script_head *head = &reading->head;
    const struct event_info *event = reading->is_open ? event_of(reading, head) : NULL;
    reading->extra += reading->is_open && !event;
    if (event) {
        count_for_notes(reading, event);
        reading->frames.len = 0;
        for (size_t next = 0; next < reading->listed.len;)
            vec_push(&reading->frames, take_frame(reading, &next));
        struct sample sample = {
            .time = head->time,
            .weight = head->fields & SCRIPT_PERIOD ? head->period : 1,
            .thread = named_profile_thread(
                profile,
                (struct named_thread){.pid = head->pid, .tid = head->tid, .name = head->name}),
            .stack = named_profile_stack(profile, root_of(reading), &reading->frames),
            .cpu = head->cpu,
            .event = (uint8_t)(event - profile->events.items),
        };
        named_profile_sample(profile, sample, 1);
    }
    reading->is_open = reading->has_stack = false;
    reading->listed.len = 0;
    reading->head = (struct script_head){0};
}

static bool parse_listed(struct reading *reading, struct span line, struct listed_frame *listed) {
    *listed = (struct listed_frame){0};
    if (reading->cached_bytes > CACHED_BYTES)
        return script_parse_frame(line, &listed->frame);
    uint32_t number = intern_n(&reading->line_texts, (const char *)line.data, line.size);
    if (number == reading->known_lines.len) {
        struct known_line known = {0};
        known.is_frame = script_parse_frame(line, &known.frame);
        vec_push(&reading->known_lines, known);
        reading->cached_bytes += line.size + sizeof known;
    }
    listed->frame = reading->known_lines.items[number].frame;
    listed->known = number + 1;
    return reading->known_lines.items[number].is_frame;
}

/* False if it is no frame. Without any other field, a stack has no head but an empty line. */
static bool add_stack_line(struct reading *reading, struct span line) {
    struct listed_frame listed;
    if (!parse_listed(reading, line, &listed))
        return false;
    if (!reading->is_open && reading->layout.required & TELLING_FIELDS)
        return false; /* the text begins within a stack, or this is one of another record */
    if (!reading->has_stack)
        reading->listed.len = 0;
    reading->is_open = reading->has_stack = reading->follows_frame = true;
    /* One more than the limits allow is enough to be refused. */
    if (reading->listed.len <= (size_t)STACK_DEPTH_LIMIT * 64)
        vec_push(&reading->listed, listed);
    return true;
}

static void add_source_line(struct reading *reading, struct span line) {
    struct listed_frame *listed = vec_last(&reading->listed);
    bool is_inlined;
    script_parse_source(line, &listed->place.file, &listed->place.line, &is_inlined);
    listed->frame.is_inlined |= is_inlined;
    listed->known = 0;
}

static void begin_sample(struct reading *reading, const struct script_head *head) {
    end_sample(reading);
    reading->is_open = true;
    reading->head = *head;
    struct listed_frame listed = {0};
    if ((reading->follows_frame = script_head_frame(head, &listed.frame)))
        vec_push(&reading->listed, listed);
}

static void take_comment(struct reading *reading, struct span line) {
    struct run_info *run = &reading->run.info;
    const struct {
        const char *start, **field;
    } facts[] = {
        {"# hostname : ", &run->host},
        {"# os release : ", &run->kernel},
        {"# arch : ", &run->arch},
        {"# cpudesc : ", &run->cpu_model},
    };
    for (size_t i = 0; i < ARRAY_LEN(facts); i++)
        if (span_take_prefix(&line, facts[i].start))
            *facts[i].field = named_profile_string(&reading->profile, line);
    if (span_take_prefix(&line, "# nrcpus online : "))
        script_parse_number(line, &run->cpus);
}

static void take_other_record(struct reading *reading, struct span line) {
    end_sample(reading);
    struct span rest = span_from(line, span_find(line, "PERF_RECORD_LOST lost "));
    uint64_t lost;
    if (span_take_prefix(&rest, "PERF_RECORD_LOST lost ") && script_parse_number(rest, &lost) &&
        lost <= UINT32_MAX)
        reading->run.lost_samples += lost;
}

static void take_line_of_text(struct reading *reading, struct span line,
                              const struct lines *lines) {
    bool follows_frame = reading->follows_frame;
    reading->follows_frame = false;
    if (span_starts_with(line, "\t") && add_stack_line(reading, line))
        return;
    if (is_blank(line)) {
        if (!reading->head.fields && reading->has_stack)
            end_sample(reading);
        return;
    }
    if (is_comment(line, lines)) {
        take_comment(reading, line);
        return;
    }
    struct script_head head = script_parse_head(line, reading->layout.style);
    unsigned required = reading->layout.required;
    bool is_head = head.fields && (head.fields & required) == required;
    bool is_indented = span_starts_with(line, " ");
    bool has_stack = has_stack_next(lines);
    bool is_in_stack =
        follows_frame && reading->has_stack && is_indented && !(head.fields & SCRIPT_TIME);
    if (is_other_record(&head))
        take_other_record(reading, line);
    else if (!is_in_stack && (is_head || (has_stack && !(required & TELLING_FIELDS) &&
                                          !span_starts_with(line, "\t"))))
        begin_sample(reading, &head);
    else if (follows_frame && span_starts_with(line, "  ") && !span_starts_with(line, "   "))
        add_source_line(reading, line);
    else if (is_indented && reading->is_open && required & SCRIPT_TIME &&
             add_stack_line(reading, line))
        return;
    /* Registers or instructions after a stack, and the text of -F srccode, are not wanted. */
    else if (!(is_indented && reading->has_stack) && !span_starts_with(line, "|") &&
             !reading->strange_lines++)
        reading->first_strange_line = lines->number;
}

/* A file that was cut within the last frame has only a part of its name. */
static void drop_cut_frame(struct reading *reading, struct span text) {
    if (span_ends_with(text, "\n") || span_ends_with(text, "\r") || !reading->follows_frame ||
        !reading->with_modules || vec_last(&reading->listed)->frame.module.size)
        return;
    reading->run.is_cut_short = true;
    reading->is_open = --reading->listed.len > 0;
}

static void write_notes(struct reading *reading) {
    if (reading->with_stacks)
        named_profile_note(
            &reading->profile, "script-text", "the perf.data itself, where you have it",
            "the text of perf script does not say whether a stack reaches its root, so the "
            "totals of outer callers may be too low");
    if (reading->at_limit)
        named_profile_note(
            &reading->profile, "stack-limit", "perf script --max-stack 1024",
            "%s of the stacks reach %d frames, which is where perf cuts them by default",
            text_count(reading->at_limit).text, PERF_STACK_LIMIT);
    if (reading->with_frames < reading->samples)
        named_profile_note(&reading->profile, "no-frames", ALL_FIELDS,
                           "%s samples have no frame in the text, and count as " UNKNOWN,
                           text_count(reading->samples - reading->with_frames).text);
    if (reading->with_frames && !reading->with_symbols)
        named_profile_note(&reading->profile, "no-symbols", ALL_FIELDS,
                           "the text has no symbols, so each address stands as a function");
    if (reading->unweighed)
        named_profile_note(
            &reading->profile, "no-periods", ALL_FIELDS,
            "the text has no periods, so each sample weighs 1: shares are off if perf varied "
            "the period, as it does for events other than the timer unless given -c");
    if (reading->unnamed)
        named_profile_note(
            &reading->profile, "no-event-names", ALL_FIELDS,
            "the text does not name the event: if several were recorded, they are added up");
    if (reading->extra)
        named_profile_note(&reading->profile, "extra-events", "perf script --per-event-dump",
                           "only %d events are kept, which leaves out %s samples", EVENT_LIMIT,
                           text_count(reading->extra).text);
    if (reading->strange_lines)
        named_profile_note(&reading->profile, "strange-lines", "",
                           "%s line%s not understood and left out, from line %s",
                           text_count(reading->strange_lines).text,
                           reading->strange_lines == 1 ? " was" : "s were",
                           text_count(reading->first_strange_line).text);
}

/* perf prints samples in order, so times that often fall are those of --deltatime. */
static void check_times(struct reading *reading) {
    if (reading->backwards < 4 || reading->backwards < reading->samples / 8)
        return;
    vec_for_each (event, &reading->profile.events)
        event->flags |= EVENT_NO_TIMES;
    named_profile_note(&reading->profile, "unordered-times", "perf script without --deltatime",
                       "the times are not in order, and are left out");
}

/* The text does not keep the order in which the events were asked for. */
static uint8_t choose_main_event(const struct named_profile *profile) {
    for (size_t i = 0; i < profile->events.len; i++)
        if (profile->events.items[i].flags & EVENT_CPU_TIME)
            return (uint8_t)i;
    return 0;
}

struct error *perf_script_convert(struct span text, int fd) {
    AUTO(reading_free)
    struct reading reading = {.layout = survey(text),
                              .run.info = {.recorder = "perf", .origin = ORIGIN_PERF_SCRIPT}};
    named_profile_open(&reading.profile, fd);
    for (struct lines lines = lines_of(text); lines.rest.size && !reading.profile.error;) {
        struct span line = take_line(&lines);
        take_line_of_text(&reading, line, &lines);
    }
    drop_cut_frame(&reading, text);
    end_sample(&reading);
    if (!reading.with_frames && reading.unnamed == reading.samples && !reading.profile.error)
        return error_hint(error_new("it looks like the text of perf script, but has neither frames "
                                    "nor events"),
                          "the perf.data itself, or: " ALL_FIELDS " | scorch report -");
    check_times(&reading);
    write_notes(&reading);
    reading.run.main_event = choose_main_event(&reading.profile);
    return named_profile_finish(&reading.profile, &reading.run);
}
