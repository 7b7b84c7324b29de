/* Adds offsets to a module's names, storing each function once. */
#pragma once

#include "base/dict.h"
#include "recording/names.h"

struct names_builder {
    struct names *names;
    DICT(uint32_t) functions; /* their indexes */
    size_t first_place;       /* of the offset that is being added */
    size_t old_offsets;
};

void names_builder_start(struct names_builder *builder, struct names *names);
/* Sorts the offsets, which names_find needs. */
void names_builder_finish(struct names_builder *builder);

/* Whether the names had `offset` at the start. */
bool names_builder_had(const struct names_builder *builder, uint64_t offset);
/* NULL counts as "". */
uint32_t names_builder_string(struct names_builder *builder, const char *text);
/* Add an offset's places from the innermost outwards, then the offset. Offsets must ascend. */
void names_builder_place(struct names_builder *builder, const struct named_function *function,
                         uint32_t file, uint32_t line);
void names_builder_offset(struct names_builder *builder, uint64_t offset);
/* Adds an offset as other names have it. */
void names_builder_copy(struct names_builder *builder, const struct names *from,
                        const struct named_offset *at);
