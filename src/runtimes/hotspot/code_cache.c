#include "runtimes/hotspot/code_cache.h"

#include "runtimes/hotspot/methods.h"

#include <stdio.h>

enum {
    HEAP_LIMIT = 8,
    /* Of a blob's code and of each of its tables. The compilers give up far below this. */
    PART_LIMIT = 16 << 20,
    FRAME_LIMIT = 1 << 20,
    INLINING_LIMIT = 512,
    FREE_SEGMENT = 0xff,
    MAP_WINDOW = 1024,
    HOP_LIMIT = 1 << 18,
    NAME_SIZE = 64,
    COMPARED_CODE = 48,
};

bool code_cache_open(struct jvm *jvm) {
    const struct runtime *runtime = jvm->runtime;
    const struct layout *layout = &jvm->layout;
    uint64_t array = pointer_at(runtime, layout->code_heaps);
    uint64_t count = field_at(runtime, array, layout->array_length);
    uint64_t items = field_at(runtime, array, layout->array_data);
    jvm->heaps.len = 0;
    for (size_t i = 0; i < count && i < HEAP_LIMIT; i++) {
        uint64_t heap = pointer_at(runtime, items + 8 * i);
        uint64_t memory = heap + layout->heap_memory.offset;
        vec_push(&jvm->heaps,
                 (struct code_heap){
                     .start = field_at(runtime, memory, layout->space_low),
                     .end = field_at(runtime, memory, layout->space_high_boundary),
                     .segment_map = field_at(runtime, heap + layout->heap_segment_map.offset,
                                             layout->space_low),
                     .segment_shift = field_at(runtime, heap, layout->heap_segment_shift) & 31,
                 });
    }
    jvm->code_start = pointer_at(runtime, layout->code_low_bound);
    jvm->code_end = pointer_at(runtime, layout->code_high_bound);
    jvm->call_stub_return = pointer_at(runtime, layout->call_stub_return);
    return jvm->heaps.len && jvm->code_start && jvm->call_stub_return;
}

/* A heap's map has a byte for each segment: 0 for the first of a block, and for the others a number
 * of segments that leads back towards it. Returns the block's address, or 0. */
static uint64_t find_block(const struct jvm *jvm, const struct code_heap *heap, uint64_t address) {
    uint8_t window[MAP_WINDOW] = {0};
    uint64_t segment = (address - heap->start) >> heap->segment_shift, first = UINT64_MAX;
    for (size_t hops = 0; hops < HOP_LIMIT; hops++) {
        if (segment < first) {
            first = segment < MAP_WINDOW ? 0 : segment - (MAP_WINDOW - 1);
            if (!runtime_read(jvm->runtime, heap->segment_map + first, window,
                              (size_t)(segment - first) + 1))
                return 0;
        }
        uint8_t back = window[segment - first];
        if (!back)
            return heap->start + (segment << heap->segment_shift);
        if (back == FREE_SEGMENT || back > segment)
            return 0;
        segment -= back;
    }
    return 0;
}

/* The start of a block: the heap's own header, then the blob's. */
struct header {
    uint8_t bytes[2 * STRUCTURE_LIMIT];
    bool is_used;
    struct span blob;
};

static bool read_header(const struct jvm *jvm, uint64_t blob, struct header *header) {
    const struct layout *layout = &jvm->layout;
    size_t before = (size_t)layout->block_bytes, size = (size_t)layout->nmethod_bytes;
    if (!runtime_read(jvm->runtime, blob - before, header->bytes, before + size))
        return false;
    header->is_used = field_in((struct span){header->bytes, before}, layout->block_used);
    header->blob = (struct span){header->bytes + before, size};
    return true;
}

static bool read_part(const struct jvm *jvm, uint64_t start, uint64_t end, struct buffer *part) {
    if (end - start > PART_LIMIT)
        return false;
    part->len = part->cap = (size_t)(end - start);
    part->items = memory_resize(part->items, part->len + 1, 1);
    return !part->len || runtime_read(jvm->runtime, start, part->items, part->len);
}

/* Until Java 22 a blob has an address where later ones have an offset from its start. */
static uint64_t address_in(const struct blob *blob, struct span header, struct vm_field address,
                           struct vm_field offset) {
    return address.size ? field_in(header, address) : blob->start + field_in(header, offset);
}

/* Where an nmethod has its tables. */
struct tables {
    uint64_t points, points_end, scopes, scopes_end, metadata, metadata_end;
};

