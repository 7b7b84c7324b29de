#include "events/names.h"

#include "base/file.h"
#include "base/text.h"
#include "events/terms.h"

#include <fnmatch.h>

#define MODIFIERS "ukhpPGH"

enum {
    MOST_PRECISE = 3
};

/* One item of a list, taken apart. */
struct spelling {
    const char *head;
    const char *terms; /* NULL without slashes */
    const char *modifiers;
};

typedef VEC(struct event_home) home_vec;

static struct error *take_apart(char *text, struct spelling *spelling) {
    *spelling = (struct spelling){text, NULL, ""};
    char *slash = strchr(text, '/'), *colon = strrchr(text, ':');
    if (slash) {
        char *end = strchr(slash + 1, '/');
        if (!end)
            return error_hint(error_new("its terms do not end with a slash"), "-e %s/", text);
        *slash = *end = '\0';
        spelling->terms = slash + 1;
        spelling->modifiers = end + 1 + (end[1] == ':');
    } else if (colon && colon[1] && !colon[1 + strspn(colon + 1, MODIFIERS)]) {
        *colon = '\0';
        spelling->modifiers = colon + 1;
    }
    return NULL;
}

static struct error *bad_modifiers(const char *modifiers) {
    return error_hint(error_new("'%s' is not a modifier", modifiers),
                      ":u for user code, :k for the kernel, :p to :ppp or :P for precision");
}

static struct error *apply_modifiers(const char *modifiers, struct planned_event *event) {
    struct perf_event_attr *attr = &event->attr;
    unsigned precision = 0;
    for (const char *at = modifiers; *at; at++)
        precision += *at == 'p';
    if (modifiers[strspn(modifiers, MODIFIERS)] || precision > MOST_PRECISE)
        return bad_modifiers(modifiers);
    if (precision)
        attr->precise_ip = precision & MOST_PRECISE;
    event->wants_most_precision = strchr(modifiers, 'P');
    if (strpbrk(modifiers, "ukh")) {
        attr->exclude_user = !strchr(modifiers, 'u');
        attr->exclude_kernel = !strchr(modifiers, 'k');
        attr->exclude_hv = !strchr(modifiers, 'h');
    }
    if (strpbrk(modifiers, "GH")) {
        attr->exclude_guest = !strchr(modifiers, 'G');
        attr->exclude_host = !strchr(modifiers, 'H');
    }
    return NULL;
}

static void settle(const struct pmus *pmus, struct arena *arena, const home_vec *homes,
                   struct planned_event *event) {
    event_home_apply(&homes->items[0], &event->attr);
    const struct pmu *pmu = homes->items[0].pmu;
    if (homes->len == 1 && !pmu->is_machine_wide && (!pmu->is_core || pmus->kinds_of_core == 1))
        return;
    size_t size = homes->len * sizeof *homes->items;
    event->homes = memcpy(arena_new(arena, size), homes->items, size);
    event->home_count = homes->len;
}

void event_spread_over_cores(const struct pmus *pmus, struct arena *arena,
                             struct planned_event *event) {
    struct event_code code = {event->attr.type, event->attr.config};
    bool is_generic = code.type == PERF_TYPE_HARDWARE || code.type == PERF_TYPE_HW_CACHE;
    bool is_of_a_unit = false;
    vec_for_each (pmu, pmus)
        is_of_a_unit |= pmu->type == code.type;
    AUTO_VEC home_vec homes = {0};
    vec_for_each (pmu, pmus) {
        struct event_home home = {
            pmu, code.type, {code.config, event->attr.config1, event->attr.config2}};
        if (is_generic && pmu->is_core)
            vec_push(&homes, generic_event_home(pmus, pmu, code));
        else if (is_of_a_unit ? pmu->type == code.type : code.type == PERF_TYPE_RAW && pmu->is_core)
            vec_push(&homes, home);
    }
    if (homes.len)
        settle(pmus, arena, &homes, event);
}

/* "uncore_imc" stands for uncore_imc_0, uncore_imc_1 and so on. */
static bool pmu_is_called(const struct pmu *pmu, const char *name) {
    if (!text_starts_with(pmu->name, name))
        return false;
    const char *rest = pmu->name + strlen(name);
    return !*rest || (pmu->is_machine_wide && *rest == '_' && rest[1] &&
                      !rest[1 + strspn(rest + 1, "0123456789")]);
}

/* Two units that share a name for an event are summed only if they are of one kind. */
static bool are_alike(const struct pmu *a, const struct pmu *b) {
    size_t stem = strcspn(a->name, "0123456789");
    return (a->is_core && b->is_core) ||
           (stem == strcspn(b->name, "0123456789") && strncmp(a->name, b->name, stem) == 0);
}

