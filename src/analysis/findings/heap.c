#include "analysis/findings/heap.h"

#include "analysis/memory/leaks.h"
#include "profile/own_code.h"
#include "symbols/names/bare_name.h"

#include <math.h>

/* The least that is worth a finding. */
#define SITE_SHARE 0.25 /* of the allocated bytes */
#define ALLOCATOR_SHARE 0.15

enum {
    LEAST_SITE_BYTES = 1 << 20,
    LEAST_LEAKED_BYTES = 256 << 10,
    LEAST_GROWING_BYTES = 32 << 10,
    /* A few arrays that are left to the exit do no harm. */
    LEAST_LEAKED_BLOCKS = 50,
    LEAST_SEEN_BLOCKS = 4,
    LEAST_ALLOCATOR_SAMPLES = 20,
    MOST_LEAKS = 2,
};

static void set_place(struct finding *finding, const struct profile *profile,
                      const struct place *place) {
    finding->function = profile_string(profile, profile->functions.items[place->function].name);
    finding->file = profile_string(profile, place->file);
    finding->line = place->line;
}

static void set_site(struct finding *finding, const struct heap_use *heap, uint32_t number) {
    const struct allocation_site *site = &heap->sites.sites.items[number];
    const struct profile *profile = heap->sites.profile;
    finding->share = NAN;
    finding->is_estimate = heap->is_estimated;
    if (site->depth)
        set_place(finding, profile, &profile->places.items[site->places[0]]);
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

void findings_of_heap(const struct selection *selection, bool repeats_table,
                      struct findings *findings) {
    if (!profile_has_heap(selection->profile) || selection->cpu_passes)
        return;
    AUTO(heap_use_free) struct heap_use heap = heap_use_make(selection);
    if (repeats_table)
        find_top_site(&heap, findings);
    /* Within a part of the run, whatever is being built up grows. */
    if (selection->times.len)
        return;
    AUTO(leaks_free) struct leaks leaks = leaks_find(&heap, false);
    size_t count = 0;
    vec_for_each (leak, &leaks.rows)
        if (stands_out(&heap, leak) && count++ < MOST_LEAKS)
            add_leak(&heap, leak, findings);
}

static bool is_allocator(const struct profile *profile, const struct profile_function *function) {
    static const char names[] =
        "malloc calloc realloc free cfree free_sized memalign posix_memalign aligned_alloc "
        "__libc_malloc __libc_calloc __libc_realloc __libc_free __GI___libc_malloc "
        "__GI___libc_realloc __GI___libc_free _int_malloc _int_free __rust_alloc __rust_dealloc "
        "__rust_realloc __rust_alloc_zeroed runtime.mallocgc mi_malloc mi_free je_malloc je_free "
        "_rjem_* tc_malloc tc_free";
    const char *name = profile_string(profile, function->plain_name);
    return !function->kernel &&
           (text_is_listed(name, names) ||
            text_is_listed(profile_string(profile, function->module_name),
                           "libjemalloc* libtcmalloc* libmimalloc*") ||
            (text_starts_with(name, "operator new") && !strstr(name, "void*")) ||
            text_starts_with(name, "operator delete"));
}

/* By stack: the part of it that called the allocator, or 0 if it is in none. A root stands for a
 * caller that is not known. The caller frees them. */
static uint32_t *find_allocator_callers(const struct profile *profile) {
    AUTO_FREE bool *allocates = memory_new(profile->functions.len + 1, sizeof *allocates);
    for (size_t i = 0; i < profile->functions.len; i++)
        allocates[i] = is_allocator(profile, &profile->functions.items[i]);
    uint32_t *callers = memory_new(profile->stacks.len, sizeof *callers);
    for (uint32_t i = STACK_END_COUNT; i < profile->stacks.len; i++) {
        const struct profile_frame *frame = profile_leaf(profile, i);
        uint32_t parent = profile->stacks.items[i].parent;
        callers[i] = callers[parent];
        if (!callers[i] &&
            allocates[profile_place(profile, frame, frame->place_count - 1)->function])
            callers[i] = parent ?: 1;
    }
    return callers;
}

/* The line of own code that most of the weight in `by_place` is for. Allocating and freeing are on
 * different lines, so it is sought within the function that has the most. */
static const struct place *heaviest_place(const struct profile *profile, const struct map *by_place,
                                          uint64_t *weight) {
    AUTO(map_free) struct map by_function = {0};
    for (struct map_entry *entry = NULL; (entry = map_next(by_place, entry));)
        map_insert(&by_function, profile->places.items[entry->key].function, NULL)->value +=
            entry->value;
    const struct map_entry *best = NULL;
    for (struct map_entry *entry = NULL; (entry = map_next(by_place, entry));) {
        uint64_t sum = map_find(&by_function, profile->places.items[entry->key].function)->value;
        if (!best || sum > *weight || (sum == *weight && entry->value > best->value)) {
            best = entry;
            *weight = sum;
        }
    }
    return best ? &profile->places.items[best->key] : NULL;
}

static void add_churn(const struct selection *selection, const uint32_t *callers,
                      struct amount in_allocator, struct findings *findings) {
    const struct profile *profile = selection->profile;
    AUTO_FREE uint8_t *ranks = code_ranks(profile);
    AUTO(map_free) struct map by_place = {0};
    vec_for_each (entry, &selection->stacks)
        if (!stack_is_root(callers[entry->stack]))
            map_insert(&by_place,
                       (uint64_t)(own_place_of(profile, ranks, callers[entry->stack]).place -
                                  profile->places.items),
                       NULL)
                ->value += entry->amount.weight;
    uint64_t weight = 0;
    const struct place *place = heaviest_place(profile, &by_place, &weight);
    if (!place)
        return;
    double share = amount_share(in_allocator, selection->total);
    struct finding finding = {
        .code = "allocation-churn",
        .view = profile_has_heap(profile) ? "heap" : "callers",
        .figure = caveat_percent(share),
        .share = share,
        .advice = profile_has_heap(profile)
                      ? "Reuse blocks, reserve room ahead, or keep small values on the stack. "
                        "--view heap --sort temporary shows those that are freed at once."
                      : "Reuse blocks, reserve room ahead, or keep small values on the stack. "
                        "Record with -A heap to count them.",
    };
    set_place(&finding, profile, place);
    AUTO(buffer_free) struct buffer name = {0};
    place_add_name(profile, (uint32_t)(place - profile->places.items), &name);
    findings_add(
        findings, finding, "of the time goes to allocating and freeing memory, %s of that for %s",
        caveat_percent((double)weight / (double)in_allocator.weight).text, buffer_string(&name));
}

void findings_of_allocator_time(const struct selection *selection, struct findings *findings) {
    const struct profile *profile = selection->profile;
    if (!(profile->events.items[selection->event].info.flags & EVENT_CPU_TIME))
        return;
    struct selection whole = selection_with_libraries(selection);
    AUTO_FREE uint32_t *callers = find_allocator_callers(profile);
    struct amount in_allocator = {0};
    vec_for_each (entry, &whole.stacks)
        if (callers[entry->stack])
            amount_add(&in_allocator, entry->amount);
    if (in_allocator.samples >= LEAST_ALLOCATOR_SAMPLES &&
        amount_share(in_allocator, whole.total) >= ALLOCATOR_SHARE)
        add_churn(&whole, callers, in_allocator, findings);
    vec_free(&whole.stacks);
}
