#include "symbols/dwarf/scopes.h"

#include "symbols/dwarf/range_index.h"

#include <dwarf.h>

struct unit_index {
    range_index functions;
    struct map copies;            /* entry addresses, by the key of the abstract function */
    VEC(struct unit_start) roots; /* the unit's children that have children */
    bool thorough;                /* no subtree was skipped */
};

/* GHC gives a function only the range of its first block, and the others to its children. */
static void add_function_ranges(const struct dwarf_entry *function, code_range_vec *ranges) {
    dwarf_add_ranges(function, ranges);
    if (function->self.unit->language != DW_LANG_Haskell || ranges->len != 1)
        return;
    struct dwarf_walk walk = dwarf_walk_from(function->self);
    walk.reads_all = true;
    struct dwarf_entry entry;
    size_t depth = 0;
    while (dwarf_walk_next(&walk, &entry) && !(depth && entry.tag == DW_TAG_subprogram)) {
        if (entry.tag == DW_TAG_lexical_block)
            dwarf_add_ranges(&entry, ranges);
        if (vec_last(ranges)->end > ranges->items[0].end)
            ranges->items[0].end = vec_last(ranges)->end;
        ranges->len = 1;
        depth += entry.has_children;
        if (!depth || (!entry.tag && !--depth))
            return;
    }
}

static void index_function(struct unit_index *index, const struct dwarf_entry *entry,
                           code_range_vec *ranges) {
    ranges->len = 0;
    add_function_ranges(entry, ranges);
    range_index_add(&index->functions, ranges, entry->self.offset);
    if (!ranges->len || !dwarf_has(entry, FIELD_ORIGIN))
        return;
    struct dwarf_ref origin = dwarf_reference(entry, FIELD_ORIGIN);
    if (origin.unit)
        map_insert(&index->copies, dwarf_ref_key(origin), NULL)->value = ranges->items[0].start;
}

/* Functions with code mostly stand outside types and other functions, which make up nearly all of
 * a unit. So those are entered only once an address was not found without them. */
static void build_index(struct dwarf_unit *unit, bool thorough) {
    unit_index_free(unit->index);
    struct unit_index *index = unit->index = memory_new(1, sizeof *index);
    AUTO_VEC code_range_vec ranges = {0};
    struct dwarf_walk walk = dwarf_walk_from((struct dwarf_ref){unit, unit->root});
    struct dwarf_entry entry;
    bool skipped = false;
    for (int64_t depth = 0; dwarf_walk_next(&walk, &entry);) {
        if (entry.tag == DW_TAG_subprogram)
            index_function(index, &entry, &ranges);
        depth -= !entry.tag;
        if (!entry.has_children)
            continue;
        if (depth == 1)
            vec_push(&index->roots, (struct unit_start){entry.self.offset});
        bool enter = thorough || !depth || entry.tag == DW_TAG_module ||
                     entry.tag == DW_TAG_namespace || !dwarf_walk_skip_children(&walk, &entry);
        depth += enter;
        skipped |= !enter;
    }
    index->thorough = !skipped;
    range_index_sort(&index->functions);
}

struct dwarf_ref dwarf_function_at(struct dwarf_unit *unit, uint64_t address) {
    if (!unit->index)
        build_index(unit, false);
    const struct owned_range *found = range_index_find(&unit->index->functions, address);
    if (!found && !unit->index->thorough) {
        build_index(unit, true);
        found = range_index_find(&unit->index->functions, address);
    }
    return found ? (struct dwarf_ref){unit, found->owner} : (struct dwarf_ref){0};
}

uint64_t dwarf_copy_of(const struct dwarf_unit *unit, struct dwarf_ref function) {
    const struct map_entry *entry = map_find(&unit->index->copies, dwarf_ref_key(function));
    return entry ? entry->value : 0;
}

