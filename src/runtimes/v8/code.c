#include "runtimes/v8/code.h"

#include "runtimes/v8/safepoints.h"
#include "unwind/code/instruction.h"

enum {
    STREAM_CODE = 8,
    CODE_WRAPPER = 24,
    CODE_STREAM = 32,
    CODE_START = 40,
    CODE_ALIGNMENT = 32,
    CODE_SIZE_LIMIT = 4 << 20,
    PAGE = 4096,
    FEEDBACK_SHARED = 24,
    WRAPPER_SHARED = 8,
    INLINING_SIZE = 16,
    INLINING_LIMIT = 4096,

    /* Items of the deoptimisation data. */
    TRANSLATIONS = 0,
    ENTRY_AFTER_LITERALS = 1, /* the bytecode at which a running loop enters the code, or -1 */
    EXITS_AFTER_INLININGS = 1,
    POINTS_AFTER_INLININGS = 4,
    POINT_ITEMS = 3,
    POINT_TRANSLATION = 1,
    STREAM_SIZE = 24,

    /* The first opcodes are prefixes that widen the operands of the next: twice, four times, and
     * the same again for a breakpoint. */
    LAST_PREFIX = 3,
    OPERAND_SCALES = 3,
};

/* V8's SourcePosition. Each part is stored plus 1. */
struct position {
    int64_t character;
    uint32_t call; /* as in struct v8_site */
};

static struct position position_of(uint64_t bits) {
    bool is_external = bits & 1; /* in the source of V8 itself */
    return (struct position){.character = is_external ? -1 : (int64_t)(bits >> 1 & 0x3fffffff) - 1,
                             .call = bits >> 31 & 0xffff};
}

static struct v8_site site_at(const struct v8_code *code, struct position position) {
    const struct v8_function *function = &code->calls.items[position.call].callee;
    return (struct v8_site){.line = v8_script_line(function->script, position.character),
                            .call = position.call};
}

static uint64_t from_zigzag(uint64_t bits) {
    return bits >> 1 ^ (0 - (bits & 1));
}

static void add_site(struct v8_code *code, struct v8_site site) {
    struct v8_site *last = code->sites.len ? vec_last(&code->sites) : NULL;
    if (last && last->offset == site.offset)
        *last = site;
    else if (!last || last->line != site.line || last->call != site.call)
        vec_push(&code->sites, site);
}

/* The table is pairs of differences, of the offset and of the position. Offsets begin at -1, which
 * stands for the entry of a function. Flags take the lowest bits of the first. */
static bool read_positions(const struct v8_heap *heap, uint64_t table, struct v8_code *code) {
    AUTO(buffer_free) struct buffer bytes = {0};
    v8_read_bytes(heap, table, V8_ARRAY_ITEMS, &bytes); /* V8 may have put off making it */
    add_site(code, (struct v8_site){.line = bytes.len ? code->calls.items[0].callee.line : 0});
    uint64_t offset = 0, bits = 0;
    for (struct cursor in = cursor_of(buffer_span(&bytes)); in.left;) {
        offset += cursor_uleb(&in) >> (heap->build->version->has_breakable_bit ? 2 : 1);
        bits += from_zigzag(cursor_uleb(&in));
        struct position position = position_of(bits);
        if (in.failed || position.call >= code->calls.len || offset > code->end - code->start + 1)
            return false;
        struct v8_site site = site_at(code, position);
        site.offset = offset ? (uint32_t)offset - 1 : 0;
        add_site(code, site);
    }
    return true;
}

static bool add_function(const struct v8_heap *heap, struct v8_sources *sources, uint64_t shared,
                         struct v8_code *code) {
    struct v8_call own = {0};
    if (!v8_function_read(heap, sources, shared, &code->trail, &own.callee))
        return false;
    own.site.line = own.callee.line;
    code->shared = shared;
    vec_push(&code->calls, own);
    return true;
}

/* Bytecode does not point to its function. A closure that has moved leaves its fields behind for a
 * while, and whatever points to this bytecode is right however it was found. */
static uint64_t owner_of(const struct v8_heap *heap, struct v8_sources *sources, uint64_t bytecode,
                         const struct v8_clues *clues) {
    if (clues->shared)
        return bytecode ? clues->shared : 0;
    const uint64_t objects[] = {clues->closure, clues->callee, clues->feedback[0],
                                clues->feedback[1]};
    for (size_t i = 0; bytecode && i < ARRAY_LEN(objects); i++) {
        uint64_t shared =
            v8_field(heap, objects[i], i < 2 ? heap->layout->closure_shared : FEEDBACK_SHARED);
        if (v8_function_bytecode(heap, shared) == bytecode)
            return shared;
    }
    return v8_function_search(heap, sources, bytecode);
}

