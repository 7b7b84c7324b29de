#include "import/pprof/pprof.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "import/named_profile.h"
#include "import/spans.h"
#include "recording/format.h"
#include "track/process/mapped_file.h"

#include <ctype.h>

#define NO_COLUMN SIZE_MAX
#define TRUNCATION (UINT32_MAX - 1) /* in place of a frame */

enum {
    LISTED_SIZE = 1000, /* of the names in one note */
    WARNING_LIMIT = 32,
    FILE_LIMIT = 1 << 16,
};

/* One type of sample, which is one column of values. */
struct sample_type {
    bool has_negatives, exceeds_32_bits;
    bool counts_another; /* it is the number of samples behind the next column */
    bool is_event;
    uint8_t event;
    uint64_t scale; /* to our unit */
    size_t counts;  /* the column that has the number of its samples, or NO_COLUMN */
};

struct reading {
    struct pprof_tables tables;
    struct named_profile profile;
    const struct import_options *options;
    uint32_t owner;
    struct sample_type columns[EVENT_LIMIT];
    u32_vec frames_by_location; /* 1 + the frame; 0 until it is needed */
    struct interner files;      /* those that are still to be named: each a build ID and a path */
    u32_vec modules_by_file;
    struct map declarations;  /* by the index of a name: that of a function */
    struct map left_out_keys; /* of labels */
    struct buffer left_out_labels, unchecked_files;

    struct pprof_sample sample;
    struct pprof_location location;
    VEC(struct named_place) places;
    u32_vec frames;
};

static void reading_free(struct reading *reading) {
    pprof_tables_free(&reading->tables);
    named_profile_close(&reading->profile);
    vec_free(&reading->frames_by_location);
    interner_free(&reading->files);
    vec_free(&reading->modules_by_file);
    map_free(&reading->declarations);
    map_free(&reading->left_out_keys);
    buffer_free(&reading->left_out_labels);
    buffer_free(&reading->unchecked_files);
    pprof_sample_free(&reading->sample);
    vec_free(&reading->location.lines);
    vec_free(&reading->places);
    vec_free(&reading->frames);
}

static struct span text_of(struct reading *reading, uint64_t index) {
    return pprof_string(&reading->tables, index);
}

static void add_to_list(struct buffer *list, const char *separator, struct span item) {
    if (list->len > LISTED_SIZE)
        return;
    buffer_printf(list, "%s%.*s", list->len ? separator : "",
                  (int)(item.size < LISTED_SIZE ? item.size : LISTED_SIZE),
                  item.size ? (const char *)item.data : "");
    if (list->len > LISTED_SIZE)
        buffer_add_text(list, "...");
}

/* Types of sample. */

static void survey_values(struct reading *reading) {
    struct cursor rest = cursor_of(reading->tables.file);
    while (pprof_next_sample(&reading->tables, &rest, &reading->sample)) {
        for (size_t i = 0; i < reading->sample.values.len; i++) {
            reading->columns[i].has_negatives |= reading->sample.values.items[i] > INT64_MAX;
            reading->columns[i].exceeds_32_bits |= reading->sample.values.items[i] > UINT32_MAX;
        }
    }
}

/* Go and Scorch call it "samples", and perf_data_converter "cycles_sample". */
static bool counts_samples(struct reading *reading, size_t column) {
    struct span name = text_of(reading, reading->tables.types.items[column].name);
    return (span_is(name, "samples") || span_is(name, "sample") ||
            span_ends_with(name, "_sample")) &&
           !reading->columns[column].exceeds_32_bits;
}

static enum event_unit unit_of(struct span name, uint64_t *scale) {
    static const struct {
        const char *name, *symbol;
        enum event_unit unit;
        uint64_t scale;
    } units[] = {
        {"nanosecond", "ns", UNIT_NANOSECONDS, 1},
        {"microsecond", "us", UNIT_NANOSECONDS, MICROSECOND},
        {"millisecond", "ms", UNIT_NANOSECONDS, MILLISECOND},
        {"second", "s", UNIT_NANOSECONDS, SECOND},
        {"byte", "b", UNIT_BYTES, 1},
        {"kilobyte", "kb", UNIT_BYTES, 1 << 10},
        {"megabyte", "mb", UNIT_BYTES, 1 << 20},
    };
    struct span singular = name;
    span_take_suffix(&singular, "s");
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        *scale = units[i].scale;
        if (span_is(singular, units[i].name) || span_is(name, units[i].symbol))
            return units[i].unit;
    }
    *scale = 1;
    return UNIT_EVENTS;
}

