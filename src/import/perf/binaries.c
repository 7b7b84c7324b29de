#include "import/perf/binaries.h"

#include "base/file.h"
#include "base/interner.h"
#include "base/text.h"
#include "symbols/find/perf_cache.h"

#include <link.h>
#include <sys/auxv.h>

enum {
    OPEN_LIMIT = 32768 /* each takes a mapping, and a process may have only 65,530 */
};

struct inode {
    uint64_t device, number, generation;
};

static void add_path(struct interner *paths, char *path) {
    if (path)
        intern(paths, path);
    free(path);
}

static void add_cached_paths(struct interner *paths, const char *folder,
                             const struct tracked_module *module) {
    add_path(paths, perf_cache_path(folder, &module->build_id,
                                    module->module.kind == MODULE_VDSO ? "vdso" : "elf"));
    add_path(paths, perf_cache_path(folder, &module->build_id, ""));
}

static bool open_binary(const struct perf_scene *scene, const char *path,
                        struct mapped_file *file) {
    return mapped_file_adopt(import_open_named(scene->options, path, scene->owner), file);
}

static bool has_build_id(const struct tracked_module *module) {
    struct identity found = image_build_id(module->file.image);
    return perf_build_id_matches(&module->build_id, &found);
}

static void find_by_build_id(const struct perf_scene *scene, struct tracked_module *module) {
    const struct import_options *options = scene->options;
    AUTO(interner_free) struct interner paths = {0};
    if (module->module.kind == MODULE_FILE) {
        import_add_given_paths(options, module->path, &paths);
        intern(&paths, module->path);
    }
    vec_for_each (folder, &options->symbol_folders)
        add_cached_paths(&paths, *folder, module);
    add_cached_paths(&paths, NULL, module);
    vec_for_each (path, &paths.strings) {
        if (open_binary(scene, *path, &module->file) && has_build_id(module))
            return;
        mapped_file_close(&module->file);
    }
}

/* perf inject --jit makes up the generation of the files that it writes. */
static bool has_inode(const struct mapped_file *file, struct map_event event) {
    if (event.generation == 1 && text_starts_with(path_base(event.path), "jitted-"))
        event.generation = 0;
    return mapped_file_has_inode(file, &event);
}

/* `cp -p` hides a change from all but the inode's own time. That also moves when perf links the
 * file into its cache or takes it out, and a package's files are never written in place. */
static bool has_changed_since(const struct tracked_module *module, uint64_t time) {
    const struct stat *status = &module->file.status;
    bool may_be_links = status->st_nlink > 1 || text_starts_with(module->path, "/usr/lib") ||
                        text_starts_with(module->path, "/usr/bin/");
    return timespec_ns(may_be_links ? status->st_mtim : status->st_ctim) > time;
}

/* NULL if the file at the module's path will do. */
static const char *find_by_inode(struct perf_scene *scene, const struct map_event *event,
                                 struct tracked_module *module) {
    if (event->inode ? scene_is_other_host(scene) : !scene_is_this_system(scene))
        return "perf recorded no build ID for it, and not provably on this machine";
    if (!open_binary(scene, module->path, &module->file))
        return "perf recorded no build ID for it, and it cannot be read here";
    if (event->inode && !has_inode(&module->file, *event))
        return "perf recorded no build ID for it, and another file has its path now";
    scene->has_own_inodes |= event->inode != 0;
    if (!scene->is_piped && has_changed_since(module, scene->written))
        return "perf recorded no build ID for it, and it has changed since";
    return NULL;
}

static void find_without_build_id(struct perf_scene *scene, const struct map_event *event,
                                  struct tracked_module *module) {
    AUTO(interner_free) struct interner paths = {0};
    import_add_given_paths(scene->options, module->path, &paths);
    vec_for_each (path, &paths.strings)
        if ((module->is_unchecked = open_binary(scene, *path, &module->file)))
            return;
    const char *problem = find_by_inode(scene, event, module);
    module->is_unchecked = !problem;
    if (problem) {
        module->problem = string_copy(problem);
        mapped_file_close(&module->file);
    }
}

