/* The outer shape of a file: a header, then compressed chunks that each check themselves. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "recording/format.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

/* CRC-32, as in gzip. */
uint32_t chunk_checksum(struct span bytes);

void chunk_add_file_header(struct buffer *out);

/* Gathers records, and packs them into a chunk. `{0}` is an empty one. */
struct chunk_builder {
    struct buffer records;
    struct ZSTD_CCtx_s *compressor;
};

void chunk_add_record(struct chunk_builder *builder, uint64_t kind, struct span payload);
/* Appends the gathered records, if there are any, to `out` as one chunk. */
ERROR_RESULT struct error *chunk_pack(struct chunk_builder *builder, enum chunk_kind kind,
                                      struct buffer *out);
void chunk_builder_free(struct chunk_builder *builder);

/* Checks the header at the start of a file. */
ERROR_RESULT struct error *chunk_read_file_header(struct span file, uint32_t *version);

enum chunk_state {
    CHUNK_FRAMED,     /* its header holds; its content is checked when it is unpacked */
    CHUNK_DAMAGED,    /* bytes that are no chunk */
    CHUNK_UNFINISHED, /* the file ends within it */
};

struct chunk {
    enum chunk_state state;
    uint32_t kind, plain_size;
    struct span bytes; /* with its header */
};

/* Takes the next piece of what follows the file's header. False at the end. */
bool chunk_next(struct cursor *file, struct chunk *chunk);

struct chunk_unpacker {
    struct buffer records;
    struct ZSTD_DCtx_s *decompressor;
};

/* Fills `unpacker->records`. False if the content is damaged. */
bool chunk_unpack(struct chunk_unpacker *unpacker, const struct chunk *chunk);
void chunk_unpacker_free(struct chunk_unpacker *unpacker);
