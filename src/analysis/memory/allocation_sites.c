#include "analysis/memory/allocation_sites.h"

#include "base/file.h"
#include "symbols/names/bare_name.h"

#include <fnmatch.h>

enum {
    LEAST_NAMED = 2 /* places in a name, where the site has so many */
};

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
    vec_resize(&sites->by_stack, sites->profile->stacks.len);
    if (sites->by_stack.items[stack])
        return sites->by_stack.items[stack] - 1;
    bool is_new;
    struct allocation_site site = site_from(sites, stack, true);
    site = site.depth ? site : site_from(sites, stack, false);
    uint32_t *number = dict_insert(&sites->by_places, &is_new,
                                   key_bytes(site.places, site.depth * sizeof *site.places));
    if (is_new) {
        *number = (uint32_t)sites->sites.len;
        vec_push(&sites->sites, site);
    }
    sites->by_stack.items[stack] = *number + 1;
    return *number;
}

void place_add_name(const struct profile *profile, uint32_t place, struct buffer *out) {
    const struct place *at = &profile->places.items[place];
    AUTO_FREE char *name = bare_name(profile_string(profile, function_at(profile, place)->name));
    buffer_add_text(out, name);
    if (at->file)
        buffer_printf(out, " (%s:%u)", path_base(profile_string(profile, at->file)), at->line);
}

/* A program may have a million sites but has few places, so names are compared by number. */
struct place_names {
    struct interner texts;
    uint32_t *numbers; /* by place: 1 + its text, or 0 */
    u32_vec places;    /* by text: how many places have it */
};

static void name_place(const struct profile *profile, uint32_t place, struct place_names *names) {
    if (names->numbers[place])
        return;
    AUTO(buffer_free) struct buffer text = {0};
    place_add_name(profile, place, &text);
    uint32_t number = intern(&names->texts, buffer_string(&text));
    vec_resize(&names->places, names->texts.strings.len);
    names->places.items[number]++;
    names->numbers[place] = number + 1;
}

static uint64_t *count_of_name(struct map *counts, const struct place_names *names,
                               const struct allocation_site *site, uint32_t depth) {
    uint64_t key = 0;
    for (uint32_t i = 0; i < depth; i++)
        key = hash_u64(key + names->numbers[site->places[i]]);
    return &map_insert(counts, key >> 1, NULL)->value;
}

void allocation_sites_tell_apart(struct allocation_sites *sites) {
    AUTO_FREE uint32_t *numbers = memory_new(sites->profile->places.len, sizeof *numbers);
    struct place_names names = {.numbers = numbers};
    AUTO(map_free) struct map counts = {0}, given = {0};
    vec_for_each (site, &sites->sites) {
        for (uint32_t i = 0; i < site->depth; i++)
            name_place(sites->profile, site->places[i], &names);
        for (uint32_t depth = LEAST_NAMED; depth <= site->depth && depth < SITE_DEPTH; depth++)
            ++*count_of_name(&counts, &names, site, depth);
    }
    vec_for_each (site, &sites->sites) {
        uint32_t depth = site->depth < LEAST_NAMED ? site->depth : LEAST_NAMED;
        while (depth != site->depth && *count_of_name(&counts, &names, site, depth) > 1)
            depth++;
        site->named_depth = depth;
        /* Overloads and files of one name can still read the same. */
        bool may_have_twins = false;
        for (uint32_t i = 0; i < depth; i++)
            may_have_twins |= names.places.items[numbers[site->places[i]] - 1] > 1;
        if (may_have_twins)
            site->twins = (uint32_t)(*count_of_name(&given, &names, site, depth))++;
    }
    interner_free(&names.texts);
    vec_free(&names.places);
}

char *allocation_site_name(const struct allocation_sites *sites, uint32_t number) {
    const struct allocation_site *site = &sites->sites.items[number];
    struct buffer name = {0};
    buffer_add_text(&name, site->depth ? "" : "[unknown allocation]");
    for (uint32_t i = 0; i < site->named_depth; i++) {
        buffer_add_text(&name, i ? " from " : "");
        place_add_name(sites->profile, site->places[i], &name);
    }
    if (site->twins)
        buffer_printf(&name, " #%u", site->twins + 1);
    return buffer_take_string(&name);
}

void allocation_sites_free(struct allocation_sites *sites) {
    vec_free(&sites->sites);
    vec_free(&sites->by_stack);
    dict_free(&sites->by_places);
    map_free(&sites->wrappers);
}