static struct tables find_tables(const struct layout *layout, const struct blob *blob,
                                 struct span header) {
    uint64_t points = field_in(header, layout->nmethod_pcs_offset);
    uint64_t metadata = field_in(header, layout->nmethod_metadata_offset);
    if (layout->java <= 22) {
        uint64_t scopes = field_in(header, layout->nmethod_scopes_begin);
        return (struct tables){
            .points = blob->start + points,
            .points_end = blob->start + field_in(header, layout->nmethod_dependencies_offset),
            .scopes = scopes,
            .scopes_end = blob->start + points,
            .metadata = blob->start + metadata,
            .metadata_end = scopes,
        };
    }
    uint64_t immutable = field_in(header, layout->nmethod_immutable_data);
    uint64_t scopes = immutable + field_in(header, layout->nmethod_scopes_offset);
    struct tables tables = {
        .points = immutable + points,
        .points_end = scopes,
        .scopes = scopes,
        .scopes_end = immutable + field_in(header, layout->nmethod_immutable_size),
        .metadata = blob->start + field_in(header, layout->blob_data_offset) + metadata,
        .metadata_end = blob->end,
    };
    if (layout->java >= 25) {
        uint64_t mutable = field_in(header, layout->blob_mutable_data);
        tables.metadata = mutable + field_in(header, layout->blob_relocation_size);
        tables.metadata_end = mutable + field_in(header, layout->blob_mutable_size);
    }
    return tables;
}

/* The table is in order, between two entries that lie outside the code. */
static void parse_points(const struct layout *layout, struct span table, struct blob *blob) {
    for (struct cursor in = cursor_of(table); in.left >= layout->pc_desc_bytes;) {
        struct span entry = cursor_take(&in, layout->pc_desc_bytes);
        uint64_t offset = field_in(entry, layout->pc_desc_pc);
        uint32_t scope = (uint32_t)field_in(entry, layout->pc_desc_scope);
        if (offset <= blob->code.len && scope)
            vec_push(&blob->points,
                     (struct scope_point){.offset = (uint32_t)offset, .scope = scope});
    }
}

static bool read_nmethod(const struct jvm *jvm, struct span header, struct blob *blob) {
    const struct layout *layout = &jvm->layout;
    blob->method = field_in(header, layout->nmethod_method);
    blob->compile_id = field_in(header, layout->nmethod_compile_id);
    blob->stubs_start = blob->start + field_in(header, layout->nmethod_stubs_offset);
    blob->original_pc_offset = field_in(header, layout->nmethod_original_pc);
    blob->deopt_handlers[0] =
        address_in(blob, header, layout->nmethod_deopt_begin, layout->nmethod_deopt_offset);
    blob->deopt_handlers[1] = address_in(blob, header, layout->nmethod_handle_deopt_begin,
                                         layout->nmethod_handle_deopt_offset);
    vec_push(&blob->frames, 0);
    struct tables tables = find_tables(layout, blob, header);
    if (tables.points == tables.points_end) /* a native method has none */
        return true;
    AUTO(buffer_free) struct buffer points = {0};
    if (!read_part(jvm, tables.points, tables.points_end, &points) ||
        !read_part(jvm, tables.scopes, tables.scopes_end, &blob->scopes) ||
        !read_part(jvm, tables.metadata, tables.metadata_end, &blob->metadata))
        return false;
    parse_points(layout, buffer_span(&points), blob);
    return true;
}

static enum blob_kind kind_of(const char *name) {
    static const struct {
        const char *part_of_name;
        enum blob_kind kind;
    } kinds[] = {
        {"adapters", BLOB_ADAPTER},           {"DeoptimizationBlob", BLOB_REBUILDER},
        {"UncommonTrapBlob", BLOB_REBUILDER}, {"ExceptionBlob", BLOB_REBUILDER},
        {"continuation", BLOB_THAWER},
    };
    if (strcmp(name, "nmethod") == 0 || strcmp(name, "native nmethod") == 0)
        return BLOB_METHOD;
    if (strcmp(name, "Interpreter") == 0)
        return BLOB_INTERPRETER;
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (strstr(name, kinds[i].part_of_name))
            return kinds[i].kind;
    return BLOB_STUB;
}

static bool is_same_method(const struct layout *layout, const struct blob *blob,
                           const struct header *header) {
    return field_in(header->blob, layout->nmethod_compile_id) == blob->compile_id &&
           field_in(header->blob, layout->blob_size) == blob->end - blob->start;
}

