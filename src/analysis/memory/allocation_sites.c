#include "analysis/memory/allocation_sites.h"

#include "base/file.h"
#include "base/text.h"
#include "profile/own_code.h"
#include "symbols/names/bare_name.h"

#include <fnmatch.h>

enum {
    LEAST_NAMED = 2 /* places in a name, where the site has so many and no callee */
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
    "_PyObject_*New*", "gc_alloc",        "Perl_safesys*alloc",
    "z[mc]alloc*",     "zrealloc*",       "ztry*alloc*",
    "ngx_alloc",       "ngx_calloc",      "ngx_memalign",
};

/* What the C library and the runtimes allocate on first use, and keep for good. */
static const char housekeeping[] =
    "_IO_file_doallocate _IO_wfile_doallocate setlocale __GI_setlocale _nl_* tzset* __tz* "
    "localtime* "
    "__localtime* gmtime* mktime strftime* *textdomain *gettext getpw* getgr* __nss_* nss_* "
    "__res_* "
    "__gconv_* atexit __cxa_atexit __cxa_thread_atexit* __new_exitfn __register_atfork "
    "pthread_setspecific ___pthread_setspecific *setenv putenv __add_to_environ strerror* *dlerror "
    "std::ios_base::sync_with_stdio std::ios_base::Init::Init gomp_* __kmp* _gfortrani_init_units "
    "std::rt::init *::stack_overflow::*";

enum trait {
    TRAIT_KNOWN = 1 << 0,
    TRAIT_WRAPPER = 1 << 1,
    TRAIT_HOUSEKEEPING = 1 << 2,
    TRAIT_LOADER = 1 << 3,
};

static const struct profile_function *function_at(const struct profile *profile, uint32_t place) {
    return &profile->functions.items[profile->places.items[place].function];
}

