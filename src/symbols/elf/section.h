/* The content of an ELF section, decompressed only when it is read and only as far. A large one
 * of a file on disk is decompressed once, and comes from the user's cache afterwards. */
#pragma once

#include "symbols/find/derived_cache.h"

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_ZLIB,
    COMPRESSION_ZSTD,
    COMPRESSION_XZ,
};

/* `{0}` is an empty section. */
struct section {
    struct span stored;
    enum compression compression;
    uint64_t size; /* once decompressed */
    bool damaged;  /* it cannot be decompressed further than `ready` */
    uint8_t *bytes;
    size_t ready;
    void *stream;
    const char *file_key;  /* identifies the file to the cache; NULL keeps the section out of it */
    struct derived cached; /* if it came from there, `bytes` is its content */
};

/* The first `size` bytes or more; fewer only if there are no more. Bytes never move, and stay
 * valid until section_free. */
struct span section_prefix(struct section *section, uint64_t size);
/* Like section_prefix. If that takes long, another thread decompresses `companions` meanwhile:
 * other sections that will be needed too, ending with NULL. */
void section_prepare(struct section *section, uint64_t size, struct section **companions);
void section_free(struct section *section);

static inline struct span section_bytes(struct section *section) {
    return section_prefix(section, section->size);
}

/* The string at `offset`, or NULL if it does not end within the section. */
const char *section_string(struct section *section, uint64_t offset);
