#include "import/pprof/tables.h"

#include "base/text.h"
#include "import/pprof/fields.h"
#include "recording/format.h"

enum {
    ENTRY_LIMIT = 1 << 24, /* of strings, mappings, functions and locations together */
    LIST_LIMIT = 1 << 16,  /* of what one message repeats; more than any stack that is kept */
    ID_FIELD = 1,          /* in each message that has an id */
};

struct proto_field {
    uint64_t number;
    bool has_bytes;
    uint64_t value;
    struct span bytes;
};

/* False at the end of the message, and where it is broken, which fails the cursor. */
static bool next_field(struct cursor *in, struct proto_field *field) {
    if (!in->left)
        return false;
    uint64_t tag = cursor_uleb(in), type = tag & 7;
    *field = (struct proto_field){.number = tag >> 3, .has_bytes = type == WIRE_BYTES};
    if (type == WIRE_BYTES)
        field->bytes = cursor_blob(in);
    else if (type == WIRE_NUMBER)
        field->value = cursor_uleb(in);
    else if (type == WIRE_64_BITS || type == WIRE_32_BITS)
        field->value = cursor_uint(in, type == WIRE_64_BITS ? 8 : 4);
    else
        cursor_fail(in);
    if (!field->number)
        cursor_fail(in);
    return !in->failed;
}

static bool check(struct pprof_tables *tables, bool holds, const char *damage) {
    if (!holds && !tables->damage)
        tables->damage = damage;
    return holds;
}

static void check_end(struct pprof_tables *tables, const struct cursor *in) {
    check(tables, !in->failed, "a message in it is broken or cut short");
}

/* By field: the numbers of a message that has no field above these. */
struct numbers {
    uint64_t of[MAPPING_HAS_INLINES + 1];
};

static struct numbers numbers_of(struct pprof_tables *tables, struct span message) {
    struct numbers numbers = {0};
    struct cursor in = cursor_of(message);
    for (struct proto_field field; next_field(&in, &field);)
        if (field.number < ARRAY_LEN(numbers.of))
            numbers.of[field.number] = field.value;
    check_end(tables, &in);
    return numbers;
}

static bool has_room(struct pprof_tables *tables, size_t length) {
    return check(tables, length < LIST_LIMIT, "a list in it has more than 65,536 items");
}

/* A repeated number may be packed with others, or stand alone. */
static void add_numbers(struct pprof_tables *tables, const struct proto_field *field,
                        u64_vec *list) {
    if (!field->has_bytes && has_room(tables, list->len))
        vec_push(list, field->value);
    struct cursor in = cursor_of(field->bytes);
    while (in.left && has_room(tables, list->len))
        vec_push(list, cursor_uleb(&in));
    check_end(tables, &in);
}

/* No text has the bytes that begin a type of sample. */
static bool is_type(struct span message) {
    struct cursor in = cursor_of(message);
    for (struct proto_field field; next_field(&in, &field);)
        if (field.has_bytes || field.number > TYPE_UNIT)
            return false;
    return message.size && !in.failed;
}

bool pprof_recognise(struct span file) {
    struct cursor in = cursor_of(file);
    for (struct proto_field field; next_field(&in, &field);)
        if (field.number == PROFILE_SAMPLE_TYPE)
            return is_type(field.bytes);
    return false;
}

static struct pprof_type type_of(struct pprof_tables *tables, struct span message) {
    struct numbers numbers = numbers_of(tables, message);
    return (struct pprof_type){.name = numbers.of[TYPE_NAME], .unit = numbers.of[TYPE_UNIT]};
}

static void add_entry(struct pprof_tables *tables, struct pprof_table *table, struct span message) {
    uint64_t id = numbers_of(tables, message).of[ID_FIELD];
    bool added = false;
    if (id && id != MAP_NO_KEY)
        map_insert(&table->indexes, id, &added)->value = table->messages.len;
    check(tables, added, "an id in it is 0 or is used twice");
    vec_push(&table->messages, message);
}

static void take_field(struct pprof_tables *tables, const struct proto_field *field) {
    switch (field->number) {
    case PROFILE_SAMPLE_TYPE:
        vec_push(&tables->types, type_of(tables, field->bytes));
        break;
    case PROFILE_MAPPING:
        add_entry(tables, &tables->mappings, field->bytes);
        break;
    case PROFILE_LOCATION:
        add_entry(tables, &tables->locations, field->bytes);
        break;
    case PROFILE_FUNCTION:
        add_entry(tables, &tables->functions, field->bytes);
        break;
    case PROFILE_STRING:
        vec_push(&tables->strings, field->bytes);
        break;
    case PROFILE_TIME:
        tables->time_ns = field->value <= INT64_MAX ? field->value : 0;
        break;
    case PROFILE_DURATION:
        tables->duration_ns = field->value <= INT64_MAX ? field->value : 0;
        break;
    case PROFILE_PERIOD_TYPE:
        tables->period_type = type_of(tables, field->bytes);
        break;
    case PROFILE_PERIOD:
        tables->period = field->value;
        break;
    case PROFILE_COMMENT:
        add_numbers(tables, field, &tables->comments);
        break;
    case PROFILE_DEFAULT_TYPE:
        tables->default_type = field->value;
        break;
    default:
        break;
    }
}

