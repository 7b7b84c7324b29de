#include "events/names.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

struct event_catalog event_catalog_of(const char *sysfs, const struct event_library *library,
                                      struct arena *arena) {
    return (struct event_catalog){sysfs, library, arena, pmus_read(sysfs, false, arena)};
}

struct error *tracepoint_folder(const char *sysfs, char **folder) {
    static const char *const places[] = {"kernel/tracing", "kernel/debug/tracing"};
    bool is_forbidden = false;
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *path = string_format("%s/%s/events", sysfs, places[i]);
        if (access(path, R_OK | X_OK) == 0) {
            *folder = TAKE(path);
            return NULL;
        }
        is_forbidden |= errno == EACCES && i == 0;
    }
    if (is_forbidden)
        return error_hint(
            error_new("this user may not read the tracepoints in %s/%s", sysfs, *places),
            "the same command with sudo");
    return error_hint(error_new("there are no tracepoints, because tracefs is not mounted"),
                      "sudo mount -t tracefs nodev %s/%s", sysfs, *places);
}

static void list_pmu(const struct pmu *pmu, struct arena *arena, event_entry_vec *entries) {
    AUTO_VEC string_vec names = {0};
    pmu_list_events(pmu, arena, &names);
    vec_for_each (name, &names) {
        AUTO_FREE char *full = string_format("%s/%s/", pmu->name, *name);
        AUTO_FREE char *terms = pmu_event_text(pmu, *name, "");
        AUTO_FREE char *unit = pmu_event_text(pmu, *name, ".unit");
        AUTO_FREE char *description =
            string_format("%s%s%s", terms ? terms : "", unit ? ", in " : "", unit ? unit : "");
        vec_push(entries, (struct event_entry){arena_string(arena, full), "", pmu->name,
                                               arena_string(arena, description)});
    }
}

static void list_tracepoints(const char *folder, struct arena *arena, event_entry_vec *entries) {
    AUTO_VEC string_vec systems = {0}, names = {0};
    folder_list(folder, arena, &systems);
    vec_for_each (system, &systems) {
        /* Those are the tracer's own kinds of record. */
        if (strcmp(*system, "ftrace") == 0)
            continue;
        AUTO_FREE char *path = string_format("%s/%s", folder, *system);
        names.len = 0;
        folder_list(path, arena, &names);
        vec_for_each (name, &names) {
            AUTO_FREE char *id = string_format("%s/%s/id", path, *name);
            AUTO_FREE char *full = string_format("%s:%s", *system, *name);
            if (access(id, R_OK) == 0)
                vec_push(entries,
                         (struct event_entry){arena_string(arena, full), "", "tracepoint", ""});
        }
    }
}

void event_catalog_list(const struct event_catalog *catalog, event_entry_vec *entries) {
    generic_events_list(catalog->arena, entries);
    vec_for_each (pmu, &catalog->pmus)
        list_pmu(pmu, catalog->arena, entries);
    if (catalog->library)
        catalog->library->list(catalog->arena, entries);
    AUTO_FREE char *folder = NULL;
    error_free(tracepoint_folder(catalog->sysfs, &folder));
    if (folder)
        list_tracepoints(folder, catalog->arena, entries);
}

/* In lower case, and without the unit in UNIT/EVENT/ unless `with_unit`. */
static char *comparable(const char *name, bool with_unit) {
    const char *slash = with_unit ? NULL : strchr(name, '/');
    char *text = slash ? string_copy_n(slash + 1, strcspn(slash + 1, "/")) : string_copy(name);
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}

static const char *nearest_name(const event_entry_vec *entries, const char *name) {
    AUTO_FREE char *wanted = comparable(name, true);
    const char *nearest = NULL;
    unsigned least = strlen(name) < 5 ? 2 : 3;
    vec_for_each (entry, entries) {
        const char *spellings[] = {entry->name, entry->alias};
        for (size_t i = 0; i < ARRAY_LEN(spellings) && *spellings[i]; i++) {
            AUTO_FREE char *known = comparable(spellings[i], strchr(name, '/'));
            bool begins = strlen(name) > 3 && text_starts_with(known, wanted);
            unsigned distance = text_distance(wanted, known);
            distance = begins && distance > 2 ? 2 : distance;
            if (distance < least) {
                least = distance;
                nearest = spellings[i];
            }
        }
    }
    return nearest;
}

struct error *event_catalog_refuse(const struct event_catalog *catalog, const char *name) {
    AUTO_VEC event_entry_vec entries = {0};
    event_catalog_list(catalog, &entries);
    const char *nearest = nearest_name(&entries, name);
    if (nearest)
        return error_hint(error_new("there is no such event"), "-e %s", nearest);
    if (!catalog->pmus.kinds_of_core)
        return error_hint(
            error_new("there is no such event, and this machine has no hardware counters (no PMU)"),
            "`scorch events` lists those that work here");
    if (catalog->library && !catalog->library->is_installed())
        return error_hint(
            error_new("there is no such event, and the vendor's names need libpfm4, which is not "
                      "installed"),
            "sudo apt install libpfm4, or sudo dnf install libpfm");
    return error_hint(error_new("there is no such event"),
                      "`scorch events` lists those that work here%s",
                      catalog->library ? ""
                                       : "\nthe vendor's names need the full scorch; give the "
                                         "code instead, as rNNNN or cpu/event=N,umask=N/");
}
