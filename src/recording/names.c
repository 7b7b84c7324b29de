#include "recording/names.h"

#include "recording/fields.h"

struct names *names_new(void) {
    struct names *names = memory_new(1, sizeof *names);
    intern(&names->strings, "");
    return names;
}

void names_free(struct names *names) {
    if (!names)
        return;
    interner_free(&names->strings);
    vec_free(&names->functions);
    vec_free(&names->places);
    vec_free(&names->offsets);
    free(names);
}

const struct named_offset *names_find(const struct names *names, uint64_t offset) {
    /* Every frame of every file is looked up, in no order, so the steps must not branch. */
    const struct named_offset *at = names->offsets.items;
    for (size_t left = names->offsets.len; left > 1; left -= left / 2)
        at += at[left / 2].offset <= offset ? left / 2 : 0;
    return names->offsets.len && at->offset == offset ? at : NULL;
}

static bool same_place(const struct place *a, const struct place *b) {
    return a->function == b->function && a->file == b->file && a->line == b->line;
}

/* The place `depth` steps in from the outermost. */
static const struct place *outer_place(const struct names *names, const struct named_offset *at,
                                       uint32_t depth) {
    return &names->places.items[at->first_place + at->place_count - 1 - depth];
}

/* Neighbouring offsets mostly share their outer places, so only those that differ are stored. */
static void encode_offsets(const struct names *names, struct buffer *out) {
    buffer_add_uleb(out, names->offsets.len);
    const struct named_offset none = {0}, *last = &none;
    vec_for_each (at, &names->offsets) {
        uint32_t shared = 0;
        while (shared < at->place_count && shared < last->place_count &&
               same_place(outer_place(names, at, shared), outer_place(names, last, shared)))
            shared++;
        buffer_add_uleb(out, at->offset - last->offset);
        buffer_add_uleb(out, shared);
        buffer_add_uleb(out, at->place_count - shared);
        for (uint32_t i = 0; i < at->place_count - shared; i++) {
            const struct place *place = &names->places.items[at->first_place + i];
            buffer_add_uleb(out, place->function);
            buffer_add_uleb(out, place->file);
            buffer_add_uleb(out, place->line);
        }
        last = at;
    }
}

static void encode_spins(const struct names *names, struct buffer *out) {
    AUTO(buffer_free) struct buffer pairs = {0};
    for (size_t i = 0; i < names->offsets.len; i++) {
        if (names->offsets.items[i].spin == SPIN_NONE)
            continue;
        buffer_add_uleb(&pairs, i);
        buffer_add_uleb(&pairs, names->offsets.items[i].spin);
    }
    buffer_add_blob(out, buffer_span(&pairs));
}

static void encode_earlier(const struct names *names, struct buffer *out) {
    AUTO(buffer_free) struct buffer distances = {0};
    size_t needed = 0;
    vec_for_each (at, &names->offsets) {
        buffer_add_uleb(&distances, step_encode((uint64_t)(int64_t)at->earlier, &(uint64_t){0}));
        needed = at->earlier ? distances.len : needed;
    }
    distances.len = needed;
    buffer_add_blob(out, buffer_span(&distances));
}

void names_encode(const struct names *names, struct buffer *out) {
    buffer_add_uleb(out, names->strings.strings.len - 1);
    for (uint32_t i = 1; i < names->strings.strings.len; i++) {
        const char *text = interned(&names->strings, i);
        buffer_add(out, text, strlen(text) + 1);
    }
    buffer_add_uleb(out, names->level);
    buffer_add_uleb(out, names->origin);
    buffer_add_uleb(out, names->problem);
    buffer_add_uleb(out, names->functions.len);
    vec_for_each (function, &names->functions) {
        const uint64_t numbers[] = {function->name,  function->file,  function->line,
                                    function->owner, function->flags, function->start,
                                    function->size};
        for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
            buffer_add_uleb(out, numbers[i]);
    }
    encode_offsets(names, out);
    buffer_add_uleb(out, names->functions.len);
    vec_for_each (function, &names->functions) {
        const uint64_t numbers[] = {function->tag, function->last_line, function->unit,
                                    function->other_names};
        for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
            buffer_add_uleb(out, numbers[i]);
    }
    encode_spins(names, out);
    encode_earlier(names, out);
}