struct error *pprof_tables_read(struct span file, struct pprof_tables *tables) {
    *tables = (struct pprof_tables){.file = file};
    struct cursor in = cursor_of(file);
    for (struct proto_field field; !tables->damage && next_field(&in, &field);) {
        take_field(tables, &field);
        if (tables->types.len > EVENT_LIMIT)
            return error_hint(error_new("it has more than %d types of sample", EVENT_LIMIT),
                              "a profile with fewer");
        if (tables->strings.len + tables->mappings.messages.len + tables->locations.messages.len +
                tables->functions.messages.len >
            ENTRY_LIMIT)
            return error_hint(error_new("it has more than %s strings, functions and locations",
                                        text_count(ENTRY_LIMIT).text),
                              "a part of it, as from: pprof -focus REGEX -proto FILE");
    }
    check_end(tables, &in);
    check(tables, tables->types.len, "it has no type of sample");
    check(tables, tables->strings.len && !tables->strings.items[0].size,
          "its strings are missing, or do not begin with the empty one");
    return pprof_tables_error(tables);
}

struct error *pprof_tables_error(const struct pprof_tables *tables) {
    return tables->damage ? error_hint(error_new("this pprof file is damaged: %s", tables->damage),
                                       "a fresh copy of the file; to merge several, name each")
                          : NULL;
}

static void table_free(struct pprof_table *table) {
    vec_free(&table->messages);
    map_free(&table->indexes);
}

void pprof_tables_free(struct pprof_tables *tables) {
    vec_free(&tables->strings);
    vec_free(&tables->types);
    table_free(&tables->mappings);
    table_free(&tables->locations);
    table_free(&tables->functions);
    vec_free(&tables->comments);
}

struct span pprof_string(struct pprof_tables *tables, uint64_t index) {
    return check(tables, index < tables->strings.len, "it refers to a string that it lacks")
               ? tables->strings.items[index]
               : (struct span){0};
}

bool pprof_find(struct pprof_tables *tables, const struct pprof_table *table, uint64_t id,
                size_t *index) {
    const struct map_entry *entry = map_find(&table->indexes, id);
    *index = entry ? (size_t)entry->value : 0;
    return check(tables, entry, "it refers to a location or function that it lacks");
}

struct pprof_mapping pprof_mapping_at(struct pprof_tables *tables, size_t index) {
    struct numbers numbers = numbers_of(tables, tables->mappings.messages.items[index]);
    return (struct pprof_mapping){.start = numbers.of[MAPPING_START],
                                  .offset = numbers.of[MAPPING_OFFSET],
                                  .file = numbers.of[MAPPING_FILE],
                                  .build_id = numbers.of[MAPPING_BUILD_ID]};
}

struct pprof_function pprof_function_at(struct pprof_tables *tables, size_t index) {
    struct numbers numbers = numbers_of(tables, tables->functions.messages.items[index]);
    return (struct pprof_function){.name = numbers.of[FUNCTION_NAME],
                                   .system_name = numbers.of[FUNCTION_SYSTEM_NAME],
                                   .file = numbers.of[FUNCTION_FILE],
                                   .line = numbers.of[FUNCTION_LINE]};
}

void pprof_location_at(struct pprof_tables *tables, size_t index, struct pprof_location *location) {
    location->mapping = location->address = location->lines.len = 0;
    struct cursor in = cursor_of(tables->locations.messages.items[index]);
    for (struct proto_field field; next_field(&in, &field);) {
        if (field.number == LOCATION_MAPPING) {
            location->mapping = field.value;
        } else if (field.number == LOCATION_ADDRESS) {
            location->address = field.value;
        } else if (field.number == LOCATION_LINE && has_room(tables, location->lines.len)) {
            struct numbers line = numbers_of(tables, field.bytes);
            vec_push(&location->lines, (struct pprof_line){.function = line.of[LINE_FUNCTION],
                                                           .number = line.of[LINE_NUMBER]});
        }
    }
}

bool pprof_next_sample(struct pprof_tables *tables, struct cursor *rest,
                       struct pprof_sample *sample) {
    struct proto_field field;
    do {
        if (!next_field(rest, &field))
            return false;
    } while (field.number != PROFILE_SAMPLE);
    sample->locations.len = sample->values.len = sample->labels.len = 0;
    struct cursor in = cursor_of(field.bytes);
    while (next_field(&in, &field)) {
        if (field.number == SAMPLE_LOCATIONS) {
            add_numbers(tables, &field, &sample->locations);
        } else if (field.number == SAMPLE_VALUES) {
            add_numbers(tables, &field, &sample->values);
        } else if (field.number == SAMPLE_TAG && has_room(tables, sample->labels.len)) {
            struct numbers tag = numbers_of(tables, field.bytes);
            vec_push(&sample->labels, (struct pprof_label){.key = tag.of[TAG_KEY],
                                                           .text = tag.of[TAG_TEXT],
                                                           .number = tag.of[TAG_NUMBER]});
        }
    }
    check_end(tables, &in);
    check(tables, sample->values.len == tables->types.len,
          "a sample in it does not have one value for each type");
    return !tables->damage;
}

void pprof_sample_free(struct pprof_sample *sample) {
    vec_free(&sample->locations);
    vec_free(&sample->values);
    vec_free(&sample->labels);
}
