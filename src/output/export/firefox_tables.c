#include "output/export/firefox_tables.h"

#include "base/clock.h"
#include "output/export/facts.h"

enum {
    RESOURCE_LIBRARY = 1,
    PHASE_INSTANT = 0,
    PHASE_INTERVAL = 1,
    CELLS_AT_ONCE = 256,
};

/* The tables that follow from the frames. Each is written before those that it refers to. */
struct writing {
    const struct firefox_tables *tables;
    const struct profile *profile;
    struct json *json;
    struct numbering functions;
    struct numbering symbols; /* by module and function */
    VEC(const struct profile_frame *) symbol_frames;
    struct numbering resources; /* by the name of the module */
    u32_vec resource_modules;
    struct interner strings;
    struct buffer scratch;
};

static void writing_free(struct writing *writing) {
    numbering_free(&writing->functions);
    numbering_free(&writing->symbols);
    vec_free(&writing->symbol_frames);
    numbering_free(&writing->resources);
    vec_free(&writing->resource_modules);
    interner_free(&writing->strings);
    buffer_free(&writing->scratch);
}

uint32_t firefox_tables_add(struct firefox_tables *tables, uint32_t stack) {
    const struct profile *profile = tables->selection->profile;
    const struct map_entry *known = walk_path(profile, stack, &tables->stack_rows, &tables->path);
    uint32_t prefix = known ? (uint32_t)known->value : 0;
    vec_for_each (caller, &tables->path) {
        uint32_t frame = stack_is_root(*caller) ? 0 : 1 + profile->stacks.items[*caller].frame;
        for (uint32_t depth = 0; depth < walk_step_count(tables->selection, *caller); depth++) {
            bool added;
            uint32_t row = numbering_add(&tables->frames, map_pair(frame, depth), &added);
            if (added)
                vec_push(&tables->steps, walk_step(profile, *caller, depth));
            vec_push(&tables->stacks, (struct firefox_stack){prefix, row});
            prefix = (uint32_t)tables->stacks.len;
        }
        map_insert(&tables->stack_rows, *caller, NULL)->value = prefix;
    }
    return prefix - 1;
}

/* A cell is a number or one of these. */
#define CELL_NULL INT64_MIN
#define CELL_FALSE (INT64_MIN + 1)

struct firefox_column {
    const char *name; /* NULL ends a table */
    int64_t (*cell)(struct writing *writing, size_t row);
    int64_t constant; /* where `cell` is NULL */
    bool is_time;     /* its cells are nanoseconds, which are written as milliseconds */
};

/* Gives the end of the text. */
static char *spell_cell(char *at, int64_t cell, bool is_time) {
    if (cell == CELL_NULL)
        return stpcpy(at, "null");
    if (cell == CELL_FALSE)
        return stpcpy(at, "false");
    if (is_time)
        return text_put_real(at, (double)cell / (double)MILLISECOND);
    *at = '-';
    return text_put_uint(at + (cell < 0), (uint64_t)(cell < 0 ? -cell : cell));
}

/* Each thread has its own tables, so a large profile has a hundred million cells. */
static void put_column(struct writing *writing, const struct firefox_column *column, size_t rows) {
    char text[CELLS_AT_ONCE * (NUMBER_TEXT_SIZE + 2)];
    int64_t cells[CELLS_AT_ONCE];
    json_array(writing->json, column->name);
    for (size_t first = 0; first < rows; first += CELLS_AT_ONCE) {
        size_t count = rows - first < CELLS_AT_ONCE ? rows - first : CELLS_AT_ONCE;
        for (size_t i = 0; i < count; i++)
            cells[i] = column->cell ? column->cell(writing, first + i) : column->constant;
        char *at = text;
        for (size_t i = 0; i < count; i++)
            at = stpcpy(spell_cell(at, cells[i], column->is_time), ", ");
        json_verbatim(writing->json, NULL, text, (size_t)(at - text) - strlen(", "));
    }
    json_end_array(writing->json);
}

static void put_table(struct writing *writing, const char *name, size_t rows,
                      const struct firefox_column *column) {
    json_object(writing->json, name);
    json_uint(writing->json, "length", rows);
    for (; column->name; column++)
        put_column(writing, column, rows);
    json_end_object(writing->json);
}

static int64_t string_cell(struct writing *writing, const char *text) {
    return intern(&writing->strings, export_name(&writing->scratch, text));
}

static int64_t null_if_zero(uint64_t number) {
    return number ? (int64_t)(number & INT64_MAX) : CELL_NULL;
}

