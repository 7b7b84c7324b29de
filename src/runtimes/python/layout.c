#include "runtimes/python/layout.h"

#include "base/memory.h"

#include <string.h>

enum {
    FIRST_TO_PUBLISH = 13,
    FINAL_RELEASE = 0xf0,
    RELEASE_CANDIDATE = 0xc, /* the structures do not change from here on */
};

static const struct python_layout layouts[] = {
    {
        .minor = 9,
        .runtime = {.interpreters = 32, .gil = 352},
        .interpreter = {.next = 0, .threads = 8, .is_collecting = 816},
        .thread = {.id = 256, .pthread = 176, .frame = 24},
        .frame = {.previous = 24, .code = 32, .instruction = 104, .locals = 360},
        .code = {.name = 112, .file = 104, .first_line = 40, .lines = 120},
        .function = {.code = 16, .qualified_name = 104},
        .ascii_text = 48,
        .compact_text = 72,
    },
    {
        .minor = 10,
        .runtime = {.interpreters = 32, .gil = 352},
        .interpreter = {.next = 0, .threads = 8, .is_collecting = 816},
        .thread = {.id = 256, .pthread = 176, .frame = 24},
        .frame = {.previous = 24, .code = 32, .instruction = 96, .locals = 352},
        .code = {.name = 112, .file = 104, .first_line = 40, .lines = 120},
        .function = {.code = 48, .qualified_name = 40},
        .ascii_text = 48,
        .compact_text = 72,
    },
    {
        .minor = 11,
        .runtime = {.interpreters = 40, .gil = 360},
        .interpreter = {.next = 0, .threads = 16, .is_collecting = 848},
        .thread = {.id = 240, .pthread = 152, .native_id = 160, .frame = 56},
        .cframe = {.frame = 8, .previous = 16},
        .frame = {.previous = 48, .code = 32, .instruction = 56, .locals = 72},
        .code = {.name = 128, .file = 112, .first_line = 72, .lines = 136, .bytecode = 184},
        .shared_keys = 872,
        .ascii_text = 48,
        .compact_text = 72,
    },
    {
        .minor = 12,
        .runtime = {.interpreters = 40},
        .interpreter = {.next = 0, .threads = 72, .is_collecting = 312, .gil = 384},
        .thread = {.id = 224, .pthread = 136, .native_id = 144, .frame = 56},
        .cframe = {.frame = 0, .previous = 8},
        .frame = {.previous = 8, .code = 0, .instruction = 56, .owner = 70, .locals = 72},
        .code = {.name = 128,
                 .file = 112,
                 .first_line = 68,
                 .lines = 136,
                 .bytecode = 192,
                 .version = 92},
        .shared_keys = 880,
        .ascii_text = 40,
        .compact_text = 56,
    },
    {
        .minor = 13,
        .thread = {.id = 224, .pthread = 152, .native_id = 160, .frame = 72},
        .frame = {.previous = 8, .code = 0, .instruction = 56, .owner = 70, .locals = 72},
        .code = {.name = 128,
                 .file = 112,
                 .first_line = 68,
                 .lines = 136,
                 .bytecode = 200,
                 .version = 92},
        .shared_keys = 880,
        .ascii_text = 40,
        .compact_text = 56,
    },
    {
        .minor = 14,
        .thread = {.id = 224, .pthread = 152, .native_id = 160, .frame = 72},
        .frame = {.previous = 8, .code = 0, .instruction = 56, .owner = 74, .locals = 80},
        .code = {.name = 128,
                 .file = 112,
                 .first_line = 68,
                 .lines = 136,
                 .bytecode = 208,
                 .version = 92},
        .shared_keys = 880,
        .ascii_text = 40,
        .compact_text = 56,
    },
    {
        .minor = 15,
        .thread = {.id = 248, .pthread = 176, .native_id = 184, .frame = 72},
        .frame = {.previous = 8, .code = 0, .instruction = 56, .owner = 74, .locals = 80},
        .code = {.name = 128,
                 .file = 112,
                 .first_line = 68,
                 .lines = 136,
                 .bytecode = 208,
                 .version = 92},
        .shared_keys = 888,
        .ascii_text = 40,
        .compact_text = 56,
    },
};

/* The states of the runtime and of an interpreter are large, and depend on the processor and on how
 * Python was built. These are the words of _Py_DebugOffsets that describe them, from 3.13 on. */
static const struct published_words {
    uint8_t interpreters, next, threads, gil, gc, collecting_in_gc;
} published_words[] = {
    {.interpreters = 5, .next = 8, .threads = 9, .gil = 14, .gc = 10, .collecting_in_gc = 72},
    {.interpreters = 5, .next = 8, .threads = 9, .gil = 15, .gc = 11, .collecting_in_gc = 82},
    {.interpreters = 5, .next = 8, .threads = 9, .gil = 15, .gc = 11, .collecting_in_gc = 95},
};

static void make_free_threaded(struct python_layout *layout) {
    layout->longer_head = 16;
    uint16_t *in_objects[] = {
        &layout->code.name,   &layout->code.file,     &layout->code.first_line,
        &layout->code.lines,  &layout->code.bytecode, &layout->code.version,
        &layout->shared_keys, &layout->ascii_text,    &layout->compact_text,
    };
    for (size_t i = 0; i < ARRAY_LEN(in_objects); i++)
        *in_objects[i] = (uint16_t)(*in_objects[i] + layout->longer_head);
    if (layout->minor == 13)
        return;
    layout->frame.copy = 72;
    layout->frame.owner = 78;
    layout->code.copies = 224;
    layout->code.bytecode = 232;
}

uint32_t python_version(const struct python_signs *signs) {
    uint32_t minor = signs->has_3_10 ? 10 : signs->has_3_9 ? 9 : 0;
    return signs->stated_version ?: minor ? 3U << 24 | minor << 16 | FINAL_RELEASE : 0;
}

bool python_layout_find(const struct python_signs *signs, struct python_layout *layout) {
    uint32_t version = python_version(signs), minor = python_minor(version);
    const uint64_t *published = signs->published;
    if (version >> 24 != 3 || minor < PYTHON_OLDEST_MINOR || minor > PYTHON_NEWEST_MINOR ||
        (version >> 4 & 0xf) < RELEASE_CANDIDATE)
        return false;
    *layout = layouts[minor - PYTHON_OLDEST_MINOR];
    /* Up to 3.12, a build that traces references has more fields in every object. */
    if (minor < FIRST_TO_PUBLISH)
        return !signs->forgets_references;
    if (memcmp(published, "xdebugpy", sizeof *published) != 0 ||
        (published[PUBLISHED_IS_FREE_THREADED] && minor > PYTHON_NEWEST_FREE_THREADED))
        return false;
    if (published[PUBLISHED_IS_FREE_THREADED])
        make_free_threaded(layout);
    const struct published_words *at = &published_words[minor - FIRST_TO_PUBLISH];
    layout->runtime.interpreters = (uint16_t)published[at->interpreters];
    layout->interpreter.next = (uint16_t)published[at->next];
    layout->interpreter.threads = (uint16_t)published[at->threads];
    layout->interpreter.gil = (uint16_t)published[at->gil];
    layout->interpreter.is_collecting =
        (uint16_t)(published[at->gc] + published[at->collecting_in_gc]);
    return true;
}
