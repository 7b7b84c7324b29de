#include "track/runtimes/finder.h"

#include "base/clock.h"
#include "track/runtimes/places.h"

#define BUSY_INTERVAL (4 * MILLISECOND)
#define IDLE_INTERVAL (25 * MILLISECOND)
#define IDLE_AFTER (250 * MILLISECOND)

static void *study_of(struct tracked_module *module, const struct runtime_type *type) {
    if (!type->study)
        return NULL;
    vec_for_each (study, &module->studies)
        if (study->forget == type->forget)
            return study->facts;
    void *facts = type->study(module->module.image);
    vec_push(&module->studies, (struct module_study){.facts = facts, .forget = type->forget});
    return facts;
}

static void open_runtime(struct runtime like, const struct runtime *parent) {
    struct runtime *runtime = memory_new(1, sizeof *runtime);
    *runtime = like;
    runtime->tid = like.process->pid;
    runtime->state = NULL;
    runtime->study = study_of(like.module, like.type);
    runtime->state = like.type->open(runtime, parent);
    if (!runtime->state) {
        free(runtime);
        return;
    }
    vec_push(&like.process->runtimes, runtime);
    if (like.type->reads_late) {
        like.finder->late_readers++;
        like.finder->last_active = clock_now();
    }
}

static struct tracked_module *functions_of(struct runtime_finder *finder, size_t type) {
    while (finder->functions.len <= type)
        vec_push(&finder->functions, NULL);
    struct tracked_module **module = &finder->functions.items[type];
    if (!*module) {
        *module =
            modules_add(finder->modules, MODULE_INTERPRETED, finder->types[type]->module_name);
        (*module)->places = runtime_places_new();
    }
    return *module;
}

static bool has_runtime(const struct process *process, const struct runtime_type *type) {
    vec_for_each (runtime, &process->runtimes)
        if ((*runtime)->type == type)
            return true;
    return false;
}

static void ask_types(const struct runtime_finder *finder, struct tracked_module *module) {
    module->was_offered = true;
    for (size_t i = 0; finder->types[i]; i++)
        if (finder->types[i]->claims(module->module.image, module->path))
            module->claimed_by |= 1U << i;
}

/* A mapping begins at a page, which may be before its segment does. */
static bool find_bias(const struct mapping *mapping, uint64_t *bias) {
    uint64_t end = mapping->offset + (mapping->end - mapping->start);
    vec_for_each (segment, image_segments(mapping->module->image)) {
        if (segment->executable && segment->offset < end &&
            mapping->offset < segment->offset + segment->size) {
            *bias = mapping->start - mapping->offset + segment->offset - segment->address;
            return true;
        }
    }
    return false;
}

void runtime_finder_map(struct runtime_finder *finder, struct process *process,
                        const struct mapping *mapping) {
    struct tracked_module *module = tracked(mapping->module);
    if (!finder->types || module->module.kind != MODULE_FILE || !module->module.image)
        return;
    if (!module->was_offered)
        ask_types(finder, module);
    uint64_t bias;
    for (size_t i = 0; module->claimed_by >> i; i++)
        if (module->claimed_by >> i & 1 && !has_runtime(process, finder->types[i]) &&
            find_bias(mapping, &bias))
            open_runtime((struct runtime){.type = finder->types[i],
                                          .finder = finder,
                                          .process = process,
                                          .module = module,
                                          .bias = bias,
                                          .modules = finder->modules,
                                          .functions = functions_of(finder, i)},
                         NULL);
}

void runtime_finder_fork(const struct process *parent, struct process *child) {
    vec_for_each (inherited, &parent->runtimes) {
        struct runtime like = **inherited;
        like.process = child;
        open_runtime(like, *inherited);
    }
}

void runtime_finder_see(struct runtime_finder *finder, const struct process *process) {
    vec_for_each (runtime, &process->runtimes)
        if ((*runtime)->type->reads_late)
            finder->last_active = clock_now();
}

uint64_t runtime_finder_due(const struct runtime_finder *finder, uint64_t now) {
    if (!finder->late_readers)
        return UINT64_MAX;
    return now + (now < finder->last_active + IDLE_AFTER ? BUSY_INTERVAL : IDLE_INTERVAL);
}

void runtime_finder_mark_modules(struct runtime_finder *finder) {
    vec_for_each (module, &finder->functions)
        if (*module)
            (*module)->is_mapped = true;
}

void runtime_finder_free(struct runtime_finder *finder) {
    vec_for_each (module, &finder->functions)
        if (*module)
            runtime_places_free(TAKE((*module)->places));
    vec_free(&finder->functions);
}

void runtimes_close(runtime_vec *runtimes) {
    vec_for_each (runtime, runtimes) {
        (*runtime)->type->close(*runtime);
        (*runtime)->finder->late_readers -= (*runtime)->type->reads_late;
        free(*runtime);
    }
    vec_free(runtimes);
}