static const struct recorded_module *module_of(const struct writing *writing,
                                               const struct profile_frame *frame) {
    return writing->profile->modules.items[frame->module].recorded;
}

/* From the start of the loaded file, or -1 for code outside files. */
static int64_t relative_address(const struct recorded_module *module, uint64_t offset) {
    uint64_t address;
    if (!segments_address(&module->info.segments, offset, &address))
        return -1;
    address -= module->info.segments.items[0].address;
    return address <= UINT32_MAX ? (int64_t)address : -1;
}

static int64_t stack_prefix(struct writing *writing, size_t row) {
    uint32_t prefix = writing->tables->stacks.items[row].prefix;
    return prefix ? prefix - 1 : CELL_NULL;
}

static int64_t stack_frame(struct writing *writing, size_t row) {
    return writing->tables->stacks.items[row].frame;
}

static const struct firefox_column stack_columns[] = {
    {"prefix", stack_prefix},
    {"frame", stack_frame},
    {0},
};

static int64_t frame_address(struct writing *writing, size_t row) {
    const struct profile_frame *frame = writing->tables->steps.items[row].frame;
    return frame ? relative_address(module_of(writing, frame), frame->offset) : -1;
}

static int64_t frame_inline_depth(struct writing *writing, size_t row) {
    return writing->tables->steps.items[row].inline_depth;
}

static int64_t frame_category(struct writing *writing, size_t row) {
    const struct profile_frame *frame = writing->tables->steps.items[row].frame;
    if (!frame)
        return CATEGORY_OTHER;
    const struct module_info *module = &module_of(writing, frame)->info;
    return module_is_of_waits(module)      ? CATEGORY_WAITING
           : module->kind == MODULE_KERNEL ? CATEGORY_KERNEL
                                           : CATEGORY_USER;
}

static int64_t frame_function(struct writing *writing, size_t row) {
    return numbering_add(&writing->functions, writing->tables->steps.items[row].place.function,
                         NULL);
}

/* The profiler marks a function as inlined only if its frame has a symbol. */
static int64_t frame_symbol(struct writing *writing, size_t row) {
    const struct profile_frame *frame = writing->tables->steps.items[row].frame;
    if (frame_address(writing, row) < 0)
        return CELL_NULL;
    uint32_t holder = profile_place(writing->profile, frame, frame->place_count - 1)->function;
    bool added;
    uint32_t symbol = numbering_add(&writing->symbols, map_pair(frame->module, holder), &added);
    if (added)
        vec_push(&writing->symbol_frames, frame);
    return symbol;
}

static int64_t frame_line(struct writing *writing, size_t row) {
    return null_if_zero(writing->tables->steps.items[row].place.line);
}

static const struct firefox_column frame_columns[] = {
    {"address", frame_address},   {"inlineDepth", frame_inline_depth},
    {"category", frame_category}, {"subcategory", NULL, 0},
    {"func", frame_function},     {"nativeSymbol", frame_symbol},
    {"innerWindowID", NULL, 0},   {"line", frame_line},
    {"column", NULL, CELL_NULL},  {0},
};

static struct label function_label(const struct writing *writing, size_t row) {
    return walk_label(writing->profile, (uint32_t)writing->functions.keys.items[row]);
}

static int64_t function_name(struct writing *writing, size_t row) {
    return string_cell(writing, function_label(writing, row).name);
}

static int64_t function_resource(struct writing *writing, size_t row) {
    uint64_t index = writing->functions.keys.items[row];
    if (index == writing->profile->functions.len)
        return -1;
    const struct profile_function *function = &writing->profile->functions.items[index];
    bool added;
    uint32_t resource = numbering_add(&writing->resources, function->module_name, &added);
    if (added)
        vec_push(&writing->resource_modules, function->module);
    return resource;
}

static int64_t function_file(struct writing *writing, size_t row) {
    const char *file = function_label(writing, row).file;
    return *file ? string_cell(writing, file) : CELL_NULL;
}

static int64_t function_line(struct writing *writing, size_t row) {
    return null_if_zero(function_label(writing, row).line);
}

static const struct firefox_column function_columns[] = {
    {"name", function_name},
    {"isJS", NULL, CELL_FALSE},
    {"relevantForJS", NULL, CELL_FALSE},
    {"resource", function_resource},
    {"fileName", function_file},
    {"lineNumber", function_line},
    {"columnNumber", NULL, CELL_NULL},
    {0},
};