static uint32_t length_of_bytecode(const struct v8_heap *heap, uint64_t bytecode) {
    return (uint32_t)v8_integer(v8_field(heap, bytecode, V8_ARRAY_LENGTH));
}

static bool read_bytecode(const struct v8_heap *heap, struct v8_sources *sources, uint64_t bytecode,
                          const struct v8_clues *clues, struct v8_code *code) {
    uint64_t table =
        v8_follow(heap, bytecode, heap->build->version->bytecode_positions, &code->trail);
    v8_follow(heap, bytecode, V8_ARRAY_LENGTH, &code->trail);
    uint64_t shared = owner_of(heap, sources, bytecode, clues);
    code->bytecode = bytecode;
    if (code->kind == V8_BYTECODE)
        v8_follow(heap, shared, V8_WORD, &code->trail);
    return add_function(heap, sources, shared, code) && read_positions(heap, table, code);
}

static struct v8_code *finish(const struct v8_heap *heap, struct v8_code *code, bool is_whole) {
    /* The process has run on while this was read. */
    v8_heap_refresh(heap);
    if (is_whole && v8_trail_holds(heap, &code->trail))
        return code;
    v8_code_free(code);
    return NULL;
}

struct v8_code *v8_code_of_bytecode(const struct v8_heap *heap, struct v8_sources *sources,
                                    uint64_t bytecode, const struct v8_clues *clues) {
    struct v8_code *code = memory_new(1, sizeof *code);
    *code = (struct v8_code){.kind = V8_BYTECODE,
                             .object = bytecode,
                             .start = bytecode,
                             .end = bytecode + length_of_bytecode(heap, bytecode)};
    return finish(heap, code, read_bytecode(heap, sources, bytecode, clues, code));
}

/* 0 if it cannot be told. */
static size_t size_of_instruction(struct span sizes, const struct buffer *bytecode, size_t at) {
    size_t opcodes = sizes.size / OPERAND_SCALES, opcode = bytecode->items[at], scale = 0;
    if (opcode <= LAST_PREFIX && at + 1 < bytecode->len) {
        scale = 1 + opcode % 2;
        opcode = bytecode->items[at + 1];
    }
    return opcode < opcodes ? (scale > 0) + (size_t)sizes.data[scale * opcodes + opcode] : 0;
}

/* Baseline code has a table of how many bytes its prologue and then each bytecode became. With
 * that, the sites of the bytecode become those of the machine code. */
static bool read_baseline(const struct v8_heap *heap, struct v8_sources *sources, uint64_t bytecode,
                          uint64_t table, const struct v8_clues *clues, struct v8_code *code) {
    AUTO(buffer_free) struct buffer lengths = {0};
    AUTO(buffer_free) struct buffer bytes = {0};
    if (!read_bytecode(heap, sources, bytecode, clues, code) ||
        !v8_read_bytes(heap, table, V8_ARRAY_ITEMS, &lengths) ||
        !v8_read_bytes(heap, bytecode, heap->layout->bytecode_data, &bytes))
        return false;
    AUTO_VEC __auto_type old = code->sites;
    memset(&code->sites, 0, sizeof code->sites);
    add_site(code, code->calls.items[0].site);
    struct cursor in = cursor_of(buffer_span(&lengths));
    uint64_t offset = cursor_uleb(&in);
    for (size_t at = 0, size = 1; at < bytes.len && size && offset < code->end - code->start;
         at += size, offset += cursor_uleb(&in)) {
        size = size_of_instruction(heap->build->bytecode_sizes, &bytes, at);
        uint32_t line = size ? old.items[vec_upper_bound(&old, offset, at) - 1].line : 0;
        add_site(code, (struct v8_site){.offset = (uint32_t)offset, .line = line});
    }
    return true;
}

