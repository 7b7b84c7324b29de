#include "recording/recording.h"

#include "base/file_rights.h"
#include "recording/record_type.h"
#include "recording/secrets/command_line.h"

#define AS_ADDRESS(name) &name##_type,
const struct record_type *const record_types[] = {RECORD_TYPES(AS_ADDRESS) NULL};

void renumbering_free(struct renumbering *numbers) {
    for (enum id_kind kind = 0; kind < ID_KINDS; kind++)
        vec_free(&numbers->ids[kind]);
}

void recording_renumber(struct recording *recording, const struct renumbering *numbers) {
    for (const struct record_type *const *type = record_types; *type; type++)
        if ((*type)->renumber)
            (*type)->renumber(recording, numbers);
}

void recording_set_owner(struct recording *recording, uint32_t owner) {
    uint32_t namer = file_namer(owner);
    vec_for_each (module, &recording->modules)
        module->namer = namer;
}

void recording_drop_arguments(struct recording *recording) {
    command_line_drop_arguments(&recording->run, &recording->arena);
    vec_for_each (process, &recording->processes)
        process->command = "";
}

void recording_free(struct recording *recording) {
    if (!recording)
        return;
    for (const struct record_type *const *type = record_types; *type; type++)
        if ((*type)->free)
            (*type)->free(recording);
    vec_free(&recording->attachments);
    arena_free(&recording->arena);
    arena_free(&recording->module_arena);
    free(recording);
}
