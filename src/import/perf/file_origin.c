#include "import/perf/file_origin.h"

static struct tracked_module *find_module(struct origin *origin, struct modules *modules,
                                          enum module_kind kind, const struct map_event *event,
                                          uint32_t parent_pid) {
    bool is_new;
    struct tracked_module *module = modules_find_or_add(modules, kind, event, &is_new);
    if (is_new) {
        perf_binaries_find(((struct file_origin *)origin)->binaries, event, module);
        module->module.image = module->file.image;
    }
    return module;
}

static void note_module(struct origin *origin, const struct tracked_module *module) {
    if (module->is_unchecked)
        intern(&((struct file_origin *)origin)->unchecked_paths, module->path);
}

static void name_frame(struct origin *origin, struct kernel_code *kernel,
                       const struct tracked_module *module, uint64_t offset) {
    struct file_origin *file = (struct file_origin *)origin;
    vec_push(module->module.kind == MODULE_KERNEL ? &file->kernel_frames : &file->jit_frames,
             (struct nameless_frame){
                 .address = offset, .module = module->recorded_id, .pid = module->pid});
}

struct file_origin file_origin_make(struct perf_binaries *binaries, size_t chain_limit) {
    static const struct origin_operations operations = {
        .find_module = find_module,
        .note_module = note_module,
        .name_frame = name_frame,
    };
    return (struct file_origin){.origin = {.operations = &operations, .chain_limit = chain_limit},
                                .binaries = binaries};
}

void file_origin_free(struct file_origin *origin) {
    vec_free(&origin->kernel_frames);
    vec_free(&origin->jit_frames);
    interner_free(&origin->unchecked_paths);
}