static void decode_functions(struct cursor *in, struct names *names) {
    size_t strings = names->strings.strings.len;
    for (uint64_t count = cursor_uleb(in); count && !in->failed; count--) {
        struct named_function function = {.name = (uint32_t)read_below(in, strings)};
        function.file = (uint32_t)read_below(in, strings);
        function.line = (uint32_t)cursor_uleb(in);
        function.owner = (uint32_t)read_below(in, strings);
        function.flags = (uint32_t)cursor_uleb(in);
        function.start = cursor_uleb(in);
        function.size = cursor_uleb(in);
        vec_push(&names->functions, function);
    }
}

static void decode_offsets(struct cursor *in, uint64_t place_limit, struct names *names) {
    struct named_offset last = {0};
    for (uint64_t count = cursor_uleb(in); count && !in->failed; count--) {
        struct named_offset at = {last.offset + cursor_uleb(in), (uint32_t)names->places.len};
        uint32_t shared = (uint32_t)read_below(in, last.place_count + 1);
        uint32_t own = (uint32_t)read_below(in, INLINE_DEPTH_LIMIT - shared + 1);
        at.place_count = shared + own;
        if (!at.place_count || (names->offsets.len && at.offset <= last.offset) ||
            names->places.len > place_limit)
            cursor_fail(in);
        for (; own && !in->failed; own--) {
            struct place place = {.function = (uint32_t)read_below(in, names->functions.len)};
            place.file = (uint32_t)read_below(in, names->strings.strings.len);
            place.line = (uint32_t)cursor_uleb(in);
            vec_push(&names->places, place);
        }
        while (shared && !in->failed)
            vec_push(&names->places, *outer_place(names, &last, --shared));
        vec_push(&names->offsets, at);
        last = at;
    }
}

static void decode_identities(struct cursor *in, struct names *names) {
    uint64_t count = read_below(in, names->functions.len + 1);
    for (uint64_t i = 0; i < count; i++) {
        struct named_function *function = &names->functions.items[i];
        function->tag = (uint32_t)cursor_uleb(in);
        function->last_line = (uint32_t)cursor_uleb(in);
        function->unit = (uint32_t)read_below(in, names->strings.strings.len);
        function->other_names = (uint32_t)read_below(in, names->strings.strings.len);
    }
}

static void decode_spins(struct cursor *in, struct names *names) {
    for (struct cursor pairs = cursor_of(cursor_blob(in)); pairs.left && !pairs.failed;) {
        uint64_t index = cursor_uleb(&pairs), kind = cursor_uleb(&pairs);
        if (index < names->offsets.len && kind <= SPIN_BARE_ATTEMPT)
            names->offsets.items[index].spin = (enum spin_kind)kind;
    }
}

static void decode_earlier(struct cursor *in, struct names *names) {
    struct cursor distances = cursor_of(cursor_blob(in));
    for (size_t i = 0; i < names->offsets.len && distances.left; i++)
        names->offsets.items[i].earlier =
            (int32_t)step_decode(cursor_uleb(&distances), &(uint64_t){0});
}

struct names *names_decode_within(struct cursor *in, uint64_t place_limit, bool *too_many) {
    struct names *names = names_new();
    for (uint64_t count = cursor_uleb(in), i = 1; i <= count && !in->failed; i++)
        if (intern(&names->strings, cursor_string(in)) != i)
            cursor_fail(in);
    names->level = (enum names_level)read_below(in, NAMES_LINES + 1);
    names->origin = (uint32_t)read_below(in, names->strings.strings.len);
    names->problem = (uint32_t)read_below(in, names->strings.strings.len);
    decode_functions(in, names);
    decode_offsets(in, place_limit, names);
    if (in->left)
        decode_identities(in, names);
    if (in->left)
        decode_spins(in, names);
    if (in->left)
        decode_earlier(in, names);
    *too_many = names->places.len > place_limit;
    if (!in->failed)
        return names;
    names_free(names);
    return NULL;
}

struct names *names_decode(struct cursor *in) {
    return names_decode_within(in, (1U << 18) + 4 * (uint64_t)in->left, &(bool){false});
}