/* Looks for units called `head`, or else for units that have an event of that name. */
static struct error *find_in_sysfs(const struct event_catalog *catalog, struct spelling spelling,
                                   bool head_is_unit, struct planned_event *event, bool *found) {
    const char *given = spelling.terms ? spelling.terms : "";
    AUTO_FREE char *terms = head_is_unit
                                ? string_copy(given)
                                : string_format("%s%s%s", spelling.head, *given ? "," : "", given);
    AUTO_VEC home_vec homes = {0};
    vec_for_each (pmu, &catalog->pmus) {
        AUTO_FREE char *known = head_is_unit ? NULL : pmu_event_text(pmu, spelling.head, "");
        if (head_is_unit ? !pmu_is_called(pmu, spelling.head) : !known)
            continue;
        if (!*terms)
            return error_hint(error_new("it names a unit, but no event"), "scorch events %s",
                              pmu->name);
        if (homes.len && !are_alike(homes.items[0].pmu, pmu))
            return error_hint(error_new("more than one unit has it"), "-e %s/%s/, or -e %s/%s/",
                              homes.items[0].pmu->name, terms, pmu->name, terms);
        struct event_home home;
        struct error *err = event_terms_apply(catalog, pmu, terms, event, &home);
        if (err)
            return err;
        vec_push(&homes, home);
    }
    *found = homes.len;
    if (*found)
        settle(&catalog->pmus, catalog->arena, &homes, event);
    return NULL;
}

static struct error *find_by_code(const struct event_catalog *catalog, const char *name,
                                  struct planned_event *event, bool *found) {
    struct event_code code = {PERF_TYPE_RAW};
    *found = raw_event_parse(name, &code.config) || generic_event_find(name, &code);
    if (!*found)
        return NULL;
    event->attr.type = code.type;
    event->attr.config = code.config;
    event_spread_over_cores(&catalog->pmus, catalog->arena, event);
    if (code.type == PERF_TYPE_RAW && event->home_count == 1)
        return error_hint(error_new("a code means different things to each kind of core here"),
                          "-e %s/%s/", event->homes[0].pmu->name, name);
    return NULL;
}

/* Sets what follows from the kind of event, and appends it. */
static struct error *finish(struct spelling spelling, struct planned_event event,
                            planned_event_vec *events) {
    struct error *err = apply_modifiers(spelling.modifiers, &event);
    if (err)
        return err;
    const struct perf_event_attr *attr = &event.attr;
    bool is_cycles =
        attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
    event.unit = event_is_timer(attr) ? UNIT_NANOSECONDS : UNIT_EVENTS;
    if (event.home_count == 1 && event.homes[0].pmu->is_core)
        event.flags = EVENT_SOME_CORES;
    else if (event_is_timer(attr) || is_cycles)
        event.flags = EVENT_CPU_TIME;
    event.occurs_only_in_kernel |=
        attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                             attr->config == PERF_COUNT_SW_CPU_MIGRATIONS);
    if (event.occurs_only_in_kernel && attr->exclude_kernel)
        return error_hint(error_new("it occurs only in the kernel, which the modifier leaves out"),
                          "-e %s", spelling.head);
    if (!event_is_hardware(attr) && attr->precise_ip)
        return error_hint(error_new("precision is a property of hardware events"), "-e %s",
                          spelling.head);
    vec_for_each (earlier, events)
        if (strcmp(earlier->name, event.name) == 0)
            return error_new("it is named twice");
    if (events->len == PLANNED_EVENT_LIMIT)
        return error_new("that makes more than %d events", PLANNED_EVENT_LIMIT);
    vec_push(events, event);
    return NULL;
}

/* These fire with the registers of user code. */
static bool traces_user_code(const char *system) {
    return strcmp(system, "syscalls") == 0 || strcmp(system, "uprobes") == 0 ||
           strcmp(system, "user_events") == 0 || text_starts_with(system, "probe_") ||
           text_starts_with(system, "sdt_");
}