/* Events of one name would be added up. */
static const char *event_name(struct reading *reading, size_t column) {
    struct span given = text_of(reading, reading->tables.types.items[column].name);
    const char *name = named_profile_string(&reading->profile, given);
    bool is_taken = !*name;
    vec_for_each (event, &reading->profile.events)
        is_taken |= event->name == name;
    AUTO_FREE char *numbered = string_format("%s#%zu", name, column + 1);
    return is_taken ? named_profile_string(&reading->profile, span_of(numbered)) : name;
}

static struct event_info describe(struct reading *reading, size_t index) {
    const struct pprof_tables *tables = &reading->tables;
    struct sample_type *column = &reading->columns[index];
    struct event_info info = {
        .name = event_name(reading, index),
        .unit = unit_of(text_of(reading, tables->types.items[index].unit), &column->scale),
        .flags = EVENT_NO_CPUS | EVENT_NO_TIMES,
    };
    uint64_t period_scale;
    enum event_unit period_unit =
        unit_of(text_of(reading, tables->period_type.unit), &period_scale);
    bool is_cpu = strcmp(info.name, "cpu") == 0 || text_starts_with(info.name, "cpu-clock") ||
                  text_starts_with(info.name, "task-clock");
    info.flags |= is_cpu ? EVENT_CPU_TIME : 0;
    info.flags |= column->counts == NO_COLUMN ? EVENT_NO_COUNTS : 0;
    /* A heap profile follows one allocation in so many bytes, and scales its values up. */
    info.flags |= period_unit == UNIT_BYTES && tables->period > 1 ? EVENT_ESTIMATED : 0;
    if (column->counts != NO_COLUMN && period_unit == UNIT_NANOSECONDS && tables->period &&
        tables->period <= SECOND / period_scale) {
        uint64_t period_ns = tables->period * period_scale;
        info.frequency = (SECOND + period_ns / 2) / period_ns;
    }
    return info;
}

static void add_events(struct reading *reading) {
    size_t count = reading->tables.types.len;
    for (size_t i = 0; i < count; i++) {
        struct sample_type *column = &reading->columns[i];
        bool is_count = counts_samples(reading, i);
        column->counts_another = is_count && i + 1 < count && !counts_samples(reading, i + 1) &&
                                 !reading->columns[i + 1].has_negatives;
        column->counts = is_count ? i : i && column[-1].counts_another ? i - 1 : NO_COLUMN;
        column->is_event = !column->counts_another && !column->has_negatives;
        column->event = (uint8_t)reading->profile.events.len;
        if (column->is_event)
            vec_push(&reading->profile.events, describe(reading, i));
    }
}

/* As pprof chooses: the type that the file names, or else the last. */
static uint8_t choose_main_event(struct reading *reading) {
    const struct pprof_tables *tables = &reading->tables;
    struct span wanted = text_of(reading, tables->default_type);
    for (size_t i = 0; wanted.size && i < tables->types.len; i++) {
        struct span name = text_of(reading, tables->types.items[i].name);
        if (!reading->columns[i].has_negatives && name.size == wanted.size &&
            memcmp(name.data, wanted.data, name.size) == 0)
            return reading->columns[i].event;
    }
    return (uint8_t)(reading->profile.events.len - 1);
}

/* Locations. */

static struct identity parse_build_id(const char *text) {
    struct identity id = {.kind = IDENTITY_BUILD_ID};
    for (; isxdigit((uint8_t)text[0]) && isxdigit((uint8_t)text[1]) && id.size < sizeof id.bytes;
         text += 2)
        id.bytes[id.size++] = (uint8_t)strtoul((char[]){text[0], text[1], 0}, NULL, 16);
    return id.size && !*text ? id : (struct identity){0};
}

/* Without a build ID, only the user can say which file ran. */
static struct identity identity_of_given_file(struct reading *reading, const char *path) {
    AUTO(interner_free) struct interner paths = {0};
    import_add_given_paths(reading->options, path, &paths);
    vec_for_each (given, &paths.strings) {
        AUTO(mapped_file_close) struct mapped_file file = {.fd = -1};
        if (mapped_file_adopt(import_open_named(reading->options, *given, reading->owner), &file)) {
            add_to_list(&reading->unchecked_files, ", ", span_of(path_base(path)));
            return image_identity(file.image);
        }
    }
    return (struct identity){0};
}

/* A module that resolving will name, as it does those of a recording. */
static uint32_t module_of_file(struct reading *reading, const struct pprof_mapping *mapping) {
    struct named_profile *profile = &reading->profile;
    const char *path = named_profile_string(profile, text_of(reading, mapping->file));
    const char *build_id = named_profile_string(profile, text_of(reading, mapping->build_id));
    AUTO_FREE char *key = string_format("%p %p", (const void *)build_id, (const void *)path);
    uint32_t number = intern(&reading->files, key);
    if (number < reading->modules_by_file.len)
        return reading->modules_by_file.items[number];
    struct module_info info = {
        .kind = MODULE_FILE, .path = path, .identity = parse_build_id(build_id)};
    if (!info.identity.size)
        info.identity = identity_of_given_file(reading, path);
    if (!info.identity.size)
        info.problem = "the profile has neither names nor a build ID for it";
    vec_push(&reading->modules_by_file, writer_module(profile->writer, &info));
    return *vec_last(&reading->modules_by_file);
}

