#include "compat/oprofile/sources.h"

#include "analysis/annotate/code.h"
#include "symbols/source/file.h"

void sources_expect(struct sources *sources, uint32_t module, const struct function_code *code) {
    struct map_entry *entry = map_insert(&sources->requests, module, NULL);
    if (!entry->pointer)
        entry->pointer = memory_new(1, sizeof(struct source_requests));
    source_requests_add(entry->pointer, code);
}

static struct source *from_disk(struct sources *sources, uint32_t module, const char *path,
                                const struct source *held) {
    struct source_requests *requests = map_pointer(&sources->requests, module);
    struct source_request *request = NULL;
    for (size_t i = 0; requests && !request && i < requests->files.len; i++)
        request =
            strcmp(requests->files.items[i].path, path) == 0 ? &requests->files.items[i] : NULL;
    if (!request)
        return NULL;
    request->wants_all = true;
    /* The owner that a recording states is only as good as the recording's own. */
    const struct recorded_module *recorded =
        sources->set->sessions.profile->modules.items[module].recorded;
    requests->owner = recorded->namer ?: requests->owner;
    AUTO(arena_free) struct arena arena = {0};
    struct resolve_options search = sources->set->sessions.search;
    search.source_folders = *sources->search_dirs;
    vec_for_each (base, sources->base_dirs) {
        vec_for_each (folder, sources->search_dirs) {
            AUTO_FREE char *map = string_format("%s=%s", *base, *folder);
            vec_push(&search.source_maps, arena_string(&arena, map));
        }
    }
    enum source_problem problem;
    struct source *source =
        source_read(requests, request,
                    &(struct source_search){
                        .options = &search, .binary = recorded->info.path, .recorded = held},
                    &problem);
    vec_free(&search.source_maps);
    return source;
}

static struct found_source choose(struct sources *sources, uint32_t module, const char *path) {
    AUTO_VEC u32_vec modules = modules_of_build(sources->set->sessions.profile, module);
    struct source *held = saved_source(sources->set->sessions.profile, &modules, path);
    struct source *on_disk = from_disk(sources, module, path, held);
    if (held && !held->lines.len) {
        if (!on_disk)
            caveats_add(&sources->warnings, "source-not-saved",
                        "--search-dirs with the source that was built, or `scorch resolve FILE "
                        "--sources` where the samples were taken",
                        "%s is gone or has changed, and its text is not saved with the samples",
                        path);
        else if (on_disk->hash != held->hash && on_disk->state == SOURCE_PLAUSIBLE)
            on_disk->state = SOURCE_NEWER;
        source_free(TAKE(held));
    }
    bool is_whole =
        on_disk && (!held || on_disk->hash == held->hash || on_disk->state == SOURCE_VERIFIED);
    source_free(is_whole ? held : on_disk);
    struct found_source found = {is_whole ? on_disk : held, is_whole};
    if (found.source && !is_whole)
        caveats_add(
            &sources->warnings, "source-embedded", "--search-dirs with the source that was built",
            "%s is gone or has changed; showing the lines that were saved with the samples", path);
    if (found.source && found.source->state >= SOURCE_NEWER)
        caveats_add(&sources->warnings, "source-newer", "rebuild and record again",
                    "%s has changed since the build, so its lines may not be the ones that ran",
                    path);
    return found;
}

struct found_source sources_find(struct sources *sources, uint32_t module, const char *path) {
    uint32_t number = intern(&sources->paths, path);
    if (number == sources->found.len)
        vec_push(&sources->found, choose(sources, module, path));
    return sources->found.items[number];
}

void sources_free(struct sources *sources) {
    for (struct map_entry *entry = NULL; (entry = map_next(&sources->requests, entry));) {
        source_requests_free(entry->pointer);
        free(entry->pointer);
    }
    map_free(&sources->requests);
    interner_free(&sources->paths);
    vec_for_each (found, &sources->found)
        source_free(found->source);
    vec_free(&sources->found);
    caveats_free(&sources->warnings);
}
