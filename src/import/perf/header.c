#include "import/perf/header.h"

#include "base/text.h"
#include "symbols/find/perf_cache.h"
#include "track/process/mapped_file.h"

enum {
    MAGIC_SIZE = 8,
    SECTION_SIZE = 16,
    LEAST_ATTR_SIZE = 64,
    HEADER_SIZE_WITH_FEATURES = 104,
    FEATURE_WORDS = 4,
    BUILD_ID_HAS_SIZE = 1 << 15,
    UPDATE_OF_NAME = 2,
    TEXT_LIMIT = 4096,
};

enum feature {
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_KERNEL = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_CPUS = 7,
    FEATURE_CPU_MODEL = 8,
    FEATURE_COMMAND = 11,
    FEATURE_EVENTS = 12,
    FEATURE_FOLDER = 24,
    FEATURE_WALL_CLOCK = 29,
};

static bool has_magic(struct span start, const char *magic) {
    return start.size >= MAGIC_SIZE && memcmp(start.data, magic, MAGIC_SIZE) == 0;
}

bool perf_recognise(struct span start) {
    return has_magic(start, "PERFILE2") || has_magic(start, "2ELIFREP") ||
           has_magic(start, "PERFFILE");
}

bool perf_is_pipe_form(struct span start) {
    struct cursor in = cursor_at(start, MAGIC_SIZE);
    return has_magic(start, "PERFILE2") && cursor_u64(&in) == PERF_PIPE_HEADER_SIZE;
}

static const char *keep_text(struct perf_header *header, struct span room) {
    const char *text = room.size ? (const char *)room.data : "";
    return arena_copy(&header->arena, text,
                      strnlen(text, room.size < TEXT_LIMIT ? room.size : TEXT_LIMIT));
}

static const char *read_text(struct perf_header *header, struct cursor *in) {
    return keep_text(header, cursor_take(in, cursor_u32(in)));
}

static struct error *add_event(struct perf_header *header, struct span attr, struct span ids) {
    if (header->events.len == PERF_EVENT_LIMIT ||
        ids.size / sizeof(uint64_t) > PERF_ID_LIMIT - header->events_by_id.len)
        return error_hint(error_new("it has more than %d events, or more than %d counters",
                                    PERF_EVENT_LIMIT, PERF_ID_LIMIT),
                          "record fewer events");
    struct stored_event event = {0};
    memcpy(&event.attr, attr.data, attr.size < sizeof event.attr ? attr.size : sizeof event.attr);
    for (struct cursor in = cursor_of(ids); in.left >= sizeof(uint64_t);) {
        uint64_t id = cursor_u64(&in);
        if (id != MAP_NO_KEY)
            map_insert(&header->events_by_id, id, NULL)->value = header->events.len;
    }
    vec_push(&header->events, event);
    return NULL;
}

struct span perf_path_key(const char *path) {
    return key_bytes(path, mapped_path_length(path));
}

bool perf_build_id_matches(const struct identity *recorded, const struct identity *found) {
    return recorded->kind == IDENTITY_BUILD_ID && found->kind == IDENTITY_BUILD_ID &&
           (recorded->size == found->size ||
            (recorded->size == PERF_BUILD_ID_SIZE && found->size > PERF_BUILD_ID_SIZE)) &&
           memcmp(recorded->bytes, found->bytes, recorded->size) == 0;
}

/* An older perf gives no size, and pads the shorter kinds with zeros. */
static uint8_t unpadded_size(const uint8_t *id) {
    static const uint8_t zeros[PERF_BUILD_ID_SIZE];
    for (size_t size = 0; size < PERF_BUILD_ID_SIZE; size += 8)
        if (memcmp(id + size, zeros, PERF_BUILD_ID_SIZE - size) == 0)
            return (uint8_t)size;
    return PERF_BUILD_ID_SIZE;
}

static void read_build_id(struct perf_header *header, struct span record) {
    uint16_t misc = perf_record_header(record).misc, mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct cursor in = perf_record_body(record);
    cursor_u32(&in); /* the pid of a guest machine */
    struct span room = cursor_take(&in, PERF_BUILD_ID_SIZE + 4);
    const char *path = cursor_string(&in);
    if (in.failed || (mode != PERF_RECORD_MISC_KERNEL && mode != PERF_RECORD_MISC_USER))
        return;
    uint8_t size =
        misc & BUILD_ID_HAS_SIZE ? room.data[PERF_BUILD_ID_SIZE] : unpadded_size(room.data);
    if (!size || size > PERF_BUILD_ID_SIZE)
        return;
    struct identity id = {IDENTITY_BUILD_ID, size};
    memcpy(id.bytes, room.data, size);
    if (mode == PERF_RECORD_MISC_KERNEL) {
        if (text_starts_with(path, "[kernel.kallsyms]") || strstr(path, "vmlinux"))
            header->kernel_id = id;
        return;
    }
    bool added;
    struct identity *listed = dict_insert(&header->build_ids, &added, perf_path_key(path));
    /* In a pipe, each comes just before the mappings that it is for. */
    bool holds = added || header->is_pipe || identity_equal(listed, &id);
    *listed = holds ? id : (struct identity){0};
}

