#include "track/runtimes/places.h"

#include "base/interner.h"

enum {
    TEXT_LIMIT = 1024,         /* bytes of a name or a path that are kept */
    MEMORY_LIMIT = 128 << 20,  /* some 600,000 places */
    BYTES_FOR_EACH_PLACE = 112 /* in `all` and in `numbers` */
};

struct runtime_places {
    VEC(struct runtime_place) all; /* their strings are in `texts` */
    DICT(uint32_t) numbers;
    struct interner texts, notes;
    size_t bytes;
};

struct runtime_places *runtime_places_new(void) {
    struct runtime_places *places = memory_new(1, sizeof *places);
    vec_push(&places->all, (struct runtime_place){.name = "[too many functions]", .file = ""});
    return places;
}

void runtime_places_free(struct runtime_places *places) {
    if (!places)
        return;
    vec_free(&places->all);
    dict_free(&places->numbers);
    interner_free(&places->texts);
    interner_free(&places->notes);
    free(places);
}

static struct span limited(const char *text) {
    return key_bytes(text ?: "", text ? strnlen(text, TEXT_LIMIT) : 0);
}

static const char *keep_text(struct runtime_places *places, struct span text) {
    return interned(&places->texts, intern_n(&places->texts, (const char *)text.data, text.size));
}

uint64_t runtime_places_add(struct runtime_places *places, struct runtime_place place) {
    struct span name = limited(place.name), file = limited(place.file);
    struct span numbers = KEY_NUMBERS(place.line, place.declared_line, name.size);
    const uint32_t *known = dict_find(&places->numbers, numbers, name, file);
    if (known || places->bytes > MEMORY_LIMIT)
        return known ? *known : 0;
    places->bytes += BYTES_FOR_EACH_PLACE + name.size + file.size;
    place.name = keep_text(places, name);
    place.file = keep_text(places, file);
    vec_push(&places->all, place);
    return *dict_insert(&places->numbers, NULL, numbers, name, file) =
               (uint32_t)places->all.len - 1;
}

void runtime_places_write(const struct runtime_places *places, uint64_t number,
                          struct writer *writer, uint32_t module) {
    const struct runtime_place *place = &places->all.items[number];
    writer_symbol(writer, &(struct symbol_info){.module = module,
                                                .offset = number,
                                                .size = 1,
                                                .name = place->name,
                                                .owner = "",
                                                .file = place->file,
                                                .line = place->line,
                                                .declared_line = place->declared_line});
}

bool runtime_places_is_first_note(struct runtime_places *places, const char *text) {
    size_t known = places->notes.strings.len;
    return intern(&places->notes, text) == known;
}