/* perf's own mappings from /proc have no generation. */
static void note_inode(struct perf_binaries *binaries, struct span key,
                       const struct map_event *event) {
    bool added;
    struct inode *first = dict_insert(&binaries->first_inodes, &added, key);
    struct inode now = {event->device, event->inode, event->generation};
    if (added)
        *first = now;
    else if (first->device == now.device &&
             (first->number != now.number ||
              (first->generation && now.generation && first->generation != now.generation)))
        dict_insert(&binaries->replaced_paths, NULL, key);
    else if (!first->generation)
        first->generation = now.generation;
}

/* Whether another file took the path while perf ran, so that perf noted that one's build ID. */
static bool was_replaced_meanwhile(const struct perf_scene *scene, const struct map_event *event,
                                   const char *path) {
    AUTO(mapped_file_close) struct mapped_file file = {.fd = -1};
    if (!scene->created || scene_is_other_host(scene) || !open_binary(scene, path, &file))
        return false;
    uint64_t changed = timespec_ns(file.status.st_ctim);
    return changed >= scene->created && changed <= scene->written &&
           file.status.st_dev == event->device && !has_inode(&file, *event);
}

static struct identity build_id_of(struct perf_binaries *binaries, const struct map_event *event,
                                   const char *path) {
    const struct perf_header *header = binaries->scene->header;
    struct span key = perf_path_key(path);
    const struct identity *listed = dict_find(&header->build_ids, key);
    if (event->build_id.size || !listed)
        return event->build_id;
    if (!event->inode || header->is_pipe)
        return *listed;
    note_inode(binaries, key, event);
    return dict_find(&binaries->replaced_paths, key) ||
                   was_replaced_meanwhile(binaries->scene, event, path)
               ? (struct identity){0}
               : *listed;
}

/* The kernel has one vDSO for each word size, and perf's table is of the one that perf had. */
static void find_vdso(struct perf_binaries *binaries, const struct map_event *event,
                      struct tracked_module *module) {
    const struct perf_scene *scene = binaries->scene;
    const struct arch *arch = arch_by_name(scene->header->run.arch) ?: arch_native();
    bool is_compat = arch->word_size == 8 && event->start <= UINT32_MAX;
    module->build_id = build_id_of(binaries, event, is_compat ? "[vdso32]" : "[vdso]");
    const ElfW(Ehdr) *own = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
    if (own && (module->build_id.size ||
                (!is_compat && arch == arch_native() && scene_is_this_boot(scene)))) {
        buffer_add(&module->vdso, own, own->e_shoff + (size_t)own->e_shnum * own->e_shentsize);
        error_free(image_open(buffer_span(&module->vdso), &module->file.image));
    }
    if (!module->build_id.size || (module->file.image && has_build_id(module)))
        return;
    mapped_file_close(&module->file);
    buffer_free(&module->vdso);
    find_by_build_id(scene, module);
    if (module->file.image)
        buffer_add(&module->vdso, module->file.bytes.data, module->file.bytes.size);
}

void perf_binaries_find(struct perf_binaries *binaries, const struct map_event *event,
                        struct tracked_module *module) {
    if (module->module.kind == MODULE_VDSO) {
        find_vdso(binaries, event, module);
    } else {
        module->build_id = build_id_of(binaries, event, module->path);
        if (binaries->modules->all.len > OPEN_LIMIT)
            module->problem = string_format("more than %d files were mapped at once", OPEN_LIMIT);
        else if (module->build_id.size)
            find_by_build_id(binaries->scene, module);
        else
            find_without_build_id(binaries->scene, event, module);
    }
    file_close(&module->file.fd);
}

void perf_binaries_free(struct perf_binaries *binaries) {
    dict_free(&binaries->first_inodes);
    dict_free(&binaries->replaced_paths);
}
