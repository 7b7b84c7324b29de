#include "runtimes/v8/cache.h"

#include "base/clock.h"

#include <sys/param.h>

/* A collection of the old generation takes several milliseconds, even in an empty program. */
#define LONGEST_UNSEEN (3 * MILLISECOND)
#define MARKING_STEP (20 * MILLISECOND)
#define TRUSTED_FOR (250 * MILLISECOND)
#define LATE (50 * MILLISECOND)
#define OTHER_CLOCK (60 * SECOND)
#define RETRY_AFTER (20 * MILLISECOND)

enum {
    MEMORY_LIMIT = 64 << 20,
    EASING = 64,
    FAILURE_LIMIT = 4096,
};

void v8_cache_clear(struct v8_cache *cache) {
    for (struct map_entry *entry = NULL; (entry = map_next(&cache->bytecodes, entry));)
        v8_code_free(entry->pointer);
    vec_for_each (listed, &cache->codes)
        v8_code_free(listed->code);
    map_free(&cache->bytecodes);
    map_free(&cache->failures);
    vec_free(&cache->codes);
    v8_sources_free(&cache->sources);
    cache->bytes = 0;
}

static bool is_full(const struct v8_cache *cache) {
    return cache->bytes + cache->sources.bytes > MEMORY_LIMIT;
}

/* Where collections come one after another, a function, its closure and its code can all have been
 * replaced by others at the same addresses, in the time from `since` to `until`. */
static bool may_be_replaced(const struct v8_cache *cache, uint64_t since, uint64_t until) {
    uint64_t interval = cache->shortest_interval;
    return interval && cache->seen_since_compaction < EASING * interval &&
           until > since + interval / 2;
}

void v8_cache_begin(struct v8_cache *cache, uint64_t sample_time) {
    uint64_t now = clock_now();
    v8_heap_refresh(&cache->heap);
    if (is_full(cache))
        v8_cache_clear(cache);
    if (cache->failures.len > FAILURE_LIMIT)
        map_free(&cache->failures);
    /* In a time namespace, or on an old kernel, the samples' clock is not ours. */
    cache->time = now - sample_time < OTHER_CLOCK ? sample_time : now;
    bool is_dense = cache->time <= cache->previous_time + LONGEST_UNSEEN &&
                    cache->heap.build->shows_collections;
    uint64_t *last = is_dense ? &cache->last_dense : &cache->last_doubt;
    *last = cache->time > *last ? cache->time : *last;
}

void v8_cache_end(struct v8_cache *cache, uint32_t tid, unsigned landmarks) {
    uint64_t time = cache->time;
    if (time < cache->previous_time)
        return;
    cache->seen_since_compaction += MIN(time - cache->previous_time, LONGEST_UNSEEN);
    cache->previous_time = time;
    /* The pause between marking and sweeping may be missed, so each of their samples raises doubt.
     * They take long, so only some count as a collection: all just after a pause, when the next
     * cycle may have begun already. */
    bool is_due = time > cache->last_collection + MARKING_STEP ||
                  cache->seen_since_compaction < MARKING_STEP ||
                  may_be_replaced(cache, time, time + TRUSTED_FOR);
    if (landmarks & (1U << V8_COMPACTING | 1U << V8_COLLECTING_OLD)) {
        cache->last_doubt = time + 1;
        if (is_due || landmarks & 1U << V8_COMPACTING)
            cache->last_collection = time;
    }
    if (landmarks & 1U << V8_COMPACTING) {
        uint64_t interval = time - cache->last_compaction;
        uint64_t eased = cache->shortest_interval + interval / EASING;
        if (!cache->compacting_thread && cache->last_compaction)
            cache->shortest_interval =
                cache->shortest_interval && eased < interval ? eased : interval;
        cache->last_compaction = time;
        cache->seen_since_compaction = 0;
        cache->compacting_thread = tid;
    } else if (tid == cache->compacting_thread) {
        cache->compacting_thread = 0;
    }
}

static bool is_closure_of(const struct v8_cache *cache, uint64_t closure,
                          const struct v8_code *code) {
    return code->shared &&
           v8_field(&cache->heap, closure, cache->heap.layout->closure_shared) == code->shared;
}

/* Dead objects keep their content for a while, so a trail can outlast its function. */
static bool is_contradicted(const struct v8_cache *cache, const struct v8_code *code,
                            const struct v8_clues *clues) {
    const struct v8_heap *heap = &cache->heap;
    if (!code->bytecode)
        return false;
    uint64_t shared = v8_field(heap, clues->closure, heap->layout->closure_shared);
    return shared != code->shared && v8_function_bytecode(heap, shared) == code->bytecode;
}

/* Without reading the process, which may have ended by now. */
static bool seems_unchanged(const struct v8_cache *cache, const struct v8_code *code,
                            const struct v8_clues *clues) {
    if (code->checked >= cache->last_doubt)
        return true;
    return code->checked > cache->last_collection && clues->closure &&
           clues->closure == code->closure && !may_be_replaced(cache, code->checked, cache->time);
}

