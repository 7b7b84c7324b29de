/* What a jitdump says of one piece of code besides its name: its bytes, lines and unwind tables.
 * Most pieces are never sampled, so this is read only on demand. */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"
#include "track/jit/jit_table.h"
#include "unwind/address_space.h"

/* It holds until the next. */
struct jit_line {
    uint32_t distance; /* from the start of the code */
    uint32_t file, line;
};

struct jit_piece {
    char *name;
    struct buffer bytes; /* empty if the dump lacks them, or they are more than CODE_SIZE_LIMIT */
    struct buffer tables;
    struct interner files;
    VEC(struct jit_line) lines; /* ascending */
    struct jit_line first_line; /* it stands for the declaration; line 0 if there is none */
    /* For the unwinder. The module has no image without bytes, and its id is the caller's to set.
     */
    struct module module;
    struct mapping mapping;
};

/* `code` is of `table`, which was read from `dump`. The dump may have changed since. */
struct jit_piece *jit_piece_read(const struct jit_table *table, const struct jit_code *code,
                                 struct span dump);
void jit_piece_free(struct jit_piece *piece);
/* About how much memory it takes. */
size_t jit_piece_size(const struct jit_piece *piece);

/* Line 0 if it is not known. */
struct jit_line jit_piece_line(const struct jit_piece *piece, uint32_t distance);

/* Where a piece stands in a recording. */
struct jit_listing {
    uint32_t module;
    uint64_t offset;
    uint32_t owner;           /* the user with whose rights its source may be read */
    uint64_t started_unix_ns; /* of the process */
};

/* Appends the content of a RECORD_CODE. The piece must have an image. */
void jit_piece_encode(const struct jit_piece *piece, struct jit_listing listing,
                      struct buffer *out);
