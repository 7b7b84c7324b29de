#include "symbols/finish_stacks.h"

#include "recording/finished_stacks.h"
#include "symbols/find/module_files.h"

enum {
    USUAL_RECORD_SIZE = 1 << 20
};

struct unwound_module {
    struct module module; /* its id is the index in the recording */
    bool is_opened;
    struct module_files files;
    struct image *donor;
};

struct finisher {
    struct recording *recording;
    const struct resolve_options *options;
    struct debug_server *server;
    struct recording_index index;
    struct unwound_module *modules;
    struct rule_cache *rules;
    struct address_space space;
    struct frame *frames;
    VEC(struct finished_frame) stack;
    struct buffer record;
};

static void open_tables(struct finisher *finisher, struct unwound_module *unwound,
                        const struct recorded_module *recorded) {
    struct module_files *files = &unwound->files;
    module_files_find(files, recorded, finisher->options, finisher->server);
    if (files->binary)
        error_free(image_open(files->binary->bytes, &unwound->module.image));
    if (!unwound->module.image)
        return;
    const struct elf_file *richer = files->dwarf ? files->dwarf : files->symbols;
    if (richer && richer != files->binary)
        error_free(image_open(richer->bytes, &unwound->donor));
    if (unwound->donor)
        image_borrow_tables(unwound->module.image, unwound->donor);
    struct span debug_frame =
        elf_file_section_bytes(richer ? richer : files->binary, ".debug_frame");
    if (debug_frame.size)
        image_set_debug_frame(unwound->module.image, debug_frame);
}

static struct module *module_at(struct finisher *finisher, uint32_t index) {
    struct unwound_module *unwound = &finisher->modules[index];
    const struct recorded_module *recorded = &finisher->recording->modules.items[index];
    if (!unwound->is_opened) {
        unwound->is_opened = true;
        unwound->module = (struct module){index, recorded->info.kind};
        if (recorded->info.kind == MODULE_FILE || recorded->info.kind == MODULE_VDSO)
            open_tables(finisher, unwound, recorded);
    }
    return &unwound->module;
}

static struct walk unwind_raw(struct finisher *finisher, const struct raw_stack *raw) {
    finisher->space.mappings.len = 0;
    vec_for_each (mapping, &raw->mappings) {
        uint32_t index;
        if (recording_index_module(&finisher->index, mapping->module, &index))
            vec_push(&finisher->space.mappings,
                     (struct mapping){mapping->start, mapping->end, mapping->offset,
                                      module_at(finisher, index)});
    }
    return unwind(&raw->capture, &finisher->space, finisher->rules, finisher->frames,
                  STACK_DEPTH_LIMIT);
}

/* Puts the sample's present stack into `stack`, and returns how many frames are the kernel's. */
static size_t load_stack(struct finisher *finisher, size_t sample) {
    const struct recording *recording = finisher->recording;
    size_t in_kernel = 0;
    finisher->stack.len = 0;
    for (uint32_t at = recording->samples.stack[sample]; at >= STACK_END_COUNT;
         at = recording->stacks.items[at].parent) {
        const struct recorded_frame *frame =
            &recording->frames.items[recording->stacks.items[at].frame];
        const struct recorded_module *module = &recording->modules.items[frame->module];
        in_kernel += module->info.kind == MODULE_KERNEL;
        vec_push(&finisher->stack,
                 (struct finished_frame){module->id, frame->offset, frame->into_function});
    }
    return in_kernel;
}

static void attach_record(struct finisher *finisher) {
    struct recording *recording = finisher->recording;
    struct buffer *record = &finisher->record;
    if (!record->len)
        return;
    const char *copy = arena_copy(&recording->arena, record->items, record->len);
    vec_push(&recording->attachments,
             (struct attachment){RECORD_FINISHED_STACKS, {(const uint8_t *)copy, record->len}});
    record->len = 0;
}

static void finish_one(void *context, const struct raw_stack *raw) {
    struct finisher *finisher = context;
    size_t sample;
    if (!recording_index_sample(&finisher->index, raw->sample, &sample))
        return;
    size_t in_kernel = load_stack(finisher, sample), old_count = finisher->stack.len;
    struct walk walk = unwind_raw(finisher, raw);
    size_t count = in_kernel + walk.count;
    if ((walk.end != STACK_WHOLE && count <= old_count) || count > STACK_DEPTH_LIMIT)
        return;
    vec_resize(&finisher->stack, count);
    for (size_t i = 0; i < walk.count; i++) {
        const struct frame *frame = &finisher->frames[i];
        if (!frame->module)
            return;
        struct finished_frame *slot = &finisher->stack.items[in_kernel + i];
        uint64_t module = finisher->recording->modules.items[frame->module->id].id;
        /* Only the recorder could name JIT code, so such a frame stays as it had it, or nameless.
         */
        if (frame->module->kind != MODULE_ANONYMOUS)
            *slot = (struct finished_frame){module, frame->offset, frame->into_function};
        else if (slot->module != module)
            *slot = (struct finished_frame){module};
    }
    finished_stacks_add(&finisher->record, raw->sample, walk.end, finisher->stack.items, count);
    if (finisher->record.len > USUAL_RECORD_SIZE)
        attach_record(finisher);
}

static void finisher_free(struct finisher *finisher) {
    for (size_t i = 0; i < finisher->recording->modules.len; i++) {
        struct unwound_module *unwound = &finisher->modules[i];
        if (unwound->module.image)
            image_close(unwound->module.image);
        if (unwound->donor)
            image_close(unwound->donor);
        module_files_close(&unwound->files);
    }
    free(finisher->modules);
    free(finisher->frames);
    recording_index_free(&finisher->index);
    rule_cache_free(finisher->rules);
    address_space_free(&finisher->space);
    vec_free(&finisher->stack);
    buffer_free(&finisher->record);
}

void finish_stacks(struct recording *recording, const struct resolve_options *options,
                   struct debug_server *server) {
    if (!recording->raw_stack_chunks.len)
        return;
    AUTO(finisher_free)
    struct finisher finisher = {
        .recording = recording,
        .options = options,
        .server = server,
        .index = recording_index_make(recording),
        .modules = memory_new(recording->modules.len, sizeof *finisher.modules),
        .rules = rule_cache_new(),
        .frames = memory_resize(NULL, STACK_DEPTH_LIMIT, sizeof *finisher.frames),
    };
    size_t first = recording->attachments.len;
    progress_show(&options->progress, "finishing stacks", 0, 0);
    raw_stacks_visit(recording, finish_one, &finisher);
    attach_record(&finisher);
    finished_stacks_apply(recording, first);
}
