/* The bytes of a source file as numbered lines of UTF-8. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

enum {
    SOURCE_SIZE_LIMIT = 32 << 20,
    SOURCE_LINE_LIMIT = 2000, /* bytes; the rest of a line is cut off */
};

struct source_text {
    struct span content;
    u32_vec starts; /* of each line */
};

/* Whether the bytes are text in some 8-bit encoding. */
bool source_is_text(struct span content);
/* Counts lines as the compiler did: LF and CRLF end one, and in the C family so does a lone CR.
 * Passes over a byte order mark. `content` is less than 4 GB, and outlives the result. */
struct source_text source_text_split(struct span content, bool lone_cr_ends_line);
/* Appends a line, counting from 1. Bytes that are not UTF-8 are taken as Windows-1252, which
 * includes Latin-1. Tabs stay. */
void source_text_add_line(const struct source_text *text, uint32_t number, struct buffer *out);
void source_text_free(struct source_text *text);