/* Each is the position of a call, and the index of its function among the code's literals. */
static bool read_inlinings(const struct v8_heap *heap, struct v8_sources *sources, uint64_t data,
                           struct v8_code *code) {
    AUTO(buffer_free) struct buffer bytes = {0};
    uint64_t literals = v8_item(heap, data, heap->layout->deopt_literals, NULL);
    uint64_t table = v8_item(heap, data, heap->layout->deopt_inlinings, NULL);
    if (!v8_read_bytes(heap, table, V8_ARRAY_ITEMS, &bytes) ||
        bytes.len / INLINING_SIZE > INLINING_LIMIT)
        return false;
    for (struct cursor all = cursor_of(buffer_span(&bytes)); all.left >= INLINING_SIZE;) {
        struct cursor in = cursor_of(cursor_take(&all, INLINING_SIZE));
        struct position position = position_of(cursor_u64(&in));
        int32_t index = (int32_t)cursor_u32(&in);
        if (position.call >= code->calls.len)
            return false;
        struct v8_call call = {.callee = code->calls.items[0].callee,
                               .site = site_at(code, position)};
        if (index >= 0 && !v8_function_read(heap, sources, v8_item(heap, literals, index, NULL),
                                            NULL, &call.callee))
            return false;
        vec_push(&code->calls, call);
    }
    return true;
}

/* The bytecode of one of the code's literals, for its name and lines. `known` owns it. */
static const struct v8_code *bytecode_of_literal(const struct v8_heap *heap,
                                                 struct v8_sources *sources, uint64_t literals,
                                                 int32_t index, struct map *known) {
    struct v8_code *code = map_pointer(known, (uint32_t)index);
    if (code)
        return code;
    uint64_t shared = v8_item(heap, literals, index, NULL);
    code = v8_code_of_bytecode(heap, sources, v8_function_bytecode(heap, shared),
                               &(struct v8_clues){.shared = shared});
    if (code)
        map_insert(known, (uint32_t)index, NULL)->pointer = code;
    return code;
}

static uint32_t line_in(const struct v8_code *bytecode, int32_t offset) {
    size_t after = vec_upper_bound(&bytecode->sites, offset, offset < 0 ? 0 : (uint32_t)offset);
    return bytecode->sites.items[after - 1].line;
}

static int compare_sites(const void *a, const void *b) {
    return COMPARE(((const struct v8_site *)a)->offset, ((const struct v8_site *)b)->offset);
}

static bool read_returns(const struct v8_heap *heap, struct v8_sources *sources, uint64_t data,
                         struct v8_code *code) {
    AUTO(buffer_free) struct buffer table = {0};
    AUTO(buffer_free) struct buffer translations = {0};
    AUTO_VEC v8_safepoint_vec safepoints = {0};
    AUTO_VEC v8_deopt_frame_vec frames = {0};
    uint64_t stream = code->start - (uint64_t)heap->layout->stream_header + 1;
    uint64_t end = code->start + (uint32_t)v8_field(heap, stream, STREAM_SIZE);
    if (end - code->end - 1 >= CODE_SIZE_LIMIT)
        return false;
    vec_resize(&table, (size_t)(end - code->end));
    if (!runtime_read(heap->runtime, code->end, table.items, table.len) ||
        !v8_read_bytes(heap, v8_item(heap, data, TRANSLATIONS, NULL), V8_ARRAY_ITEMS,
                       &translations))
        return false;
    v8_safepoints_read(buffer_span(&table), &safepoints);

    uint64_t literals = v8_item(heap, data, heap->layout->deopt_literals, NULL);
    struct map bytecodes = {0};
    bool is_whole = true;
    vec_for_each (safepoint, &safepoints) {
        int64_t item = heap->layout->deopt_inlinings + POINTS_AFTER_INLININGS +
                       (int64_t)safepoint->deopt_index * POINT_ITEMS + POINT_TRANSLATION;
        uint32_t start = (uint32_t)v8_integer(v8_item(heap, data, item, NULL));
        is_whole = is_whole && v8_translation_read(buffer_span(&translations), start, &frames) &&
                   code->calls.len + frames.len <= INLINING_LIMIT;
        struct v8_site site = {0};
        for (size_t i = 0; is_whole && i < frames.len; i++) {
            const struct v8_code *bytecode =
                bytecode_of_literal(heap, sources, literals, frames.items[i].literal, &bytecodes);
            is_whole = bytecode && (i || bytecode->shared == code->shared);
            if (is_whole && i) {
                vec_push(&code->calls,
                         (struct v8_call){.callee = bytecode->calls.items[0].callee, .site = site});
                site.call = (uint32_t)code->calls.len - 1;
            }
            site.line = is_whole ? line_in(bytecode, frames.items[i].bytecode_offset) : 0;
        }
        site.offset = safepoint->return_offset;
        vec_push(&code->returns, site);
        site.offset = safepoint->exit_offset;
        vec_push(&code->returns, site);
    }
    for (struct map_entry *entry = NULL; (entry = map_next(&bytecodes, entry));)
        v8_code_free(entry->pointer);
    map_free(&bytecodes);
    vec_sort(&code->returns, compare_sites);
    return is_whole;
}

