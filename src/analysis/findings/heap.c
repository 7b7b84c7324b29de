#include "analysis/findings/heap.h"

#include "analysis/memory/leaks.h"

#include <math.h>

/* The least that is worth a finding. */
#define SITE_SHARE 0.25 /* of the allocated bytes */

enum {
    LEAST_SITE_BYTES = 1 << 20,
    LEAST_LEAKED_BYTES = 256 << 10,
    LEAST_GROWING_BYTES = 32 << 10,
    /* A few arrays that are left to the exit do no harm. */
    LEAST_LEAKED_BLOCKS = 50,
    LEAST_SEEN_BLOCKS = 4,
    MOST_LEAKS = 2,
};

static void set_site(struct finding *finding, const struct heap_use *heap, uint32_t number) {
    const struct allocation_site *site = &heap->sites.sites.items[number];
    const struct profile *profile = heap->sites.profile;
    finding->share = NAN;
    finding->is_estimate = heap->is_estimated;
    if (site->depth)
        finding_set_place(finding, profile, site->places[0]);
}

static void find_top_site(const struct heap_use *heap, struct findings *findings) {
    const struct heap_row *top = heap->rows.items;
    if (!heap->rows.len || top->bytes < LEAST_SITE_BYTES ||
        (double)top->bytes < SITE_SHARE * (double)heap->bytes)
        return;
    AUTO_FREE char *name = allocation_site_name(&heap->sites, top->site);
    struct finding finding = {
        .code = "allocation-site",
        .view = "heap",
        .subject = name,
        .figure = caveat_percent((double)top->bytes / (double)heap->bytes),
    };
    set_site(&finding, heap, top->site);
    findings_add(findings, finding, "of the allocated bytes (%s in %s block%s) come from %s",
                 text_byte_size(top->bytes).text, text_count(top->blocks).text,
                 top->blocks == 1 ? "" : "s", name);
}

static bool stands_out(const struct heap_use *heap, const struct leak *leak) {
    if (leak->is_doubtful ||
        (heap->is_estimated && !leak->is_growing && leak->rest.seen < LEAST_SEEN_BLOCKS))
        return false;
    return leak->is_growing
               ? leak->rest.bytes >= LEAST_GROWING_BYTES
               : leak->rest.bytes >= LEAST_LEAKED_BYTES && leak->rest.blocks >= LEAST_LEAKED_BLOCKS;
}

static void add_leak(const struct heap_use *heap, const struct leak *leak,
                     struct findings *findings) {
    AUTO_FREE char *name = allocation_site_name(&heap->sites, leak->row->site);
    struct finding finding = {
        .code = "leak",
        .view = "leaks",
        .subject = name,
        .figure = text_byte_size(leak->rest.bytes),
        .advice = "Free them on every path, early returns too; or bound whatever keeps them.",
    };
    set_site(&finding, heap, leak->row->site);
    if (leak->is_growing && (!leak->has_blocks || !leak->row->unfreed[HEAP_END_EXITED].bytes))
        findings_add(findings, finding, "is held by %s, and grows by %s a second", name,
                     text_byte_size((uint64_t)fmin(leak->bytes_per_second, 1e18)).text);
    else
        findings_add(findings, finding, "in %s block%s from %s was never freed",
                     text_count(leak->rest.blocks).text, leak->rest.blocks == 1 ? "" : "s", name);
}

void headline_of_heap(const struct selection *selection, struct findings *headlines) {
    if (!profile_has_heap(selection->profile) || selection->cpu_passes)
        return;
    AUTO(heap_use_free) struct heap_use heap = heap_use_make(selection);
    find_top_site(&heap, headlines);
}

void findings_of_leaks(const struct selection *selection, struct findings *findings) {
    /* Within a part of the run, whatever is being built up grows. */
    if (!profile_has_heap(selection->profile) || selection->cpu_passes || selection->times.len)
        return;
    AUTO(heap_use_free) struct heap_use heap = heap_use_make(selection);
    AUTO(leaks_free) struct leaks leaks = leaks_find(&heap, false);
    size_t count = 0;
    vec_for_each (leak, &leaks.rows)
        if (stands_out(&heap, leak) && count++ < MOST_LEAKS)
            add_leak(&heap, leak, findings);
}