static void read_build_ids(struct perf_header *header, struct cursor *in) {
    for (uint16_t size; (size = perf_record_header((struct span){in->at, in->left}).size);)
        read_build_id(header, cursor_take(in, size));
}

static void read_event_names(struct perf_header *header, struct cursor *in) {
    uint32_t count = cursor_u32(in), attr_size = cursor_u32(in);
    for (size_t i = 0; i < count && i < header->events.len; i++) {
        cursor_skip(in, attr_size);
        uint64_t ids = cursor_u32(in);
        const char *name = read_text(header, in);
        cursor_skip(in, ids * sizeof(uint64_t));
        if (!in->failed && *name)
            header->events.items[i].name = name;
    }
}

/* It is perf's own command line, since only perf knows where the program's begins. */
static void read_command(struct perf_header *header, struct cursor *in) {
    AUTO(buffer_free) struct buffer command = {0};
    for (uint32_t left = cursor_u32(in); left-- && in->left && command.len < TEXT_LIMIT;) {
        buffer_add_text(&command, command.len ? " " : "");
        text_add_shell_word(&command, read_text(header, in));
    }
    header->run.target = arena_string(&header->arena, buffer_string(&command));
}

static void read_feature(struct perf_header *header, uint64_t feature, struct cursor in) {
    struct run_info *run = &header->run;
    const char **texts[] = {[FEATURE_HOST] = &run->host,
                            [FEATURE_KERNEL] = &run->kernel,
                            [FEATURE_ARCH] = &run->arch,
                            [FEATURE_CPU_MODEL] = &run->cpu_model};
    if (feature < ARRAY_LEN(texts) && texts[feature]) {
        *texts[feature] = read_text(header, &in);
    } else if (feature == FEATURE_BUILD_IDS) {
        read_build_ids(header, &in);
    } else if (feature == FEATURE_VERSION) {
        const char *version = read_text(header, &in);
        AUTO_FREE char *recorder = string_format("perf%s%s", *version ? " " : "", version);
        run->recorder = arena_string(&header->arena, recorder);
    } else if (feature == FEATURE_CPUS) {
        uint32_t one = cursor_u32(&in), other = cursor_u32(&in);
        run->cpus = one < other ? one : other; /* those that were online */
    } else if (feature == FEATURE_COMMAND) {
        read_command(header, &in);
    } else if (feature == FEATURE_EVENTS) {
        read_event_names(header, &in);
    } else if (feature == FEATURE_WALL_CLOCK) {
        cursor_skip(&in, 8); /* a version and the clock's id */
        uint64_t wall = cursor_u64(&in), own = cursor_u64(&in);
        header->wall_clock_offset = in.failed ? 0 : wall - own;
    }
}

static struct span read_section(struct cursor *in, struct span file) {
    struct cursor content = cursor_at(file, cursor_u64(in));
    struct span bytes = cursor_take(&content, cursor_u64(in));
    if (content.failed)
        cursor_fail(in);
    return bytes;
}

static void read_features(struct perf_header *header, struct span file, struct cursor *bits,
                          struct cursor sections) {
    for (uint64_t word = 0; word < FEATURE_WORDS; word++) {
        for (uint64_t left = cursor_u64(bits); left; left &= left - 1) {
            uint64_t feature = 64 * word + (uint64_t)__builtin_ctzll(left);
            struct span content = read_section(&sections, file);
            header->is_folder |= feature == FEATURE_FOLDER;
            if (!sections.failed)
                read_feature(header, feature, cursor_of(content));
        }
    }
    header->is_cut_short |= sections.failed;
}

static struct error *damaged_header(void) {
    return error_hint(error_new("the header of this perf.data is damaged or cut off"),
                      "copy the file again, or record again");
}

static struct error *read_events(struct perf_header *header, struct span file, struct span table,
                                 uint64_t entry_size) {
    size_t id_bytes = 0;
    for (struct cursor in = cursor_of(table); in.left;) {
        struct span attr = cursor_take(&in, entry_size - SECTION_SIZE);
        struct span ids = read_section(&in, file);
        id_bytes += ids.size;
        struct error *err =
            in.failed || id_bytes > file.size ? damaged_header() : add_event(header, attr, ids);
        if (err)
            return err;
    }
    return NULL;
}