void dwarf_scopes_around(struct dwarf_ref ref, dwarf_ref_vec *scopes) {
    scopes->len = 0;
    if (!ref.unit->index)
        build_index(ref.unit, false);
    size_t after = vec_upper_bound(&ref.unit->index->roots, offset, ref.offset);
    if (!after)
        return;
    uint64_t root = ref.unit->index->roots.items[after - 1].offset;
    struct dwarf_walk walk = dwarf_walk_from((struct dwarf_ref){ref.unit, root});
    struct dwarf_entry entry;
    do {
        if (!dwarf_walk_next(&walk, &entry) || entry.self.offset >= ref.offset)
            return;
        if (!entry.tag && scopes->len)
            scopes->len--;
        else if (entry.has_children &&
                 (dwarf_reference(&entry, FIELD_SIBLING).offset > ref.offset ||
                  !dwarf_walk_skip_children(&walk, &entry)))
            vec_push(scopes, entry.self);
    } while (scopes->len);
}

void unit_index_free(struct unit_index *index) {
    if (!index)
        return;
    vec_free(&index->functions);
    vec_free(&index->roots);
    map_free(&index->copies);
    free(index);
}

static uint32_t add_call(struct function_body *body, const struct dwarf_entry *entry) {
    struct inlined_call call = {
        .function = dwarf_reference(entry, FIELD_ORIGIN),
        .call_file = dwarf_has(entry, FIELD_CALL_FILE)
                         ? (uint32_t)dwarf_number(entry, FIELD_CALL_FILE)
                         : UINT32_MAX,
        .call_line = (uint32_t)dwarf_number(entry, FIELD_CALL_LINE),
        .first_range = (uint32_t)body->ranges.len,
        .after = (uint32_t)body->calls.len + 1,
    };
    dwarf_add_ranges(entry, &body->ranges);
    call.range_count = (uint32_t)body->ranges.len - call.first_range;
    vec_push(&body->calls, call);
    return (uint32_t)body->calls.len - 1;
}

static void skip_subtree(struct dwarf_walk *walk, struct dwarf_entry *entry) {
    size_t depth = 0;
    do {
        if (!entry->tag)
            depth--;
        else if (entry->has_children && !dwarf_walk_skip_children(walk, entry))
            depth++;
    } while (depth && dwarf_walk_next(walk, entry));
}

static bool is_block(unsigned tag) {
    return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

void function_body_read(struct function_body *body, struct dwarf_ref function) {
    body->function = function;
    body->own_ranges = body->ranges.len = body->calls.len = 0;
    struct dwarf_walk walk = dwarf_walk_from(function);
    struct dwarf_entry entry;
    if (!dwarf_walk_next(&walk, &entry))
        return;
    add_function_ranges(&entry, &body->ranges);
    body->own_ranges = body->ranges.len;

    const uint32_t not_a_call = UINT32_MAX;
    AUTO_VEC u32_vec open = {0};
    if (entry.has_children)
        vec_push(&open, not_a_call);
    while (open.len && dwarf_walk_next(&walk, &entry)) {
        if (!entry.tag) {
            uint32_t closed = open.items[--open.len];
            if (closed != not_a_call)
                body->calls.items[closed].after = (uint32_t)body->calls.len;
        } else if (entry.tag == DW_TAG_inlined_subroutine || is_block(entry.tag)) {
            uint32_t call = is_block(entry.tag) ? not_a_call : add_call(body, &entry);
            if (entry.has_children)
                vec_push(&open, call);
        } else {
            skip_subtree(&walk, &entry);
        }
    }
}

const struct inlined_call *function_body_call_at(const struct function_body *body,
                                                 const struct inlined_call *outer,
                                                 uint64_t address) {
    size_t end = outer ? outer->after : body->calls.len;
    for (size_t at = outer ? (size_t)(outer - body->calls.items) + 1 : 0; at < end;) {
        const struct inlined_call *call = &body->calls.items[at];
        for (uint32_t i = 0; i < call->range_count; i++)
            if (code_range_holds(body->ranges.items[call->first_range + i], address))
                return call;
        at = call->after;
    }
    return NULL;
}

void function_body_free(struct function_body *body) {
    vec_free(&body->ranges);
    vec_free(&body->calls);
}
