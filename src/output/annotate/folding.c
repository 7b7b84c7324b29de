/* Which source lines are shown, and which fold away. */
#include "output/annotate/listing.h"

enum {
    WHOLE_FUNCTION_LINES = 30, /* one this short is not folded */
    CONTEXT = 2,
    LEAST_FOLD = 3,
};

/* For each line, the one before it in the same call, or NO_LINE. */
static uint32_t *link_lines(const struct annotation *annotation) {
    const struct annotated_line *lines = annotation->lines.items;
    uint32_t *before = memory_new(annotation->lines.len, sizeof *before);
    AUTO_VEC u32_vec last_at_depth = {0};
    for (uint32_t i = 0; i < annotation->lines.len; i++) {
        uint32_t depth = lines[i].depth;
        bool goes_on = depth < last_at_depth.len &&
                       in_same_call(&lines[last_at_depth.items[depth]], &lines[i]);
        before[i] = goes_on ? last_at_depth.items[depth] : NO_LINE;
        vec_resize(&last_at_depth, depth + 1);
        last_at_depth.items[depth] = i;
    }
    return before;
}

static bool is_near(const struct annotated_line *before, const struct annotated_line *after) {
    return before->file == after->file && after->number - before->number <= CONTEXT;
}

/* A line of an inlined function that only passes its time on to another gets no lines around it. */
static bool earns_context(const struct annotation *annotation, uint32_t i, uint64_t threshold) {
    const struct annotated_line *line = &annotation->lines.items[i];
    bool inlines = i + 1 < annotation->lines.len && line[1].caller == i;
    return line->total.weight >= threshold &&
           (!line->depth || !inlines || line->self.weight >= threshold);
}

static void show_context(const struct annotation *annotation, const uint32_t *before,
                         uint64_t threshold, bool *shown) {
    const struct annotated_line *lines = annotation->lines.items;
    for (uint32_t i = 0; i < annotation->lines.len; i++) {
        for (uint32_t near = before[i]; near != NO_LINE && is_near(&lines[near], &lines[i]);
             near = before[near]) {
            shown[near] |= lines[near].text && earns_context(annotation, i, threshold);
            shown[i] |= lines[i].text && earns_context(annotation, near, threshold);
        }
    }
}

/* A fold takes a row itself, so it must hide more than a few. */
static void open_short_folds(const struct annotation *annotation, const uint32_t *before,
                             bool *shown) {
    for (uint32_t i = 0; i < annotation->lines.len; i++) {
        uint32_t start = before[i], hidden = 0;
        for (; shown[i] && start != NO_LINE && !shown[start] && hidden < LEAST_FOLD; hidden++)
            start = before[start];
        for (uint32_t at = before[i]; start != NO_LINE && hidden < LEAST_FOLD && at != start;
             at = before[at])
            shown[at] =
                annotation->lines.items[at].text || annotation->lines.items[at].total.samples;
    }
}

bool *listing_choose_lines(const struct listing *listing) {
    const struct annotation *annotation = listing->annotation;
    AUTO_FREE uint32_t *before = link_lines(annotation);
    bool *shown = memory_new(annotation->lines.len, sizeof *shown);
    AUTO_VEC u64_vec weights = {0};
    size_t own_lines = 0;
    vec_for_each (line, &annotation->lines) {
        if (!line->depth)
            vec_push(&weights, line->total.weight);
        own_lines += !line->depth;
    }
    uint64_t threshold = listing_threshold(listing, &weights);
    for (uint32_t i = 0; i < annotation->lines.len; i++) {
        const struct annotated_line *line = &annotation->lines.items[i];
        bool is_short = !line->depth && own_lines <= WHOLE_FUNCTION_LINES;
        bool is_whole = listing->unfolded || (is_short && (line->text || line->total.samples));
        shown[i] = line->total.weight >= threshold || (!i && line->text) ||
                   (is_whole && (line->number || line->total.samples));
    }
    show_context(annotation, before, threshold, shown);
    open_short_folds(annotation, before, shown);
    return shown;
}
