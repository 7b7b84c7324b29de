#include "symbols/find/search_paths.h"

#include "base/file.h"
#include "base/file_rights.h"
#include "base/text.h"
#include "image/pe.h"
#include "symbols/find/fetched_files.h"
#include "symbols/find/perf_cache.h"

#include <dirent.h>
#include <elf.h>
#include <limits.h>
#include <unistd.h>

#define SYSTEM_DEBUG "/usr/lib/debug"

enum {
    DEPTH_LIMIT = 16,
    ENTRY_LIMIT = 200000, /* looked at below each --symbols folder */
    ANY_NAME_LIMIT = 1000,
};

__attribute__((format(printf, 2, 3))) static void add(struct interner *paths, const char *format,
                                                      ...) {
    AUTO_FREE char *path = FORMATTED(format);
    intern(paths, path);
}

/* With its slash. */
static char *folder_of(const char *path) {
    return string_copy_n(path, (size_t)(path_base(path) - path));
}

/* An absolute path of the recorded machine: under --sysroot, then here. */
static void add_rooted(struct interner *paths, const struct resolve_options *options,
                       const char *folder, const char *name) {
    if (options->sysroot)
        add(paths, "%s%s%s", options->sysroot, folder, name);
    add(paths, "%s%s", folder, name);
}

static void add_fetched(struct interner *paths, const struct module_info *module,
                        bool is_debug_file) {
    AUTO_FREE char *path = fetched_file_path(&module->identity, is_debug_file);
    if (path && access(path, F_OK) == 0)
        intern(paths, path);
}

static void add_perf_cache(struct interner *paths, const struct resolve_options *options,
                           const struct identity *id, const char *part) {
    for (size_t i = 0; i <= options->symbol_folders.len; i++) {
        const char *folder =
            i < options->symbol_folders.len ? options->symbol_folders.items[i] : NULL;
        AUTO_FREE char *path = perf_cache_path(folder, id, part);
        if (path)
            intern(paths, path);
    }
}

static void add_by_build_id(struct interner *paths, const struct resolve_options *options,
                            const struct identity *id) {
    if (id->kind != IDENTITY_BUILD_ID)
        return;
    AUTO(buffer_free) struct buffer name = {0};
    buffer_add_text(&name, "/.build-id/");
    for (size_t i = 0; i < id->size; i++)
        buffer_printf(&name, i ? "%02x" : "%02x/", id->bytes[i]);
    vec_for_each (folder, &options->symbol_folders) {
        add(paths, "%s%s.debug", *folder, buffer_string(&name));
        add(paths, "%s" SYSTEM_DEBUG "%s.debug", *folder, buffer_string(&name));
        add(paths, "%s%s", *folder, buffer_string(&name));
    }
    buffer_add_text(&name, ".debug");
    add_rooted(paths, options, SYSTEM_DEBUG, buffer_string(&name));
}

void search_paths_of_binary(const struct module_info *module, const struct resolve_options *options,
                            struct interner *paths) {
    const char *path = module->path;
    if (path[0] == '/' && options->sysroot)
        add(paths, "%s%s", options->sysroot, path);
    /* Before this machine's own file at that path, which would be blamed for differing. */
    add_fetched(paths, module, false);
    if (path[0] == '/')
        intern(paths, path);
    /* The two machines need not agree on whether /lib is /usr/lib. */
    if (options->sysroot && text_starts_with(path, "/usr/"))
        add(paths, "%s%s", options->sysroot, path + strlen("/usr"));
    else if (options->sysroot)
        add(paths, "%s/usr%s", options->sysroot, path);
    vec_for_each (folder, &options->symbol_folders) {
        add(paths, "%s/%s", *folder, path_base(path));
        add(paths, "%s%s", *folder, path);
    }
    add_perf_cache(paths, options, &module->identity, "elf");
    add_perf_cache(paths, options, &module->identity, "");
}

