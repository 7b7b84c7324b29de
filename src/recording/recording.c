#include "recording/recording.h"

#include "base/file_rights.h"

void recording_set_owner(struct recording *recording, uint32_t owner) {
    uint32_t namer = file_namer(owner);
    vec_for_each (module, &recording->modules)
        module->namer = namer;
}

void recorded_module_free(struct recorded_module *module) {
    vec_free(&module->info.segments);
    vec_free(&module->symbols);
    names_free(TAKE(module->names));
}

void recording_free(struct recording *recording) {
    if (!recording)
        return;
    vec_for_each (module, &recording->modules)
        recorded_module_free(module);
    samples_free(&recording->samples);
    void *blocks[] = {
        recording->usage.events.items,  recording->events.items,
        recording->weight_excess.items, recording->notes.items,
        recording->locks.items,         recording->processes.items,
        recording->threads.items,       recording->modules.items,
        recording->frames.items,        recording->stacks.items,
        recording->attachments.items,   recording->accesses.items,
        recording->bursts.items,        recording->raw_stack_chunks.items,
    };
    for (size_t i = 0; i < ARRAY_LEN(blocks); i++)
        free(blocks[i]);
    wait_totals_free(&recording->wait_totals);
    interner_free(&recording->mapped_paths);
    arena_free(&recording->arena);
    arena_free(&recording->module_arena);
    free(recording);
}