static int64_t resource_library(struct writing *writing, size_t row) {
    return numbering_add(writing->tables->libraries, writing->resource_modules.items[row], NULL);
}

static int64_t resource_name(struct writing *writing, size_t row) {
    uint32_t name = (uint32_t)writing->resources.keys.items[row];
    return string_cell(writing, profile_string(writing->profile, name));
}

static const struct firefox_column resource_columns[] = {
    {"lib", resource_library},
    {"name", resource_name},
    {"host", NULL, CELL_NULL},
    {"type", NULL, RESOURCE_LIBRARY},
    {0},
};

/* The extent of the function that holds a symbol's code; its size is 0 if that is not known. */
static struct named_function symbol_extent(const struct writing *writing, size_t row) {
    const struct profile_frame *frame = writing->symbol_frames.items[row];
    const struct names *names = module_of(writing, frame)->names;
    const struct named_offset *named = names_find(names, frame->offset);
    if (named) {
        struct place holder = names->places.items[named->first_place + named->place_count - 1];
        if (names->functions.items[holder.function].size)
            return names->functions.items[holder.function];
    }
    return (struct named_function){.start = frame->offset};
}

static int64_t symbol_library(struct writing *writing, size_t row) {
    return numbering_add(writing->tables->libraries, writing->symbol_frames.items[row]->module,
                         NULL);
}

static int64_t symbol_address(struct writing *writing, size_t row) {
    return relative_address(module_of(writing, writing->symbol_frames.items[row]),
                            symbol_extent(writing, row).start);
}

static int64_t symbol_name(struct writing *writing, size_t row) {
    uint32_t function = (uint32_t)writing->symbols.keys.items[row];
    return string_cell(writing, walk_label(writing->profile, function).name);
}

static int64_t symbol_size(struct writing *writing, size_t row) {
    return null_if_zero(symbol_extent(writing, row).size);
}

static const struct firefox_column symbol_columns[] = {
    {"libIndex", symbol_library},
    {"address", symbol_address},
    {"name", symbol_name},
    {"functionSize", symbol_size},
    {0},
};

static const struct region *marker_at(const struct writing *writing, size_t row) {
    return &writing->profile->regions->instances.items[writing->tables->markers->items[row]];
}

static const struct region_kind *marker_kind(const struct writing *writing, size_t row) {
    return &writing->profile->regions->kinds.items[marker_at(writing, row)->kind];
}

static int64_t marker_name(struct writing *writing, size_t row) {
    return string_cell(writing, marker_kind(writing, row)->name);
}

static int64_t marker_start(struct writing *writing, size_t row) {
    return (int64_t)(marker_at(writing, row)->start & INT64_MAX);
}

static int64_t marker_end(struct writing *writing, size_t row) {
    const struct region *region = marker_at(writing, row);
    return marker_kind(writing, row)->is_mark
               ? CELL_NULL
               : (int64_t)((region->start + region->duration) & INT64_MAX);
}

static int64_t marker_phase(struct writing *writing, size_t row) {
    return marker_kind(writing, row)->is_mark ? PHASE_INSTANT : PHASE_INTERVAL;
}

static const struct firefox_column marker_columns[] = {
    {"data", NULL, CELL_NULL},
    {"name", marker_name},
    {"startTime", marker_start, .is_time = true},
    {"endTime", marker_end, .is_time = true},
    {"phase", marker_phase},
    {"category", NULL, CATEGORY_OTHER},
    {0},
};

void firefox_tables_write(const struct firefox_tables *tables, struct json *json) {
    AUTO(writing_free) struct writing writing = {tables, tables->selection->profile, json};
    put_table(&writing, "markers", tables->markers ? tables->markers->len : 0, marker_columns);
    put_table(&writing, "stackTable", tables->stacks.len, stack_columns);
    put_table(&writing, "frameTable", tables->steps.len, frame_columns);
    put_table(&writing, "funcTable", writing.functions.keys.len, function_columns);
    put_table(&writing, "resourceTable", writing.resources.keys.len, resource_columns);
    put_table(&writing, "nativeSymbols", writing.symbols.keys.len, symbol_columns);
    json_array(json, "stringArray");
    vec_for_each (string, &writing.strings.strings)
        json_string(json, NULL, *string);
    json_end_array(json);
}

void firefox_tables_free(struct firefox_tables *tables) {
    map_free(&tables->stack_rows);
    vec_free(&tables->stacks);
    numbering_free(&tables->frames);
    vec_free(&tables->steps);
    vec_free(&tables->path);
}
