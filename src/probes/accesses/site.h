/* An instruction that touches memory, as data. Decoding one takes a disassembler, which comes from
 * a later layer. */
#pragma once

#include "base/arena.h"
#include "base/dict.h"
#include "image/image.h"
#include "recording/access.h"

enum {
    NO_REGISTER = -1
};

enum site_kind {
    SITE_NONE,    /* it touches no memory */
    SITE_UNCLEAR, /* it cannot be told which instruction ran, or which address it used */
    SITE_THREAD_LOCAL,
    SITE_OPERAND, /* the address is base + index * scale + displacement */
};

/* Registers have their DWARF numbers. */
struct access_site {
    enum site_kind kind;
    uint8_t back;        /* how many bytes before the sampled address the instruction starts */
    uint8_t size, flags; /* as in struct access */
    int8_t base, index;
    uint8_t scale;
    bool is_relative;  /* the displacement counts from the start of the instruction */
    bool overwrites;   /* its base or its index, so that only a burst has the address */
    bool is_bypassed;  /* a jump also leads past it, so it need not have run */
    int8_t moves_base; /* by so much, as a push or a pop does */
    int64_t displacement;
    struct loop_traits loop;
};

/* What a decoder keeps between calls. `{0}` is empty, and its owner frees both members. */
struct decoder_memory {
    DICT(void *) by_function;
    struct arena arena;
};

/* Describes the instruction that ran last before `address` or, if `is_precise`, the one at it.
 * No other image may ever have that `id`. */
typedef struct access_site site_decoder(struct decoder_memory *memory, struct image *image,
                                        uint32_t id, uint64_t address, bool is_precise);