static uint32_t as_line(uint64_t number) {
    return number <= UINT32_MAX ? (uint32_t)number : 0;
}

/* pprof's lines have no file, so a function stands once for each file that it has code in, and has
 * a line only for the file that declares it. */
static void find_declarations(struct reading *reading) {
    struct pprof_tables *tables = &reading->tables;
    for (size_t i = 0; i < tables->functions.messages.len; i++) {
        struct pprof_function function = pprof_function_at(tables, i);
        bool added;
        struct map_entry *entry =
            map_insert(&reading->declarations, function.name & INT64_MAX, &added);
        if (added || function.line)
            entry->value = i;
    }
}

static struct pprof_function declaration_of(struct reading *reading,
                                            struct pprof_function function) {
    if (function.line || !function.name)
        return function;
    const struct map_entry *entry = map_find(&reading->declarations, function.name & INT64_MAX);
    return pprof_function_at(&reading->tables, (size_t)entry->value);
}

static void list_places(struct reading *reading) {
    struct pprof_tables *tables = &reading->tables;
    reading->places.len = 0;
    vec_for_each (line, &reading->location.lines) {
        size_t index;
        if (!line->function || !pprof_find(tables, &tables->functions, line->function, &index))
            continue;
        struct pprof_function function = pprof_function_at(tables, index);
        struct pprof_function declared = declaration_of(reading, function);
        struct span name = text_of(reading, function.name);
        struct named_place place = {
            .function = name.size ? name : text_of(reading, function.system_name),
            .file = text_of(reading, function.file),
            .line = as_line(line->number),
            .function_file = text_of(reading, declared.file),
            .function_line = as_line(declared.line),
        };
        vec_push(&reading->places, place);
    }
    /* Go lists one nameless function for an address outside its own code. */
    if (reading->places.len == 1 && !reading->places.items[0].function.size)
        reading->places.len = 0;
}

static uint32_t make_frame(struct reading *reading, size_t index) {
    struct pprof_tables *tables = &reading->tables;
    pprof_location_at(tables, index, &reading->location);
    const struct map_entry *mapped = map_find(&tables->mappings.indexes, reading->location.mapping);
    struct pprof_mapping mapping =
        mapped ? pprof_mapping_at(tables, (size_t)mapped->value) : (struct pprof_mapping){0};
    struct span path = text_of(reading, mapping.file);
    list_places(reading);
    if (reading->places.len == 1 && span_is(reading->places.items[0].function, TRUNCATION_MARK))
        return TRUNCATION;
    if (!reading->places.len && path.size && !span_starts_with(path, "[") &&
        reading->location.address >= mapping.start && reading->modules_by_file.len < FILE_LIMIT)
        return writer_frame(reading->profile.writer, module_of_file(reading, &mapping),
                            reading->location.address - mapping.start + mapping.offset, 0, NULL);
    if (!reading->places.len)
        vec_push(&reading->places, (struct named_place){0});
    return named_profile_frame(&reading->profile, path, span_starts_with(path, "[kernel"),
                               reading->places.items, reading->places.len);
}

/* Samples. */

static uint32_t stack_of_sample(struct reading *reading) {
    struct pprof_tables *tables = &reading->tables;
    enum stack_end root = STACK_WHOLE;
    reading->frames.len = 0;
    vec_for_each (id, &reading->sample.locations) {
        size_t index;
        if (reading->profile.error || !pprof_find(tables, &tables->locations, *id, &index))
            break;
        uint32_t *known = &reading->frames_by_location.items[index];
        *known = *known ?: 1 + make_frame(reading, index);
        if (*known - 1 == TRUNCATION)
            root = STACK_MARKED;
        else
            vec_push(&reading->frames, *known - 1);
    }
    return named_profile_stack(&reading->profile, root, &reading->frames);
}

static uint32_t id_in_label(struct reading *reading, const struct pprof_label *label) {
    if (!label->text)
        return (uint32_t)label->number;
    uint64_t id = 0;
    const char *text = named_profile_string(&reading->profile, text_of(reading, label->text));
    return text_parse_number(text, 0, UINT32_MAX, &id) ? (uint32_t)id : 0;
}

