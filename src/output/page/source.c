#include "output/page/source.h"

#include "output/page/listing.h"
#include "profile/flat.h"

#include <errno.h>

enum {
    SECTION_BYTES = 8 << 20, /* before compression, which leaves about a quarter */
    FUNCTION_BYTES = SECTION_BYTES / 4,
    /* Each function takes a pass over all stacks and frames, so a larger profile gets fewer. */
    STEP_LIMIT = 200 * 1000 * 1000,
    LEAST_FUNCTIONS = 50,
    MOST_FUNCTIONS = 2000,
    SELF_OVER_TOTAL = 16,
};

/* The stacks of every event in one selection, where each event weighs the same. It borrows from
 * `like`: free only its stacks. */
static struct selection select_every_event(const struct selection *like) {
    const struct profile *profile = like->profile;
    AUTO_FREE struct amount *amounts = memory_new(profile->stacks.len, sizeof *amounts);
    for (size_t event = 0; event < profile->events.len; event++) {
        struct selection one = selection_of_event(like, (uint8_t)event);
        vec_for_each (selected, &one.stacks) {
            double share = amount_share(selected->amount, one.total);
            amount_add(&amounts[selected->stack],
                       (struct amount){(uint64_t)(share * 1e12), selected->amount.samples});
        }
        vec_free(&one.stacks);
    }
    struct selection every = *like;
    every.stacks = (stack_amount_vec){0};
    every.total = (struct amount){0};
    for (uint32_t stack = 0; stack < profile->stacks.len; stack++) {
        if (amounts[stack].samples)
            vec_push(&every.stacks, (struct stack_amount){stack, 0, amounts[stack]});
        amount_add(&every.total, amounts[stack]);
    }
    return every;
}

static int most_wanted_first(const void *a, const void *b) {
    const struct flat_row *left = a, *right = b;
    int order = COMPARE(right->self.weight * SELF_OVER_TOTAL + right->total.weight,
                        left->self.weight * SELF_OVER_TOTAL + left->total.weight);
    return order ? order : COMPARE(left->key, right->key);
}

static size_t function_limit(const struct profile *profile) {
    size_t limit = STEP_LIMIT / (profile->stacks.len + profile->frames.len + 1);
    return limit < LEAST_FUNCTIONS  ? LEAST_FUNCTIONS
           : limit > MOST_FUNCTIONS ? MOST_FUNCTIONS
                                    : limit;
}

/* Returns whether it wrote source code. */
static bool write_function(const struct page *page, const struct selection *every,
                           const struct annotate_options *options, uint32_t function,
                           FILE *stream) {
    AUTO(annotation_free) struct annotation annotation = {0};
    struct error *why_not = annotation_make(every, function, options, &annotation);
    if (!why_not) {
        page_listing_write(&page->calls, &annotation, stream);
        return annotation_has_source(&annotation);
    }
    struct json json = {stream};
    json_object(&json, NULL);
    json_string(&json, "problem", why_not->message);
    json_string(&json, "hint", why_not->hint);
    json_end_object(&json);
    error_free(why_not);
    return false;
}

static struct error *write_functions(struct page *page, const struct selection *every,
                                     const flat_vec *rows, FILE *stream) {
    AUTO(annotate_cache_free) struct annotate_cache cache = {0};
    struct annotate_options options = {
        .cache = &cache,
        .no_sources = !page->options->sources,
        .is_for_others = !page->options->is_served,
        .keep_visits = true,
    };
    size_t limit = function_limit(every->profile), used = 0;
    fprintf(stream, "{\"no_sources\": %s, \"functions\": {", options.no_sources ? "true" : "false");
    for (size_t i = 0; i < rows->len && i < limit && used < SECTION_BYTES; i++) {
        AUTO_FREE char *text = NULL;
        size_t size = 0;
        FILE *memory = open_memstream(&text, &size);
        if (!memory)
            return error_errno(errno, "cannot make the page");
        bool has_source = write_function(page, every, &options, rows->items[i].key, memory);
        if (ferror(memory) | fclose(memory))
            return error_errno(ENOMEM, "cannot make the page");
        bool fits = size <= FUNCTION_BYTES;
        fprintf(stream, "%s\"%u\": %s", i ? "," : "",
                page->calls.function_numbers[rows->items[i].key],
                fits ? text : "{\"problem\": \"it is too large for a page\", \"hint\": null}");
        page->has_sources |= fits && has_source;
        /* What was made in vain counts a little too, which bounds the time. */
        used += fits ? size : FUNCTION_BYTES / 8;
    }
    fputs("}}", stream);
    return NULL;
}

/* Folded stacks, for one, have only names. */
static bool may_have_code(const struct profile *profile) {
    vec_for_each (module, &profile->modules) {
        enum module_kind kind = module->recorded->info.kind;
        if (kind != MODULE_ANONYMOUS && kind != MODULE_UNKNOWN)
            return true;
    }
    return false;
}

struct error *page_source(struct page *page, FILE *stream) {
    if (!may_have_code(page->options->selection->profile))
        return NULL;
    struct selection every = select_every_event(page->options->selection);
    AUTO_VEC flat_vec rows = {0};
    struct error *err = flat_make(&every, &groupings[BY_FUNCTION], &rows);
    /* The page names --focus as the way to get a function that was left out. */
    vec_for_each (row, &rows)
        if (every.focused && every.focused[row->key])
            row->self.weight += every.total.weight;
    vec_sort(&rows, most_wanted_first);
    if (!err && rows.len)
        err = write_functions(page, &every, &rows, stream);
    vec_free(&every.stacks);
    return err;
}
