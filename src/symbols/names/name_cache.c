#include "symbols/names/name_cache.h"

#include "base/file.h"
#include "symbols/code/earlier.h"
#include "symbols/code/spin_loop.h"
#include "symbols/find/debug_server.h"
#include "symbols/module_symbols.h"
#include "symbols/names/names_builder.h"

#include <fcntl.h>

enum {
    IDLE_FILE_LIMIT = 64, /* kept open beyond those of the latest recording */
};

struct cached_file {
    struct recorded_module module; /* with all the names found so far */
    struct module_symbols *symbols;
    struct map leaves; /* the offsets whose earlier instructions have been looked for */
    struct arena arena;
    uint64_t last_used;
};

struct name_cache {
    struct resolve_options options;
    struct debug_server *server;
    VEC(struct cached_file *) files;
    uint64_t recordings;
};

struct name_cache *name_cache_new(void) {
    struct name_cache *cache = memory_new(1, sizeof *cache);
    cache->server = debug_server_new(&cache->options.progress);
    return cache;
}

static struct cached_file *open_file(struct name_cache *cache, const struct recorded_module *from) {
    struct cached_file *file = memory_new(1, sizeof *file);
    struct module_info *info = &file->module.info;
    *info = (struct module_info){
        .kind = from->info.kind,
        .path = arena_string(&file->arena, from->info.path),
        .arch = arena_string(&file->arena, from->info.arch),
        .identity = from->info.identity,
        .problem = arena_string(&file->arena, from->info.problem),
    };
    vec_for_each (segment, &from->info.segments)
        vec_push(&info->segments, *segment);
    if (from->image.size)
        file->module.image =
            (struct span){memory_copy(from->image.data, from->image.size), from->image.size};
    file->module.held_fd = fcntl(from->held_fd, F_DUPFD_CLOEXEC, 0);
    file->module.namer = from->namer;
    file->module.names = names_new();
    file->symbols = module_symbols_open(&file->module, &cache->options, cache->server);
    return file;
}

static void close_file(struct cached_file *file) {
    module_symbols_close(file->symbols);
    names_free(file->module.names);
    file_close(&file->module.held_fd);
    free((void *)file->module.image.data);
    vec_free(&file->module.info.segments);
    map_free(&file->leaves);
    arena_free(&file->arena);
    free(file);
}

void name_cache_free(struct name_cache *cache) {
    vec_for_each (file, &cache->files)
        close_file(*file);
    vec_free(&cache->files);
    debug_server_free(cache->server);
    free(cache);
}

static struct cached_file *find_file(struct name_cache *cache,
                                     const struct recorded_module *module) {
    vec_for_each (file, &cache->files) {
        const struct module_info *info = &(*file)->module.info;
        if (identity_equal(&info->identity, &module->info.identity) &&
            (*file)->module.namer == module->namer && strcmp(info->path, module->info.path) == 0 &&
            strcmp(info->problem, module->info.problem) == 0)
            return *file;
    }
    vec_push(&cache->files, open_file(cache, module));
    return *vec_last(&cache->files);
}

static void want_earlier_offsets(struct cached_file *file, const wanted_vec *leaves,
                                 wanted_vec *wanted) {
    AUTO_VEC wanted_vec fresh = {0};
    vec_for_each (leaf, leaves) {
        bool is_new = false;
        if (leaf->offset != MAP_NO_KEY)
            map_insert(&file->leaves, leaf->offset, &is_new);
        if (is_new)
            vec_push(&fresh, *leaf);
    }
    mark_earlier_instructions(file->symbols, &file->module.info, &fresh, file->module.names);
    vec_for_each (leaf, leaves) {
        int64_t distance = names_find(file->module.names, leaf->offset)->earlier;
        if (distance)
            vec_push(wanted, (struct wanted_offset){.offset = leaf->offset + (uint64_t)distance});
    }
    vec_sort(wanted, wanted_offset_order);
}

static void name_from_file(struct cached_file *file, wanted_vec *wanted, const wanted_vec *leaves,
                           struct names *names) {
    struct names *known = file->module.names;
    AUTO_VEC wanted_vec missing = {0};
    vec_for_each (offset, wanted)
        if (!names_find(known, offset->offset))
            vec_push(&missing, *offset);
    if (missing.len)
        module_symbols_add_names(file->symbols, missing.items, missing.len, known);
    want_earlier_offsets(file, leaves, wanted);
    struct names_builder builder;
    names_builder_start(&builder, names);
    vec_for_each (offset, wanted)
        if (offset == wanted->items || offset->offset != offset[-1].offset)
            names_builder_copy(&builder, known, names_find(known, offset->offset));
    names_builder_finish(&builder);
    mark_spin_loops(file->symbols, &file->module.info, names);
    module_symbols_describe(file->symbols, names);
}

static void name_from_recording(const struct name_cache *cache, struct recorded_module module,
                                const wanted_vec *wanted) {
    /* Or a vmlinux would be read anew for every recording. */
    module.info.identity = (struct identity){IDENTITY_NONE};
    struct module_symbols *symbols = module_symbols_open(&module, &cache->options, NULL);
    module_symbols_add_names(symbols, wanted->items, wanted->len, module.names);
    module_symbols_describe(symbols, module.names);
    module_symbols_close(symbols);
}

static int latest_first(const void *a, const void *b) {
    const struct cached_file *const *one = a, *const *other = b;
    return COMPARE((*other)->last_used, (*one)->last_used);
}

static void close_idle_files(struct name_cache *cache) {
    if (cache->files.len > 1)
        qsort(cache->files.items, cache->files.len, sizeof(struct cached_file *), latest_first);
    size_t kept = IDLE_FILE_LIMIT;
    vec_for_each (file, &cache->files)
        kept += (*file)->last_used == cache->recordings;
    while (cache->files.len > kept)
        close_file(cache->files.items[--cache->files.len]);
}

void name_cache_resolve(struct name_cache *cache, struct recording *recording) {
    cache->recordings++;
    AUTO_FREE wanted_vec *wanted = memory_new(recording->modules.len, sizeof *wanted);
    vec_for_each (frame, &recording->frames)
        vec_push(&wanted[frame->module],
                 (struct wanted_offset){frame->offset, frame->into_function});
    wanted_vec *leaves = timer_leaves_find(recording);
    for (size_t i = 0; i < recording->modules.len; i++) {
        struct recorded_module *module = &recording->modules.items[i];
        module->names = names_new();
        vec_sort(&wanted[i], wanted_offset_order);
        bool is_file = module->info.kind != MODULE_KERNEL && module->info.identity.size;
        if (wanted[i].len && is_file) {
            struct cached_file *file = find_file(cache, module);
            file->last_used = cache->recordings;
            name_from_file(file, &wanted[i], &leaves[i], module->names);
        } else if (wanted[i].len) {
            name_from_recording(cache, *module, &wanted[i]);
        }
        vec_free(&wanted[i]);
    }
    timer_leaves_free(recording, leaves);
    close_idle_files(cache);
}