/* The labels of Scorch's own export, and of perf_data_converter. */
static uint32_t thread_of_sample(struct reading *reading) {
    struct named_thread thread = {0};
    vec_for_each (label, &reading->sample.labels) {
        struct span key = text_of(reading, label->key);
        bool is_new = false;
        if (span_is(key, "thread") || span_is(key, "thread_comm"))
            thread.name = text_of(reading, label->text);
        else if (span_is(key, "process") || span_is(key, "comm"))
            thread.process_name = text_of(reading, label->text);
        else if (span_is(key, "pid"))
            thread.pid = id_in_label(reading, label);
        else if (span_is(key, "tid"))
            thread.tid = id_in_label(reading, label);
        else if (label->text && key.size)
            map_insert(&reading->left_out_keys, label->key, &is_new);
        if (is_new)
            add_to_list(&reading->left_out_labels, ", ", key);
    }
    return named_profile_thread(&reading->profile, thread);
}

static void add_rows(struct reading *reading) {
    const uint64_t *values = reading->sample.values.items;
    struct sample row = {0};
    for (size_t i = 0; i < reading->tables.types.len; i++) {
        const struct sample_type *column = &reading->columns[i];
        uint32_t count = column->counts == NO_COLUMN ? 0 : (uint32_t)values[column->counts];
        if (!column->is_event || (!values[i] && !count))
            continue;
        if (!row.stack) {
            row.thread = thread_of_sample(reading);
            row.stack = stack_of_sample(reading);
        }
        row.event = column->event;
        if (__builtin_mul_overflow(values[i], column->scale, &row.weight))
            row.weight = UINT64_MAX;
        named_profile_sample(&reading->profile, row, count ?: 1);
    }
}

static void write_notes(struct reading *reading) {
    struct named_profile *profile = &reading->profile;
    named_profile_note(profile, "pprof-file", "",
                       "a pprof file has no times, and does not say whether a stack reaches its "
                       "root, so the totals of outer callers may be too low");
    AUTO(buffer_free) struct buffer negative = {0};
    for (size_t i = 0; i < reading->tables.types.len; i++)
        if (reading->columns[i].has_negatives)
            add_to_list(&negative, ", ", text_of(reading, reading->tables.types.items[i].name));
    if (negative.len)
        named_profile_note(profile, "negative-values", "",
                           "left out for their negative values, as of a difference: %s",
                           buffer_string(&negative));
    if (reading->left_out_labels.len)
        named_profile_note(profile, "labels", "pprof -tagfocus KEY=VALUE -proto FILE",
                           "samples are added up over these labels: %s",
                           buffer_string(&reading->left_out_labels));
    if (reading->unchecked_files.len)
        named_profile_note(profile, "unchecked-files", "",
                           "the profile has no build ID to check the names against, for %s",
                           buffer_string(&reading->unchecked_files));
    /* Those of Scorch's own export still hold. Other comments may be command lines, with secrets.
     */
    size_t warnings = 0;
    vec_for_each (comment, &reading->tables.comments) {
        struct span text = text_of(reading, *comment);
        if (span_take_prefix(&text, "Warning: ") && warnings++ < WARNING_LIMIT)
            named_profile_note(profile, "earlier-warning", "", "when it was exported: %s",
                               named_profile_string(profile, text));
    }
}

/* pprof takes the first mapping for the program. */
static const char *program_of(struct reading *reading) {
    if (!reading->tables.mappings.messages.len)
        return "";
    return named_profile_string(&reading->profile,
                                text_of(reading, pprof_mapping_at(&reading->tables, 0).file));
}

struct error *pprof_convert(struct span file, const struct import_options *options, uint32_t owner,
                            int fd) {
    AUTO(reading_free) struct reading reading = {.options = options, .owner = owner};
    struct pprof_tables *tables = &reading.tables;
    named_profile_open(&reading.profile, fd);
    struct error *err = pprof_tables_read(file, tables);
    if (err)
        return err;
    survey_values(&reading);
    add_events(&reading);
    if (!reading.profile.events.len)
        return pprof_tables_error(tables)
                   ?: error_hint(error_new("its values are negative in places, as in a difference "
                                           "of two profiles"),
                                 "scorch diff OLD NEW, with the two files that it was made from");
    find_declarations(&reading);
    vec_resize(&reading.frames_by_location, tables->locations.messages.len);
    for (struct cursor rest = cursor_of(file);
         !reading.profile.error && pprof_next_sample(tables, &rest, &reading.sample);)
        add_rows(&reading);
    write_notes(&reading);
    struct named_run run = {
        .info = {.started_unix_ns = tables->time_ns,
                 .target = program_of(&reading),
                 .origin = ORIGIN_PPROF},
        .duration_ns = tables->duration_ns,
        .main_event = choose_main_event(&reading),
    };
    return pprof_tables_error(tables) ?: named_profile_finish(&reading.profile, &run);
}