/* Where Maglev compiles a loop that is running, it gives all of the function the loop's position.
 */
static void drop_own_lines(struct v8_code *code) {
    vec_for_each (site, &code->sites)
        site->line = site->call ? site->line : 0;
    for (size_t i = 1; i < code->calls.len; i++)
        if (!code->calls.items[i].site.call)
            code->calls.items[i].site.line = 0;
}

static bool read_optimised(const struct v8_heap *heap, struct v8_sources *sources, uint64_t data,
                           uint64_t table, struct v8_code *code) {
    const struct v8_layout *layout = heap->layout;
    uint64_t shared = v8_item(heap, data, layout->deopt_shared, &code->trail);
    if (v8_type(heap, shared) == layout->shared_wrapper_type)
        shared = v8_follow(heap, shared, WRAPPER_SHARED, &code->trail);
    int32_t exits =
        v8_integer(v8_item(heap, data, layout->deopt_inlinings + EXITS_AFTER_INLININGS, NULL));
    code->exits_from = exits > 0 ? (uint32_t)exits : V8_NO_OFFSET;
    if (!add_function(heap, sources, shared, code))
        return false;
    int32_t kind = (uint16_t)v8_field(heap, code->object, layout->code_flags) & layout->kind_mask;
    bool is_maglev = kind == layout->baseline_kind + 1;
    if (!read_inlinings(heap, sources, data, code) || !read_positions(heap, table, code))
        return false;
    if (is_maglev &&
        v8_integer(v8_item(heap, data, layout->deopt_literals + ENTRY_AFTER_LITERALS, NULL)) >= 0)
        drop_own_lines(code);
    return !is_maglev || !heap->build->version->has_maglev_safepoints ||
           read_returns(heap, sources, data, code);
}

/* Instructions follow the header of an InstructionStream, which points to a Code that points back.
 */
static bool find_stream(const struct v8_heap *heap, uint64_t address, uint64_t lowest,
                        struct v8_code *code) {
    uint64_t words[PAGE / V8_WORD], header = (uint64_t)heap->layout->stream_header, loaded = 1;
    for (uint64_t start = address - address % CODE_ALIGNMENT;
         start > lowest && start - lowest >= header && address - start < CODE_SIZE_LIMIT;
         start -= CODE_ALIGNMENT) {
        uint64_t stream = start - header, page = stream - stream % PAGE;
        if (page != loaded && !runtime_read(heap->runtime, page, words, sizeof words))
            return false;
        loaded = page;
        size_t at = stream % PAGE / V8_WORD;
        if (at + 1 == ARRAY_LEN(words) || !v8_is_object(words[at]) ||
            !v8_is_object(words[at + 1]) || words[at + 1] >> 47 ||
            v8_field(heap, words[at + 1], CODE_STREAM) != stream + 1)
            continue;
        code->object = v8_follow(heap, stream + 1, STREAM_CODE, &code->trail);
        code->start = start;
        code->end = start + (uint32_t)v8_field(heap, code->object, heap->build->version->code_size);
        return address < code->end && code->end - start <= CODE_SIZE_LIMIT &&
               v8_field(heap, code->object, CODE_START) == start &&
               v8_type(heap, code->object) == heap->layout->code_type;
    }
    return false;
}

/* Baseline code begins with a few moves and the call that builds its frame. */
static uint32_t end_of_first_call(const struct v8_heap *heap, uint64_t start) {
    uint8_t bytes[64];
    if (!runtime_read(heap->runtime, start, bytes, sizeof bytes))
        return 0;
    struct instruction next = {0};
    for (size_t at = 0; at < sizeof bytes && next.flow != FLOW_STOP; at += next.size) {
        instruction_decode(SET_X86_64, (struct span){bytes + at, sizeof bytes - at}, &next);
        if (next.flow == FLOW_CALL || next.flow == FLOW_INDIRECT_CALL)
            return (uint32_t)at + next.size;
    }
    return 0;
}

static bool read_code(const struct v8_heap *heap, struct v8_sources *sources,
                      const struct v8_clues *clues, struct v8_code *code) {
    int32_t field = heap->build->version->code_data;
    uint64_t data = v8_follow(heap, code->object, field, &code->trail);
    uint64_t table = v8_field(heap, code->object, field + V8_WORD);
    uint64_t bytecode = v8_bytecode_in(heap, data);
    if (bytecode) {
        code->kind = V8_BASELINE;
        code->frame_from = end_of_first_call(heap, code->start);
        return read_baseline(heap, sources, bytecode, table, clues, code);
    }
    if (!v8_item(heap, data, heap->layout->deopt_shared, NULL)) {
        /* Nothing but its size and instructions tells one such piece from the next. */
        code->kind = V8_OTHER;
        v8_follow(heap, code->object, heap->build->version->code_size, &code->trail);
        return true;
    }
    code->kind = V8_OPTIMISED;
    return read_optimised(heap, sources, data, table, code);
}

