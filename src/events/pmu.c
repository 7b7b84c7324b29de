#include "events/pmu.h"

#include "base/file.h"
#include "base/text.h"
#include "machine/system.h"

#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>

static const char *const config_names[CONFIG_WORDS] = {"config", "config1", "config2"};

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void folder_list(const char *folder, struct arena *arena, string_vec *names) {
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    AUTO_VEC string_vec found = {0};
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (entry->d_name[0] != '.')
            vec_push(&found, arena_string(arena, entry->d_name));
    closedir(entries);
    vec_sort(&found, compare_names);
    vec_for_each (name, &found)
        vec_push(names, *name);
}

bool is_plain_word(const char *word) {
    for (const char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_-.", *at))
            return false;
    return *word && *word != '.';
}

/* False if it is of no use: all its CPUs are offline, or it has no number. */
static bool read_pmu(struct pmu *pmu, bool only_cores, struct arena *arena) {
    AUTO_FREE char *list = file_read_text("%s/cpus", pmu->folder);
    pmu->is_core = list || strcmp(pmu->name, "cpu") == 0;
    if (only_cores && !pmu->is_core)
        return false;
    if (!pmu->is_core) {
        list = file_read_text("%s/cpumask", pmu->folder);
        pmu->is_machine_wide = list;
    }
    AUTO_VEC u32_vec cpus = {0};
    if (list && !cpu_list_parse(list, &cpus))
        return false;
    if (cpus.len) {
        size_t size = cpus.len * sizeof *cpus.items;
        pmu->cpus = memcpy(arena_new(arena, size), cpus.items, size);
        pmu->cpu_count = cpus.len;
    }
    AUTO_FREE char *path = string_format("%s/type", pmu->folder);
    long long type = file_read_number(path, -1);
    pmu->type = (uint32_t)type;
    return type >= 0;
}

struct pmus pmus_read(const char *sysfs, bool only_cores, struct arena *arena) {
    AUTO_FREE char *devices = string_format("%s/bus/event_source/devices", sysfs);
    AUTO_VEC string_vec names = {0};
    folder_list(devices, arena, &names);
    struct pmu *items = arena_new(arena, (names.len + 1) * sizeof *items);
    struct pmus pmus = {items};
    vec_for_each (name, &names) {
        AUTO_FREE char *folder = string_format("%s/%s", devices, *name);
        struct pmu pmu = {*name, arena_string(arena, folder)};
        if (!read_pmu(&pmu, only_cores, arena))
            continue;
        items[pmus.len++] = pmu;
        pmus.kinds_of_core += pmu.is_core;
    }
    return pmus;
}

bool pmu_has_cpu(const struct pmu *pmu, uint32_t cpu) {
    for (size_t i = 0; i < pmu->cpu_count; i++)
        if (pmu->cpus[i] == cpu)
            return true;
    return !pmu->cpu_count;
}

static bool is_event_name(const char *name) {
    static const char *const properties[] = {".scale", ".unit", ".snapshot", ".per-pkg"};
    for (size_t i = 0; i < ARRAY_LEN(properties); i++)
        if (text_ends_with(name, properties[i]))
            return false;
    return is_plain_word(name);
}

void pmu_list_events(const struct pmu *pmu, struct arena *arena, string_vec *names) {
    AUTO_FREE char *folder = string_format("%s/events", pmu->folder);
    AUTO_VEC string_vec files = {0};
    folder_list(folder, arena, &files);
    vec_for_each (file, &files)
        if (is_event_name(*file))
            vec_push(names, *file);
}

char *pmu_event_text(const struct pmu *pmu, const char *event, const char *suffix) {
    return is_event_name(event) ? file_read_text("%s/events/%s%s", pmu->folder, event, suffix)
                                : NULL;
}

static size_t config_word(const char *name) {
    size_t word = 0;
    while (word < CONFIG_WORDS && strcmp(name, config_names[word]) != 0)
        word++;
    return word;
}

struct error *format_set(const char *format, uint64_t value, uint64_t config[CONFIG_WORDS]) {
    AUTO_FREE char *copy = string_copy(format);
    char *ranges = copy;
    size_t word = config_word(strsep(&ranges, ":"));
    if (word == CONFIG_WORDS || !ranges)
        return error_new("its format, %s, is not one that Scorch knows", format);
    unsigned width = 0;
    uint64_t rest = value;
    for (char *range; (range = strsep(&ranges, ","));) {
        uint64_t first = 0, last;
        bool is_valid = text_parse_number(strsep(&range, "-"), 0, 63, &first);
        last = first;
        if (!is_valid || (range && !text_parse_number(range, first, 63, &last)))
            return error_new("its format, %s, is not one that Scorch knows", format);
        for (uint64_t bit = first; bit <= last; bit++, width++, rest >>= 1)
            config[word] = (config[word] & ~(UINT64_C(1) << bit)) | (rest & 1) << bit;
    }
    return rest ? error_new("%#" PRIx64 " does not fit into its %u bits", value, width) : NULL;
}

static struct error *unknown_term(const struct pmu *pmu, const char *term) {
    AUTO(arena_free) struct arena arena = {0};
    AUTO_FREE char *folder = string_format("%s/format", pmu->folder);
    AUTO_VEC string_vec terms = {0};
    AUTO(buffer_free) struct buffer all = {0};
    folder_list(folder, &arena, &terms);
    vec_for_each (known, &terms)
        buffer_printf(&all, "%s, ", *known);
    return error_hint(error_new("%s has no event or term '%s'", pmu->name, term),
                      "its terms: %sconfig, name, period, freq\nits events: scorch events %s",
                      buffer_string(&all), pmu->name);
}

struct error *pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value,
                           uint64_t config[CONFIG_WORDS]) {
    size_t word = config_word(term);
    if (word < CONFIG_WORDS) {
        config[word] = value;
        return NULL;
    }
    AUTO_FREE char *format =
        is_plain_word(term) ? file_read_text("%s/format/%s", pmu->folder, term) : NULL;
    if (!format)
        return unknown_term(pmu, term);
    struct error *err = format_set(format, value, config);
    return err ? error_wrap(err, "term %s", term) : NULL;
}