/* What counts is the time of a sample that ran the code, since it may have been dead when read. */
static bool is_still_there(const struct v8_cache *cache, struct v8_code *code,
                           const struct v8_clues *clues) {
    /* Where samples are dense, a gap mostly means that the process did not run. */
    bool sees_all = cache->time < cache->last_dense + TRUSTED_FOR;
    if (cache->time < code->checked + TRUSTED_FOR &&
        (sees_all ? seems_unchanged(cache, code, clues) : code->checked >= cache->last_doubt))
        return true;
    if (!v8_trail_holds(&cache->heap, &code->trail) || is_contradicted(cache, code, clues))
        return false;
    code->checked = cache->time;
    return true;
}

static bool was_there_already(const struct v8_cache *cache, const struct v8_code *code,
                              bool has_predecessor, const struct v8_clues *clues) {
    const struct v8_heap *heap = &cache->heap;
    uint64_t now = clock_now();
    if (may_be_replaced(cache, cache->time, now) || now - cache->time > TRUSTED_FOR)
        return false;
    if (code->kind == V8_OTHER)
        return !clues->closure;
    /* Other kinds were found through the frame's own words. */
    if (code->kind != V8_OPTIMISED || is_closure_of(cache, clues->closure ?: clues->callee, code))
        return true;
    return !has_predecessor && now - cache->time < LATE &&
           v8_type(heap, clues->closure) != heap->layout->closure_type;
}

/* Takes `read`, which may be NULL. Returns the one of the two that the sample ran, if any. */
static struct v8_code *choose(struct v8_cache *cache, struct v8_code *known, struct v8_code *read,
                              const struct v8_clues *clues) {
    if (read && was_there_already(cache, read, known, clues)) {
        read->checked = cache->time;
        cache->bytes += v8_code_memory(read);
        return read;
    }
    if (read)
        v8_code_free(read);
    return known && seems_unchanged(cache, known, clues) ? known : NULL;
}

static struct v8_code *seen_with(struct v8_code *code, const struct v8_clues *clues) {
    if (code && clues->closure)
        code->closure = clues->closure;
    return code;
}

static void forget(struct v8_cache *cache, struct v8_code *code) {
    size_t size = v8_code_memory(code);
    cache->bytes -= size < cache->bytes ? size : cache->bytes;
    v8_code_free(code);
}

struct v8_code *v8_cache_bytecode(struct v8_cache *cache, uint64_t bytecode,
                                  const struct v8_clues *clues) {
    struct v8_code *known = map_pointer(&cache->bytecodes, bytecode);
    if (known && is_still_there(cache, known, clues))
        return seen_with(known, clues);
    if (!v8_is_object(bytecode) || is_full(cache))
        return NULL;
    struct v8_code *code = choose(
        cache, known, v8_code_of_bytecode(&cache->heap, &cache->sources, bytecode, clues), clues);
    if (code && code != known) {
        map_insert(&cache->bytecodes, bytecode, NULL)->pointer = code;
        if (known)
            forget(cache, known);
    }
    return seen_with(code, clues);
}

static void list_code(struct v8_cache *cache, struct v8_code *code) {
    size_t end = vec_upper_bound(&cache->codes, start, code->end - 1), first = end;
    for (; first && cache->codes.items[first - 1].code->end > code->start; first--)
        forget(cache, cache->codes.items[first - 1].code);
    vec_reserve(&cache->codes, 1);
    struct v8_listed_code *items = cache->codes.items;
    memmove(items + first + 1, items + end, (cache->codes.len - end) * sizeof *items);
    items[first] = (struct v8_listed_code){.start = code->start, .code = code};
    cache->codes.len = cache->codes.len + 1 - (end - first);
}

struct v8_code *v8_cache_code(struct v8_cache *cache, uint64_t address, uint64_t lowest,
                              const struct v8_clues *clues) {
    size_t after = vec_upper_bound(&cache->codes, start, address);
    struct v8_code *known = after ? cache->codes.items[after - 1].code : NULL;
    known = known && address < known->end ? known : NULL;
    if (known && is_still_there(cache, known, clues))
        return seen_with(known, clues);

    /* A search in code that is not V8's goes a long way, so it is not repeated for each sample. */
    uint64_t now = clock_now();
    const struct map_entry *failure = map_find(&cache->failures, address);
    bool searches = !is_full(cache) && !(failure && now < failure->value + RETRY_AFTER);
    struct v8_code *read =
        searches ? v8_code_around(&cache->heap, &cache->sources, address, lowest, clues) : NULL;
    if (searches && !read && address != MAP_NO_KEY)
        map_insert(&cache->failures, address, NULL)->value = now;
    struct v8_code *code = choose(cache, known, read, clues);
    if (code && code != known)
        list_code(cache, code);
    return seen_with(code, clues);
}
