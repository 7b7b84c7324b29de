/* The questions about source and assembly. */
#include "analysis/findings/own_lines.h"
#include "engine/query.h"
#include "output/annotate/annotate.h"

enum {
    OFFERED_FUNCTIONS = 40
};

static bool offer(struct query *query, const struct flat_row *row) {
    if (listings_state(&query->engine->listings, query->profile, row->key) != LISTING_HELD)
        return false;
    query_put(query, page_key(row->key));
    query_put_amount(query, row->self);
    return true;
}

/* The functions whose code the page holds, each with its self: the one that `scorch annotate` would
 * show, and then the hottest. */
struct error *ask_offered(struct query *query) {
    struct engine *engine = query->engine;
    struct error *err = engine_need_functions(engine);
    AUTO_VEC flat_vec own = own_functions_find(&engine->selection);
    bool leads = own_function_leads(&engine->selection, &own, &engine->functions);
    size_t count = 0;
    vec_for_each (row, &engine->functions)
        count += leads && row->key == own.items->key && offer(query, row);
    vec_for_each (row, &engine->functions)
        count += count < OFFERED_FUNCTIONS && !(leads && row->key == own.items->key) &&
                 offer(query, row);
    return err;
}

/* What is inlined at a line unfolds below it, so the page's switch for that does not apply. */
static struct error *annotate(const struct engine *engine, uint32_t function,
                              struct annotation *annotation) {
    struct selection selection = engine->selection;
    selection.inlines = !engine->excerpt.filter.no_inline;
    return listings_annotate(&engine->listings, &selection, function, annotation);
}

/* Numbers: a function. The answer is that of `scorch annotate --format json`, or has a `problem`
 * and a `hint`, or is empty for a function that was left out of the page. */
struct error *ask_annotation(struct query *query) {
    uint32_t function = query_take_function(query);
    if (listings_state(&query->engine->listings, query->profile, function) == LISTING_LEFT_OUT)
        return NULL;
    AUTO(annotation_free) struct annotation annotation = {0};
    struct error *why_not = annotate(query->engine, function, &annotation);
    if (!why_not) {
        annotation_json(&query->json, &annotation);
        return NULL;
    }
    json_string(&query->json, "problem", why_not->message);
    json_string(&query->json, "hint", why_not->hint);
    error_free(why_not);
    return NULL;
}

/* Of the instructions that the JSON lists, the offsets that the one at `place` covers. */
static bool find_instruction(const struct annotation *annotation, uint64_t place, uint64_t *offset,
                             uint64_t *size) {
    vec_for_each (part, &annotation->parts) {
        for (size_t i = part->first; i < part->first + part->count; i++) {
            const struct annotated_instruction *at = &annotation->instructions.items[i];
            *offset = part->code->offset + (at->code.address - part->code->machine.address);
            *size = at->code.size;
            if (at->own && !place--)
                return true;
        }
    }
    return false;
}

/* Numbers: a function, and the place of one of its instructions. The answer is the function that
 * the samples show it to call most, also through a pointer, if there is one. */
struct error *ask_callee(struct query *query) {
    const struct profile *profile = query->profile;
    AUTO(annotation_free) struct annotation annotation = {0};
    struct error *err = annotate(query->engine, query_take_function(query), &annotation);
    uint64_t offset, size, most = 0;
    if (err || !find_instruction(&annotation, query_take(query, UINT32_MAX), &offset, &size))
        return err;
    uint32_t module = profile->modules.items[annotation.module_number].name, best = 0;
    AUTO_FREE uint64_t *weights = memory_new(profile->functions.len, sizeof *weights);
    for (uint32_t stack = STACK_END_COUNT; stack < profile->stacks.len; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        if (stack_is_root(parent) || profile_leaf(profile, parent)->offset - offset >= size ||
            profile->modules.items[profile_leaf(profile, parent)->module].name != module)
            continue;
        const struct profile_frame *frame = profile_leaf(profile, stack);
        uint32_t callee = profile_place(profile, frame, frame->place_count - 1)->function;
        weights[callee] += query->engine->forest.totals[stack].weight;
        if (weights[callee] > most) {
            most = weights[callee];
            best = callee;
        }
    }
    if (most)
        query_put(query, page_key(best));
    return NULL;
}