static bool read_blob(struct jvm *jvm, uint64_t address, struct blob *blob) {
    const struct layout *layout = &jvm->layout;
    struct header header;
    char name[NAME_SIZE] = "";
    if (!read_header(jvm, blob->start, &header) || !header.is_used ||
        !runtime_read(jvm->runtime, field_in(header.blob, layout->blob_name), name, NAME_SIZE - 1))
        return false;
    blob->kind = kind_of(name);
    blob->end = blob->start + field_in(header.blob, layout->blob_size);
    blob->code_start =
        address_in(blob, header.blob, layout->blob_code_begin, layout->blob_code_offset);
    uint64_t code_end = blob->start + field_in(header.blob, layout->blob_data_offset);
    uint64_t frame_words = field_in(header.blob, layout->blob_frame_words);
    blob->frame_size = frame_words < FRAME_LIMIT / 8 ? 8 * frame_words : 0;
    if (blob->code_start < blob->start || address < blob->code_start || address >= code_end ||
        code_end > blob->end || blob->end > jvm->code_end ||
        !read_part(jvm, blob->code_start, code_end, &blob->code))
        return false;
    /* It may have been freed while its parts were read. */
    if (blob->kind == BLOB_METHOD)
        return read_nmethod(jvm, header.blob, blob) && read_header(jvm, blob->start, &header) &&
               header.is_used && is_same_method(layout, blob, &header);
    AUTO_FREE char *label = string_format("[stub: %s]", name);
    blob->stub_frame = runtime_frame(jvm->runtime, (struct runtime_place){.name = label});
    return true;
}

static void blob_free(struct blob *blob) {
    buffer_free(&blob->code);
    buffer_free(&blob->scopes);
    buffer_free(&blob->metadata);
    map_free(&blob->studied);
    vec_free(&blob->points);
    vec_free(&blob->frames);
    free(blob);
}

/* Takes the place of those that it overlaps. */
static void keep_blob(struct jvm *jvm, struct blob *blob) {
    struct known_blob *known = jvm->blobs.items;
    size_t end = vec_upper_bound(&jvm->blobs, start, blob->end - 1), first = end;
    const struct freshness *replaced = NULL;
    for (; first && known[first - 1].blob->end > blob->start; first--) {
        struct blob *old = known[first - 1].blob;
        bool has_only_grown = old->kind != BLOB_METHOD && old->start == blob->start &&
                              old->stub_frame.offset == blob->stub_frame.offset;
        if (!has_only_grown && (!replaced || old->freshness.checked > replaced->checked))
            replaced = &old->freshness;
        vec_push(&jvm->retired, old);
    }
    blob->freshness = freshness_of_new(jvm, replaced);
    size_t after = jvm->blobs.len - end;
    vec_reserve(&jvm->blobs, 1);
    memmove(jvm->blobs.items + first + 1, jvm->blobs.items + end, after * sizeof *known);
    jvm->blobs.items[first] = (struct known_blob){.start = blob->start, .blob = blob};
    jvm->blobs.len = first + 1 + after;
    jvm->kept_bytes += sizeof *blob + blob->code.len + blob->scopes.len + blob->metadata.len +
                       blob->points.cap * sizeof *blob->points.items;
}

static struct blob *find_in_process(struct jvm *jvm, uint64_t address) {
    uint64_t block = 0;
    vec_for_each (heap, &jvm->heaps)
        if (address >= heap->start && address < heap->end)
            block = find_block(jvm, heap, address);
    if (!block)
        return NULL;
    struct blob *blob = memory_new(1, sizeof *blob);
    blob->start = block + jvm->layout.block_bytes;
    if (!read_blob(jvm, address, blob)) {
        blob_free(blob);
        return NULL;
    }
    keep_blob(jvm, blob);
    return blob;
}

/* No two compiled methods have one id. Stubs have none, and are added to a blob one by one, so it
 * is their code that is compared. */
static bool is_unchanged(const struct jvm *jvm, const struct blob *blob, uint64_t address) {
    if (blob->kind == BLOB_METHOD) {
        struct header header;
        return blob->freshness.checked == jvm->round_time ||
               (read_header(jvm, blob->start, &header) && header.is_used &&
                is_same_method(&jvm->layout, blob, &header));
    }
    uint8_t code[COMPARED_CODE];
    size_t offset = (size_t)(address - blob->code_start), left = blob->code.len - offset;
    size_t size = left < sizeof code ? left : sizeof code;
    return blob->kind == BLOB_INTERPRETER || (runtime_read(jvm->runtime, address, code, size) &&
                                              memcmp(code, blob->code.items + offset, size) == 0);
}

