/* Which source file a line table meant, and perhaps some of its lines: the content of a
 * RECORD_SOURCE. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/vec.h"

/* These numbers are stored in recordings. */
enum source_state {
    SOURCE_PLAUSIBLE = 0, /* nothing speaks against it */
    SOURCE_VERIFIED = 1,  /* it has the checksum that the line table gives */
    SOURCE_NEWER = 2,     /* it was modified after the binary */
    SOURCE_DIFFERENT = 3, /* it fails the checksum */
};

/* Where the source of the hot functions is copied to. */
enum source_keeping {
    SOURCES_IN_CACHE,     /* the recording gets only its hashes */
    SOURCES_IN_RECORDING, /* and in the cache */
    SOURCES_NOWHERE,
};

#define SOURCE_KEY_SIZE 32

struct source_line {
    uint32_t number;
    const char *text; /* without its line ending */
};

struct source {
    uint64_t module;  /* its number in the file */
    const char *path; /* as the line table has it */
    enum source_state state;
    uint64_t hash;                 /* of the whole file, to tell whether more lines may be added */
    VEC(struct source_line) lines; /* ascending */
    bool has_key;
    uint8_t key[SOURCE_KEY_SIZE]; /* the whole file's SHA-256, by which the cache finds it */
    struct arena arena;
};

/* NULL if the line is not among those held. */
const char *source_line_text(const struct source *source, uint32_t number);

void source_encode(const struct source *source, struct buffer *out);
/* Whether a record is of this module and path. Cheap. */
bool source_record_is(struct span record, uint64_t module, const char *path);
/* NULL if the bytes are not valid. */
struct source *source_decode(struct span record);
void source_free(struct source *source);