struct error *perf_header_parse(struct span file, struct perf_header *header) {
    *header =
        (struct perf_header){.run = {"perf", "", "", "", "", .target = "", .origin = ORIGIN_PERF}};
    if (!has_magic(file, "PERFILE2"))
        return error_hint(
            error_new(
                has_magic(file, "2ELIFREP")
                    ? "this perf.data has the byte order of a big-endian machine, which is not "
                      "decoded"
                    : "this perf.data has the format of perf 3.3 or older, which is not decoded"),
            "turn it into folded stacks with perf script, which Scorch reads");
    struct cursor in = cursor_at(file, MAGIC_SIZE);
    uint64_t header_size = cursor_u64(&in);
    if (header_size == PERF_PIPE_HEADER_SIZE) {
        header->is_pipe = true;
        header->data = cursor_take(&in, in.left);
        return NULL;
    }
    uint64_t entry_size = cursor_u64(&in);
    struct span table = read_section(&in, file);
    struct cursor data = cursor_at(file, cursor_u64(&in));
    uint64_t data_size = cursor_u64(&in);
    cursor_skip(&in, SECTION_SIZE); /* the names of tracepoints, in the oldest files */
    if (in.failed || data.failed || !table.size || entry_size < LEAST_ATTR_SIZE + SECTION_SIZE)
        return damaged_header();
    struct error *err = read_events(header, file, table, entry_size);
    /* perf writes the size of the data, and all that follows the data, only as it ends. */
    header->is_cut_short = !data_size || data_size > data.left;
    header->data = cursor_take(&data, header->is_cut_short ? data.left : data_size);
    if (header_size >= HEADER_SIZE_WITH_FEATURES)
        read_features(header, file, &in, data);
    return err;
}

static void name_event_type(struct perf_header *header, struct cursor *in) {
    uint64_t config = cursor_u64(in);
    const char *name = keep_text(header, cursor_take(in, in->left));
    vec_for_each (event, &header->events)
        if (event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.config == config && *name)
            event->name = name;
}

struct error *perf_header_take(struct perf_header *header, struct span record) {
    uint32_t type = perf_record_header(record).type;
    struct cursor in = perf_record_body(record);
    if (type == PERF_OWN_ATTR) {
        struct cursor size = cursor_at((struct span){in.at, in.left}, sizeof(uint32_t));
        struct span attr = cursor_take(&in, cursor_u32(&size) ?: LEAST_ATTR_SIZE);
        return attr.size < LEAST_ATTR_SIZE ? damaged_header()
                                           : add_event(header, attr, cursor_take(&in, in.left));
    }
    if (type == PERF_OWN_EVENT_TYPE) {
        name_event_type(header, &in);
    } else if (type == PERF_OWN_BUILD_ID) {
        read_build_id(header, record);
    } else if (type == PERF_OWN_FEATURE) {
        uint64_t feature = cursor_u64(&in);
        read_feature(header, feature, in);
    } else if (type == PERF_OWN_EVENT_UPDATE && cursor_u64(&in) == UPDATE_OF_NAME) {
        size_t event = perf_event_of_id(header, cursor_u64(&in));
        const char *name = keep_text(header, cursor_take(&in, in.left));
        if (event != NO_EVENT && *name)
            header->events.items[event].name = name;
    }
    return NULL;
}

void perf_header_free(struct perf_header *header) {
    vec_free(&header->events);
    map_free(&header->events_by_id);
    dict_free(&header->build_ids);
    arena_free(&header->arena);
}

size_t perf_event_of_id(const struct perf_header *header, uint64_t id) {
    /* The records that perf makes up have no id. */
    if (header->events.len <= 1 || !id)
        return header->events.len ? 0 : NO_EVENT;
    const struct map_entry *entry = map_find(&header->events_by_id, id);
    return entry ? (size_t)entry->value : NO_EVENT;
}

/* A sample's fields count from its start; those at the end of other records, from their end. */
static uint64_t field_of(struct span record, uint64_t fields_before, uint64_t fields_after) {
    bool is_sample = perf_record_header(record).type == PERF_RECORD_SAMPLE;
    uint64_t distance =
        8 + 8 * (uint64_t)__builtin_popcountll(is_sample ? fields_before : fields_after);
    struct cursor in = cursor_at(record, is_sample ? distance : record.size - distance);
    return cursor_u64(&in);
}

static bool has_fields(const struct perf_event_attr *attr, struct span record) {
    return attr->sample_id_all || perf_record_header(record).type == PERF_RECORD_SAMPLE;
}

size_t perf_event_of_record(const struct perf_header *header, struct span record) {
    if (header->events.len <= 1 || !has_fields(&header->events.items[0].attr, record))
        return perf_event_of_id(header, 0);
    /* perf sees to it that all events have their id in the same place. */
    uint64_t fields = header->events.items[0].attr.sample_type, id = 0;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        id = field_of(record, 0, 0);
    else if (fields & PERF_SAMPLE_ID)
        id = field_of(record,
                      fields &
                          (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR),
                      fields & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    return perf_event_of_id(header, id);
}

uint64_t perf_time_of_record(const struct perf_header *header, struct span record) {
    size_t event = perf_event_of_record(header, record);
    const struct perf_event_attr *attr =
        event == NO_EVENT ? NULL : &header->events.items[event].attr;
    if (!attr || !(attr->sample_type & PERF_SAMPLE_TIME) || !has_fields(attr, record))
        return 0;
    uint64_t time = field_of(
        record, attr->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID),
        attr->sample_type &
            (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));
    return time == UINT64_MAX ? 0 : time;
}