/* `known` may be NULL. */
static struct blob *bring_up_to_date(struct jvm *jvm, struct blob *known, uint64_t address) {
    if (known && is_unchanged(jvm, known, address)) {
        freshness_renew(jvm, &known->freshness);
        return known;
    }
    /* What was there a moment ago stands in for what cannot be read, as when the JVM has ended. */
    return find_in_process(jvm, address)
               ?: (known && !freshness_needs_check(jvm, known->freshness) ? known : NULL);
}

struct blob *code_cache_find(struct jvm *jvm, uint64_t address) {
    if (!code_cache_holds(jvm, address))
        return NULL;
    size_t index = vec_upper_bound(&jvm->blobs, start, address);
    struct blob *blob = index ? jvm->blobs.items[index - 1].blob : NULL;
    if (blob && address - blob->code_start >= blob->code.len)
        blob = NULL;
    /* Other code would hardly have a call that ends at the very same address. That saves a read for
     * all frames but the innermost. */
    const struct scope_point *point = blob ? blob_point_at(blob, address) : NULL;
    if (!point || !point->frames || freshness_needs_check(jvm, blob->freshness))
        blob = bring_up_to_date(jvm, blob, address);
    return blob && freshness_is_certain(jvm, blob->freshness) ? blob : NULL;
}

void code_cache_tidy(struct jvm *jvm) {
    vec_for_each (blob, &jvm->retired)
        blob_free(*blob);
    jvm->retired.len = 0;
}

void code_cache_forget(struct jvm *jvm) {
    code_cache_tidy(jvm);
    vec_for_each (known, &jvm->blobs)
        blob_free(known->blob);
    vec_free(&jvm->blobs);
    vec_free(&jvm->retired);
}

struct scope_point *blob_point_at(const struct blob *blob, uint64_t address) {
    uint64_t offset = address - blob->code_start;
    size_t index = vec_upper_bound(&blob->points, offset, offset);
    return index && blob->points.items[index - 1].offset == offset ? &blob->points.items[index - 1]
                                                                   : NULL;
}

struct scope_point *blob_point_after(const struct blob *blob, uint64_t address) {
    size_t index = vec_upper_bound(&blob->points, offset, address - blob->code_start);
    return index < blob->points.len ? &blob->points.items[index] : NULL;
}

static bool add_place(struct jvm *jvm, struct blob *blob, uint64_t address, uint64_t bytecode) {
    struct method *method = methods_find(jvm, address);
    if (method)
        vec_push(&blob->frames, (uint32_t)method_frame(jvm, method, bytecode).offset);
    return method;
}

/* A scope begins with three numbers: the offset of its caller's scope, the number of its method
 * among the metadata, counting from 1, and 1 more than the index of its bytecode. */
static bool add_scopes(struct jvm *jvm, struct blob *blob, uint32_t scope) {
    for (size_t depth = 0; scope && depth < INLINING_LIMIT; depth++) {
        struct cursor in = cursor_at(buffer_span(&blob->scopes), scope);
        scope = cursor_unsigned5(&in, &jvm->layout);
        uint64_t number = cursor_unsigned5(&in, &jvm->layout);
        uint64_t bytecode = cursor_unsigned5(&in, &jvm->layout);
        struct cursor metadata = cursor_at(buffer_span(&blob->metadata), (number - 1) * 8);
        if (in.failed || !add_place(jvm, blob, cursor_u64(&metadata), bytecode - 1))
            return false;
    }
    return !scope;
}

size_t blob_places(struct jvm *jvm, struct blob *blob, struct scope_point *point,
                   const uint32_t **places) {
    if (!point->frames) {
        /* The methods of code that has been freed may have been freed too. */
        if (blob->freshness.checked != jvm->round_time)
            return 0;
        size_t first = blob->frames.len;
        vec_push(&blob->frames, 0);
        if (!(point->scope ? add_scopes(jvm, blob, point->scope)
                           : add_place(jvm, blob, blob->method, NO_BYTECODE))) {
            blob->frames.len = first;
            return 0;
        }
        blob->frames.items[first] = (uint32_t)(blob->frames.len - first - 1);
        point->frames = (uint32_t)first;
        jvm->kept_bytes += (blob->frames.len - first) * sizeof *blob->frames.items;
    }
    *places = blob->frames.items + point->frames + 1;
    return blob->frames.items[point->frames];
}
