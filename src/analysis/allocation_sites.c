#include "analysis/allocation_sites.h"

#include "base/file.h"
#include "symbols/names/bare_name.h"

#include <fnmatch.h>

/* Functions that only pass a request on. The patterns are for names as people say them. */
static const char *const wrappers[] = {
    "malloc",          "calloc",          "realloc",
    "reallocarray",    "aligned_alloc",   "posix_memalign",
    "memalign",        "valloc",          "mmap",
    "mmap64",          "mremap",          "strdup",
    "strndup",         "xmalloc",         "xcalloc",
    "xrealloc",        "xstrdup",         "operator new*",
    "std::*",          "__gnu_cxx::*",    "alloc::*",
    "<alloc::*",       "__rust_*alloc*",  "__rdl_*",
    "g_malloc*",       "g_realloc*",      "PyMem_*alloc",
    "_PyMem_*alloc",   "PyObject_*alloc", "_PyObject_*alloc",
    "_PyObject_*New*", "gc_alloc",
};

static const struct profile_function *function_at(const struct profile *profile, uint32_t place) {
    return &profile->functions.items[profile->places.items[place].function];
}

static bool is_wrapper(struct allocation_sites *sites, uint32_t place) {
    const struct profile_function *function = function_at(sites->profile, place);
    bool is_new;
    struct map_entry *known = map_insert(&sites->wrappers, function->name, &is_new);
    AUTO_FREE char *name =
        is_new ? bare_name(profile_string(sites->profile, function->name)) : NULL;
    for (size_t i = 0; name && i < ARRAY_LEN(wrappers); i++)
        known->value |= fnmatch(wrappers[i], name, 0) == 0;
    return known->value;
}

/* False once no more callers count: at the limit, at main, or where recursion begins. */
static bool extend(const struct profile *profile, struct allocation_site *site, uint32_t place) {
    for (uint32_t i = 0; i < site->depth; i++)
        if (function_at(profile, site->places[i]) == function_at(profile, place))
            return false;
    site->places[site->depth++] = place;
    return site->depth < SITE_DEPTH &&
           strcmp(profile_string(profile, function_at(profile, place)->name), "main") != 0;
}

static struct allocation_site site_from(struct allocation_sites *sites, uint32_t stack,
                                        bool through_wrappers) {
    const struct profile *profile = sites->profile;
    struct allocation_site site = {0};
    for (; !stack_is_root(stack); stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        for (uint32_t level = 0; level < frame->place_count; level++) {
            uint32_t place = profile->chains.items[frame->first_place + level];
            if (!(through_wrappers && is_wrapper(sites, place)) && !extend(profile, &site, place))
                return site;
        }
    }
    return site;
}

uint32_t allocation_site_of(struct allocation_sites *sites, uint32_t stack) {
    bool is_new;
    struct map_entry *of_stack = map_insert(&sites->by_stack, stack, &is_new);
    if (!is_new)
        return (uint32_t)of_stack->value;
    struct allocation_site site = site_from(sites, stack, true);
    site = site.depth ? site : site_from(sites, stack, false);
    uint64_t key = hash_bytes(site.places, site.depth * sizeof *site.places, 0) >> 1;
    struct map_entry *entry = map_insert(&sites->by_places, key, &is_new);
    if (is_new) {
        entry->value = sites->sites.len;
        vec_push(&sites->sites, site);
    }
    return (uint32_t)(of_stack->value = entry->value);
}

void place_add_name(const struct profile *profile, uint32_t place, struct buffer *out) {
    const struct place *at = &profile->places.items[place];
    AUTO_FREE char *name = bare_name(profile_string(profile, function_at(profile, place)->name));
    buffer_add_text(out, name);
    if (at->file)
        buffer_printf(out, " (%s:%u)", path_base(profile_string(profile, at->file)), at->line);
}

/* How many sites have these first places in their names. `name` grows by the last of them. */
static uint64_t *count_name(struct allocation_sites *sites, struct map *counts, uint32_t place,
                            struct buffer *name) {
    buffer_add_text(name, name->len ? " from " : "");
    place_add_name(sites->profile, place, name);
    return &map_insert(counts, hash_bytes(name->items, name->len, 0) >> 1, NULL)->value;
}

void allocation_sites_name(struct allocation_sites *sites) {
    AUTO(map_free) struct map counts = {0}, given = {0};
    AUTO(buffer_free) struct buffer name = {0};
    vec_for_each (site, &sites->sites) {
        name.len = 0;
        for (uint32_t i = 0; i < site->depth; i++)
            ++*count_name(sites, &counts, site->places[i], &name);
    }
    vec_for_each (site, &sites->sites) {
        name.len = 0;
        for (uint32_t i = 0; i < site->depth; i++)
            if (*count_name(sites, &counts, site->places[i], &name) == 1 && i)
                break;
        buffer_add_text(&name, site->depth ? "" : "[unknown allocation]");
        /* Overloads and files of one name can still read the same. */
        uint64_t twins =
            map_insert(&given, hash_bytes(name.items, name.len, 0) >> 1, NULL)->value++;
        if (twins)
            buffer_printf(&name, " #%llu", (unsigned long long)twins + 1);
        site->name = arena_copy(&sites->arena, name.items, name.len);
    }
}

void allocation_sites_free(struct allocation_sites *sites) {
    vec_free(&sites->sites);
    map_free(&sites->by_stack);
    map_free(&sites->by_places);
    map_free(&sites->wrappers);
    arena_free(&sites->arena);
}