struct v8_code *v8_code_around(const struct v8_heap *heap, struct v8_sources *sources,
                               uint64_t address, uint64_t lowest, const struct v8_clues *clues) {
    struct v8_code *code = memory_new(1, sizeof *code);
    code->exits_from = V8_NO_OFFSET;
    return finish(heap, code,
                  find_stream(heap, address, lowest, code) &&
                      read_code(heap, sources, clues, code));
}

void v8_code_free(struct v8_code *code) {
    vec_free(&code->calls);
    vec_free(&code->sites);
    vec_free(&code->returns);
    free(code);
}

size_t v8_code_memory(const struct v8_code *code) {
    return sizeof *code + code->calls.cap * sizeof *code->calls.items +
           (code->sites.cap + code->returns.cap) * sizeof *code->sites.items;
}

/* The offset at which the data of a regular expression points to `code`, or 0. */
static int32_t find_reference(const struct v8_heap *heap, uint64_t data,
                              const struct v8_code *code) {
    uint64_t words[10];
    if (!v8_is_object(data) || !runtime_read(heap->runtime, data - 1, words, sizeof words))
        return 0;
    bool has_wrapper = heap->build->version->code_data + V8_WORD < CODE_WRAPPER;
    uint64_t wrapper = has_wrapper ? v8_field(heap, code->object, CODE_WRAPPER) : code->object;
    for (int32_t i = 5; i < (int32_t)ARRAY_LEN(words); i++)
        if (words[i] == code->object || words[i] == wrapper)
            return i * V8_WORD;
    return 0;
}

bool v8_code_name_regexp(const struct v8_heap *heap, struct v8_sources *sources,
                         struct v8_code *code, uint64_t word) {
    enum {
        REGEXP_DATA = 24
    };
    const uint64_t candidates[] = {word, v8_field(heap, word, REGEXP_DATA)};
    for (size_t i = 0; i < ARRAY_LEN(candidates); i++) {
        int32_t reference = find_reference(heap, candidates[i], code);
        if (!reference)
            continue;
        struct v8_trail trail = code->trail;
        AUTO(buffer_free) struct buffer name = {0};
        buffer_add_text(&name, "RegExp /");
        v8_follow(heap, candidates[i], reference, &trail);
        if (!v8_string_text(
                heap, v8_follow(heap, candidates[i], heap->layout->regexp_source, &trail), &name))
            continue;
        buffer_add_byte(&name, '/');
        code->trail = trail;
        vec_push(&code->calls,
                 (struct v8_call){.callee.name = v8_sources_keep(sources, buffer_string(&name))});
        return true;
    }
    return false;
}

static struct frame frame_of(const struct v8_code *code, struct v8_site *site,
                             struct runtime *runtime) {
    if (!site->place) {
        const struct v8_function *function = &code->calls.items[site->call].callee;
        struct runtime_place place = {.name = function->name,
                                      .file = function->script ? function->script->file : NULL,
                                      .line = site->line,
                                      .declared_line = function->line};
        site->place = 1 + (uint32_t)runtime_frame(runtime, place).offset;
    }
    return (struct frame){.module = &runtime->functions->module, .offset = site->place - 1};
}

static void write_frames(struct v8_code *code, struct v8_site *site, struct runtime *runtime,
                         struct hook_frames *frames) {
    for (; frames->len < frames->room; site = &code->calls.items[site->call].site) {
        frames->items[frames->len++] = frame_of(code, site, runtime);
        if (!site->call)
            break;
    }
}

void v8_code_frames(struct v8_code *code, uint32_t offset, struct runtime *runtime,
                    struct hook_frames *frames) {
    size_t after = offset == V8_NO_OFFSET ? 0 : vec_upper_bound(&code->sites, offset, offset);
    write_frames(code, after ? &code->sites.items[after - 1] : &code->calls.items[0].site, runtime,
                 frames);
}

bool v8_code_return_frames(struct v8_code *code, uint32_t offset, struct runtime *runtime,
                           struct hook_frames *frames) {
    size_t after = vec_upper_bound(&code->returns, offset, offset);
    if (!after || code->returns.items[after - 1].offset != offset)
        return false;
    write_frames(code, &code->returns.items[after - 1], runtime, frames);
    return true;
}
