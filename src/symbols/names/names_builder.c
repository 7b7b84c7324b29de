#include "symbols/names/names_builder.h"

static uint32_t *index_of(struct names_builder *builder, const struct named_function *function,
                          bool *added) {
    return dict_insert(&builder->functions, added,
                       KEY_NUMBERS(map_pair(function->name, function->file),
                                   map_pair(function->line, function->owner), function->flags,
                                   function->start, function->size,
                                   map_pair(function->tag, function->last_line),
                                   map_pair(function->unit, function->other_names)));
}

void names_builder_start(struct names_builder *builder, struct names *names) {
    *builder = (struct names_builder){
        .names = names, .first_place = names->places.len, .old_offsets = names->offsets.len};
    for (uint32_t i = 0; i < names->functions.len; i++)
        *index_of(builder, &names->functions.items[i], NULL) = i;
}

static int compare_offsets(const void *a, const void *b) {
    return COMPARE(((const struct named_offset *)a)->offset,
                   ((const struct named_offset *)b)->offset);
}

void names_builder_finish(struct names_builder *builder) {
    if (builder->old_offsets && builder->names->offsets.len > builder->old_offsets)
        vec_sort(&builder->names->offsets, compare_offsets);
    dict_free(&builder->functions);
}

bool names_builder_had(const struct names_builder *builder, uint64_t offset) {
    struct names old = {.offsets = {builder->names->offsets.items, builder->old_offsets}};
    return names_find(&old, offset);
}

uint32_t names_builder_string(struct names_builder *builder, const char *text) {
    return text ? intern(&builder->names->strings, text) : 0;
}

void names_builder_place(struct names_builder *builder, const struct named_function *function,
                         uint32_t file, uint32_t line) {
    struct names *names = builder->names;
    bool added;
    uint32_t *index = index_of(builder, function, &added);
    if (added) {
        *index = (uint32_t)names->functions.len;
        vec_push(&names->functions, *function);
    }
    vec_push(&names->places, (struct place){*index, file, line});
}

void names_builder_offset(struct names_builder *builder, uint64_t offset) {
    struct names *names = builder->names;
    vec_push(&names->offsets,
             (struct named_offset){offset, (uint32_t)builder->first_place,
                                   (uint32_t)(names->places.len - builder->first_place)});
    builder->first_place = names->places.len;
}

void names_builder_copy(struct names_builder *builder, const struct names *from,
                        const struct named_offset *at) {
    for (uint32_t i = 0; i < at->place_count; i++) {
        const struct place *place = &from->places.items[at->first_place + i];
        struct named_function function = from->functions.items[place->function];
        uint32_t *strings[] = {&function.name, &function.file, &function.owner, &function.unit,
                               &function.other_names};
        for (size_t field = 0; field < ARRAY_LEN(strings); field++)
            if (*strings[field])
                *strings[field] =
                    names_builder_string(builder, interned(&from->strings, *strings[field]));
        names_builder_place(builder, &function,
                            names_builder_string(builder, interned(&from->strings, place->file)),
                            place->line);
    }
    names_builder_offset(builder, at->offset);
    vec_last(&builder->names->offsets)->earlier = at->earlier;
}