void search_paths_of_debug_file(const struct module_info *module,
                                const struct resolve_options *options, const char *link,
                                struct interner *paths) {
    add_by_build_id(paths, options, &module->identity);
    add_fetched(paths, module, true);
    add_perf_cache(paths, options, &module->identity, "debug");
    AUTO_FREE char *name =
        link ? string_copy(path_base(link)) : string_format("%s.debug", path_base(module->path));
    vec_for_each (folder, &options->symbol_folders)
        add(paths, "%s/%s", *folder, name);
    if (module->path[0] != '/')
        return;
    AUTO_FREE char *folder = folder_of(module->path);
    AUTO_FREE char *hidden = string_format("%s.debug/", folder);
    AUTO_FREE char *mirrored = string_format(SYSTEM_DEBUG "%s", folder);
    add_rooted(paths, options, folder, name);
    add_rooted(paths, options, hidden, name);
    add_rooted(paths, options, mirrored, name);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT */
static void add_below(struct interner *paths, const char *folder, const char *stem, int depth,
                      size_t *entries) {
    DIR *listing = depth < DEPTH_LIMIT ? opendir(folder) : NULL;
    if (!listing)
        return;
    for (const struct dirent *entry; ++*entries < ENTRY_LIMIT && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (entry->d_type != DT_DIR && text_starts_with(name, stem) &&
            (name[strlen(stem)] == '\0' || strchr(".-_", name[strlen(stem)])))
            add(paths, "%s/%s", folder, name);
        bool hidden = name[0] == '.' && strcmp(name, ".debug") != 0 && strcmp(name, ".libs") != 0;
        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && !hidden) {
            AUTO_FREE char *below = string_format("%s/%s", folder, name);
            add_below(paths, below, stem, depth + 1, entries);
        }
    }
    closedir(listing);
}

/* A copy may have any name. Other files are left alone: opening one may mean unpacking it. */
static void add_binaries(struct interner *paths, const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    const struct dirent *entry;
    for (size_t seen = 0; seen < ANY_NAME_LIMIT && (entry = readdir(listing)); seen++) {
        AUTO_FREE char *path = string_format("%s/%s", folder, entry->d_name);
        AUTO_CLOSE int fd = file_open_regular(path);
        uint8_t magic[SELFMAG];
        if (fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG &&
            (memcmp(magic, ELFMAG, SELFMAG) == 0 || pe_has_magic((struct span){magic, SELFMAG})))
            intern(paths, path);
    }
    closedir(listing);
}

void search_paths_below_folders(const struct module_info *module,
                                const struct resolve_options *options, struct interner *paths) {
    const char *name = path_base(module->path);
    AUTO_FREE char *stem = string_copy_n(name, strcspn(name, ". "));
    vec_for_each (folder, &options->symbol_folders) {
        size_t entries = 0;
        add_below(paths, *folder, stem, 0, &entries);
    }
    vec_for_each (folder, &options->symbol_folders)
        add_binaries(paths, *folder);
}

void search_paths_of_supplement(const char *from, const char *link, const struct identity *id,
                                const struct resolve_options *options, struct interner *paths) {
    AUTO_FREE char *real = realpath(from, NULL);
    AUTO_FREE char *beside = folder_of(real ? real : from);
    if (link[0] == '/')
        add_rooted(paths, options, "", link);
    else
        add(paths, "%s%s", beside, link);
    add_by_build_id(paths, options, id);
    add(paths, "%s%s", beside, path_base(link));
    vec_for_each (folder, &options->symbol_folders) {
        add(paths, "%s/%s", *folder, link);
        add(paths, "%s/%s", *folder, path_base(link));
        if (text_starts_with(link, SYSTEM_DEBUG))
            add(paths, "%s%s", *folder, link + strlen(SYSTEM_DEBUG));
    }
}

void search_paths_of_split_unit(const string_vec *files, const char *folder, const char *name,
                                const struct resolve_options *options, struct interner *paths) {
    vec_for_each (file, files) {
        add(paths, "%s.dwp", *file);
        vec_for_each (symbols, &options->symbol_folders)
            add(paths, "%s/%s.dwp", *symbols, path_base(*file));
    }
    AUTO_FREE char *compiled_in = string_format("%s/", folder ? folder : ".");
    add_rooted(paths, options, name[0] == '/' ? "" : compiled_in, name);
    vec_for_each (file, files) {
        AUTO_FREE char *beside = folder_of(*file);
        add(paths, "%s%s", beside, name);
        add(paths, "%s%s", beside, path_base(name));
    }
    vec_for_each (symbols, &options->symbol_folders) {
        add(paths, "%s/%s", *symbols, name);
        add(paths, "%s/%s", *symbols, path_base(name));
    }
}

static bool is_same(const char *path, char *other) {
    bool same = other && strcmp(path, other) == 0;
    free(other);
    return same;
}

bool search_paths_is_cached_debug_file(const char *path, const struct identity *id) {
    return is_same(path, fetched_file_path(id, true)) ||
           is_same(path, perf_cache_path(NULL, id, "debug"));
}

int search_paths_open(const char *path, uint64_t namer, const struct resolve_options *options) {
    AUTO_VEC string_vec given = {0};
    vec_for_each (folder, &options->symbol_folders)
        vec_push(&given, *folder);
    vec_for_each (folder, &options->source_folders)
        vec_push(&given, *folder);
    vec_for_each (map, &options->source_maps)
        if (strchr(*map, '='))
            vec_push(&given, strchr(*map, '=') + 1);
    if (options->sysroot)
        vec_push(&given, options->sysroot);
    return file_open_named(path, namer, &given);
}
