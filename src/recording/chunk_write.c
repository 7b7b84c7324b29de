#include "base/vec.h"
#include "recording/chunk.h"

#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 3, /* the static collector lacks the code for any higher */
    WINDOW_BITS = 19,      /* keeps the compressor's memory near a megabyte */
};

uint32_t chunk_checksum(struct span bytes) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < bytes.size; i++) {
        crc ^= bytes.data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320U : 0);
    }
    return ~crc;
}

static void add_checksum(struct buffer *out, size_t start) {
    buffer_add_uint(out, chunk_checksum((struct span){out->items + start, out->len - start}), 4);
}

void chunk_add_file_header(struct buffer *out) {
    size_t start = out->len;
    buffer_add_text(out, FORMAT_MAGIC);
    buffer_add_uint(out, FORMAT_VERSION, 4);
    add_checksum(out, start);
}

void chunk_add_record(struct chunk_builder *builder, uint64_t kind, struct span payload) {
    buffer_add_uleb(&builder->records, kind);
    buffer_add_blob(&builder->records, payload);
}

static struct error *compress(struct chunk_builder *builder, struct buffer *stored) {
    if (!builder->compressor) {
        builder->compressor = ZSTD_createCCtx();
        if (!builder->compressor)
            return error_new("no memory for the compressor");
        ZSTD_CCtx_setParameter(builder->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
        ZSTD_CCtx_setParameter(builder->compressor, ZSTD_c_windowLog, WINDOW_BITS);
        ZSTD_CCtx_setParameter(builder->compressor, ZSTD_c_checksumFlag, 1);
    }
    vec_reserve(stored, ZSTD_compressBound(builder->records.len));
    size_t size = ZSTD_compress2(builder->compressor, stored->items, stored->cap,
                                 builder->records.items, builder->records.len);
    if (ZSTD_isError(size))
        return error_new("cannot compress: %s", ZSTD_getErrorName(size));
    stored->len = size;
    return NULL;
}

struct error *chunk_pack(struct chunk_builder *builder, enum chunk_kind kind, struct buffer *out) {
    size_t plain_size = builder->records.len;
    if (!plain_size)
        return NULL;
    if (plain_size > CHUNK_SIZE_LIMIT)
        return error_new("a piece of the recording is larger than %d MB", CHUNK_SIZE_LIMIT >> 20);
    AUTO(buffer_free) struct buffer stored = {0};
    struct error *err = compress(builder, &stored);
    if (err)
        return err;
    if (stored.len <= plain_size / CHUNK_RATIO_LIMIT)
        vec_resize(&stored, plain_size / CHUNK_RATIO_LIMIT + 1);

    size_t start = out->len;
    buffer_add_text(out, CHUNK_MAGIC);
    buffer_add_uint(out, kind, 4);
    buffer_add_uint(out, stored.len, 4);
    buffer_add_uint(out, plain_size, 4);
    add_checksum(out, start);
    buffer_add(out, stored.items, stored.len);
    builder->records.len = 0;
    return NULL;
}

void chunk_builder_free(struct chunk_builder *builder) {
    buffer_free(&builder->records);
    ZSTD_freeCCtx(TAKE(builder->compressor));
}