static struct error *add_tracepoints(const struct event_catalog *catalog, const char *folder,
                                     struct spelling spelling, struct planned_event event,
                                     planned_event_vec *events) {
    AUTO_FREE char *system = string_copy_n(spelling.head, strcspn(spelling.head, ":"));
    const char *pattern = spelling.head + strlen(system) + 1;
    AUTO_FREE char *path = string_format("%s/%s", folder, system);
    AUTO_VEC string_vec names = {0};
    if (is_plain_word(system))
        folder_list(path, catalog->arena, &names);
    vec_for_each (name, &names) {
        AUTO_FREE char *file = string_format("%s/%s/id", path, *name);
        long long id = fnmatch(pattern, *name, 0) == 0 ? file_read_number(file, -1) : -1;
        if (id < 0)
            continue;
        event.attr = (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT, .config = (uint64_t)id};
        event.occurs_only_in_kernel = !traces_user_code(system);
        AUTO_FREE char *full = string_format("%s:%s%s%s", system, *name,
                                             *spelling.modifiers ? ":" : "", spelling.modifiers);
        if (strcmp(pattern, *name) != 0)
            event.name = arena_string(catalog->arena, full);
        struct error *err = finish(spelling, event, events);
        if (err)
            return err;
    }
    return NULL;
}

static struct error *refuse_unknown(const struct event_catalog *catalog, struct spelling spelling) {
    const char *colon = strchr(spelling.head, ':');
    AUTO_FREE char *stem = string_copy_n(spelling.head, strcspn(spelling.head, ":"));
    struct event_code code;
    if (colon && (generic_event_find(stem, &code) || raw_event_parse(stem, &code.config)))
        return bad_modifiers(colon + 1);
    /* By custom a vendor's names are in capitals, and tracepoints are not. */
    AUTO_FREE char *folder = NULL;
    struct error *err = colon && colon[1] != ':' && *stem >= 'a' && *stem <= 'z'
                            ? tracepoint_folder(catalog->sysfs, &folder)
                            : NULL;
    return err ? err : event_catalog_refuse(catalog, spelling.head);
}

/* A name that is neither generic nor in sysfs. */
static struct error *add_foreign(const struct event_catalog *catalog, struct spelling spelling,
                                 struct planned_event event, planned_event_vec *events) {
    size_t before = events->len;
    AUTO_FREE char *folder = NULL;
    if (strchr(spelling.head, ':'))
        error_free(tracepoint_folder(catalog->sysfs, &folder));
    struct error *err = folder ? add_tracepoints(catalog, folder, spelling, event, events) : NULL;
    if (err || events->len > before)
        return err;
    bool known = false;
    err = catalog->library ? catalog->library->encode(spelling.head, &event.attr, &known) : NULL;
    if (err || !known)
        return err ? err : refuse_unknown(catalog, spelling);
    event_spread_over_cores(&catalog->pmus, catalog->arena, &event);
    return finish(spelling, event, events);
}

static struct error *add_event(const struct event_catalog *catalog, const char *name,
                               planned_event_vec *events) {
    AUTO_FREE char *copy = string_copy(name);
    struct planned_event event = {.name = name};
    struct spelling spelling;
    bool in_sysfs = false, by_code = false;
    struct error *err = take_apart(copy, &spelling);
    if (!err && spelling.terms)
        err = find_in_sysfs(catalog, spelling, true, &event, &in_sysfs);
    if (!err && !in_sysfs)
        err = find_by_code(catalog, spelling.head, &event, &by_code);
    if (!err && !in_sysfs && !by_code)
        err = find_in_sysfs(catalog, spelling, false, &event, &in_sysfs);
    if (err || in_sysfs)
        return err ? err : finish(spelling, event, events);

    struct event_home none;
    err = spelling.terms ? event_terms_apply(catalog, NULL, spelling.terms, &event, &none) : NULL;
    if (err && !by_code && !strchr(spelling.head, ':')) {
        error_free(err); /* what stands before the slash was meant for a unit */
        return event_catalog_refuse(catalog, name);
    }
    if (err)
        return err;
    return by_code ? finish(spelling, event, events)
                   : add_foreign(catalog, spelling, event, events);
}

/* Up to the first comma that is not between slashes. */
static size_t item_length(const char *list) {
    size_t length = 0;
    for (bool in_terms = false; list[length] && (in_terms || list[length] != ','); length++)
        in_terms ^= list[length] == '/';
    return length;
}

struct error *events_parse(const struct event_catalog *catalog, const char *list,
                           planned_event_vec *events) {
    if (strpbrk(list, "{}"))
        return error_hint(error_new("events cannot be grouped in braces"),
                          "the same list without them");
    for (const char *rest = list;; rest++) {
        rest += strspn(rest, " ");
        size_t length = item_length(rest);
        if (!length)
            return error_hint(error_new("a name is missing from the list of events"),
                              "-e cycles,instructions");
        if (length > EVENT_NAME_LIMIT)
            return error_new("the name of an event is longer than %d bytes", EVENT_NAME_LIMIT);
        const char *name = arena_copy(catalog->arena, rest, length);
        struct error *err = add_event(catalog, name, events);
        if (err)
            return error_wrap(err, "event %s", name);
        rest += length;
        if (!*rest)
            return NULL;
    }
}
