/* What resolving found out about the frames of one module. */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"

/* The best source of names that was found. These numbers are stored in recordings. */
enum names_level {
    NAMES_NO_FILE = 0,  /* no file that matches the module */
    NAMES_STRIPPED = 1, /* exported symbols at most */
    NAMES_SYMBOLS = 2,  /* a symbol table, but no lines */
    NAMES_LINES = 3,
};

enum function_flag {
    FUNCTION_UNNAMED = 1 << 0, /* its name is MODULE+0xSTART */
    FUNCTION_UNOPTIMISED = 1 << 1,
};

/* `name`, `file`, `owner`, `unit` and `other_names` are numbers in `strings`, where 0 is "". */
struct named_function {
    uint32_t name;       /* demangled in full */
    uint32_t file, line; /* of its declaration */
    uint32_t owner;      /* the kernel module that holds it */
    uint32_t flags;
    uint64_t start, size; /* of its code, as an offset; size is 0 if not known or only inlined */

    /* Within one build, functions of one name are the same if their tags are. A tag is a hash of
     * the function's symbol, declaration or address; 0 if only the name is known. */
    uint32_t tag;
    /* If not 0, it has no declaration: its code was seen on the lines from `line` to this one. */
    uint32_t last_line;
    uint32_t unit;        /* the source file that a static function's symbol is listed under */
    uint32_t other_names; /* of the functions folded into this code, each ending in a newline */
};

/* A line within a function. */
struct place {
    uint32_t function; /* in `functions` */
    uint32_t file, line;
};

/* Whether an instruction is in a loop that waits for another thread. These numbers are stored in
 * recordings. */
enum spin_kind {
    SPIN_NONE = 0,
    SPIN_LOOP = 1,
    SPIN_ATTEMPT = 2,      /* the loop pauses, but also writes, as in trying to take a lock */
    SPIN_BARE_ATTEMPT = 3, /* it does nothing but try to take a lock */
};

/* Its places run from the innermost inlined function out to the function that holds the code.
 * There is at least one. */
struct named_offset {
    uint64_t offset;
    uint32_t first_place, place_count;
    enum spin_kind spin;
    /* If not 0, a timer's sample here was spent on the instruction at this distance, which is the
     * only one that can have run before it. */
    int32_t earlier;
};

enum {
    INLINE_DEPTH_LIMIT = 1024
};

struct names {
    enum names_level level;
    uint32_t origin;  /* the file that the names came from */
    uint32_t problem; /* what went wrong on the way, such as a rebuilt file or broken DWARF */
    struct interner strings;
    VEC(struct named_function) functions;
    VEC(struct place) places;
    VEC(struct named_offset) offsets; /* ascending */
};

struct names *names_new(void);
void names_free(struct names *names);
const struct named_offset *names_find(const struct names *names, uint64_t offset);

void names_encode(const struct names *names, struct buffer *out);
/* NULL if the bytes are not valid. */
struct names *names_decode(struct cursor *in);
/* Like names_decode. A few bytes can stand for very many places, so past `place_limit` it gives up
 * and sets
 * `*too_many`. */
struct names *names_decode_within(struct cursor *in, uint64_t place_limit, bool *too_many);