static unsigned traits_of(struct allocation_sites *sites, uint32_t number) {
    if (sites->traits[number])
        return sites->traits[number];
    const struct profile_function *function = &sites->profile->functions.items[number];
    AUTO_FREE char *name = bare_name(profile_string(sites->profile, function->name));
    unsigned traits = TRAIT_KNOWN;
    for (size_t i = 0; i < ARRAY_LEN(wrappers); i++)
        traits |= fnmatch(wrappers[i], name, 0) == 0 ? TRAIT_WRAPPER : 0;
    if (sites->ranks[number] == RANK_SYSTEM && text_is_listed(name, housekeeping))
        traits |= TRAIT_HOUSEKEEPING;
    if (text_starts_with(profile_string(sites->profile, function->module_name), "ld-"))
        traits |= TRAIT_LOADER;
    return sites->traits[number] = (uint8_t)traits;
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

/* Of the places that have at least that rank. It has no depth if there is none. */
static struct allocation_site site_from(struct allocation_sites *sites, uint32_t stack,
                                        enum code_rank rank, bool through_wrappers) {
    const struct profile *profile = sites->profile;
    struct allocation_site site = {0};
    bool is_within_system = true;
    for (; !stack_is_root(stack); stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame = profile_leaf(profile, stack);
        for (uint32_t level = 0; level < frame->place_count; level++) {
            uint32_t place = profile->chains.items[frame->first_place + level];
            uint32_t function = profile->places.items[place].function;
            unsigned traits = traits_of(sites, function);
            is_within_system &= sites->ranks[function] == RANK_SYSTEM;
            site.is_housekeeping |=
                is_within_system && traits & (TRAIT_HOUSEKEEPING | TRAIT_LOADER);
            if (sites->ranks[function] < rank || (through_wrappers && traits & TRAIT_WRAPPER))
                site.callee = site.depth ? site.callee : 1 + function;
            else if (!extend(profile, &site, place))
                return site;
        }
    }
    return site;
}

/* No code of the program's asked for it, as for a virtual machine's own heap. */
static bool is_runtimes_own(const struct profile *profile, const struct allocation_site *site,
                            enum code_rank rank, uint32_t stack) {
    const char *module =
        profile_string(profile, function_at(profile, site->places[0])->module_name);
    if (rank != RANK_SYSTEM && (rank == RANK_OWN || !text_is_listed(module, "libjvm.so libjli.so")))
        return false;
    while (!stack_is_root(stack))
        stack = profile->stacks.items[stack].parent;
    return stack == STACK_WHOLE;
}

static struct allocation_site find_site(struct allocation_sites *sites, uint32_t stack) {
    if (!sites->ranks) {
        sites->ranks = code_ranks(sites->profile);
        sites->traits = memory_new(sites->profile->functions.len + 1, 1);
    }
    for (int rank = RANK_OWN; rank >= RANK_SYSTEM; rank--) {
        struct allocation_site site = site_from(sites, stack, (enum code_rank)rank, true);
        if (!site.depth)
            continue;
        site.is_housekeeping |= is_runtimes_own(sites->profile, &site, (enum code_rank)rank, stack);
        return site;
    }
    return site_from(sites, stack, RANK_SYSTEM, false);
}

uint32_t allocation_site_of(struct allocation_sites *sites, uint32_t stack) {
    vec_resize(&sites->by_stack, sites->profile->stacks.len);
    if (sites->by_stack.items[stack])
        return sites->by_stack.items[stack] - 1;
    bool is_new;
    struct allocation_site site = find_site(sites, stack);
    uint32_t *number = dict_insert(&sites->by_places, &is_new,
                                   key_bytes(site.places, site.depth * sizeof *site.places),
                                   KEY_NUMBERS(site.callee, site.is_housekeeping));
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
    if (at->file && at->line)
        buffer_printf(out, " (%s:%u)", path_base(profile_string(profile, at->file)), at->line);
    else if (at->file)
        buffer_printf(out, " (%s)", path_base(profile_string(profile, at->file)));
}

/* A program may have a million sites but has few places, so names are compared by number. */
struct place_names {
    struct interner texts;
    uint32_t *numbers; /* by place: 1 + its text, or 0 */
    uint32_t *callees; /* likewise, by function */
};

static void name_place(const struct profile *profile, uint32_t place, struct place_names *names) {
    if (names->numbers[place])
        return;
    AUTO(buffer_free) struct buffer text = {0};
    place_add_name(profile, place, &text);
    names->numbers[place] = intern(&names->texts, buffer_string(&text)) + 1;
}

static char *callee_name(const struct profile *profile, const struct allocation_site *site) {
    return bare_name(profile_string(profile, profile->functions.items[site->callee - 1].name));
}

static void name_callee(const struct profile *profile, const struct allocation_site *site,
                        struct place_names *names) {
    if (!site->callee || names->callees[site->callee - 1])
        return;
    AUTO_FREE char *text = callee_name(profile, site);
    names->callees[site->callee - 1] = intern(&names->texts, text) + 1;
}

static uint32_t least_named(const struct allocation_site *site) {
    uint32_t least = site->callee ? 1 : LEAST_NAMED;
    return site->depth < least ? site->depth : least;
}

static uint64_t *count_of_name(struct map *counts, const struct place_names *names,
                               const struct allocation_site *site, uint32_t depth) {
    uint64_t key = site->callee ? hash_u64(names->callees[site->callee - 1]) : 0;
    for (uint32_t i = 0; i < depth; i++)
        key = hash_u64(key + names->numbers[site->places[i]]);
    return &map_insert(counts, key >> 1, NULL)->value;
}

void allocation_sites_tell_apart(struct allocation_sites *sites) {
    AUTO_FREE uint32_t *numbers = memory_new(sites->profile->places.len, sizeof *numbers);
    AUTO_FREE uint32_t *callees = memory_new(sites->profile->functions.len + 1, sizeof *callees);
    struct place_names names = {.numbers = numbers, .callees = callees};
    AUTO(map_free) struct map counts = {0}, given = {0};
    vec_for_each (site, &sites->sites) {
        for (uint32_t i = 0; i < site->depth; i++)
            name_place(sites->profile, site->places[i], &names);
        name_callee(sites->profile, site, &names);
        for (uint32_t depth = least_named(site); depth <= site->depth && depth < SITE_DEPTH;
             depth++)
            ++*count_of_name(&counts, &names, site, depth);
    }
    vec_for_each (site, &sites->sites) {
        uint32_t depth = least_named(site);
        while (depth != site->depth && *count_of_name(&counts, &names, site, depth) > 1)
            depth++;
        site->named_depth = depth;
        /* Overloads and files of one name can still read the same. */
        site->twins = (uint32_t)(*count_of_name(&given, &names, site, depth))++;
    }
    interner_free(&names.texts);
}

char *allocation_site_name(const struct allocation_sites *sites, uint32_t number) {
    const struct allocation_site *site = &sites->sites.items[number];
    struct buffer name = {0};
    buffer_add_text(&name, site->depth ? "" : "[unknown allocation]");
    for (uint32_t i = 0; i < site->named_depth; i++) {
        buffer_add_text(&name, i ? " from " : "");
        place_add_name(sites->profile, site->places[i], &name);
        AUTO_FREE char *callee = !i && site->callee ? callee_name(sites->profile, site) : NULL;
        if (callee)
            buffer_printf(&name, " → %s", callee);
    }
    if (site->twins)
        buffer_printf(&name, " #%u", site->twins + 1);
    return buffer_take_string(&name);
}

void allocation_sites_free(struct allocation_sites *sites) {
    vec_free(&sites->sites);
    vec_free(&sites->by_stack);
    dict_free(&sites->by_places);
    free(sites->ranks);
    free(sites->traits);
}
