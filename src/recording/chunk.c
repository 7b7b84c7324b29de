#include "recording/chunk.h"

#include "recording/recording.h"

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

static bool starts_with(struct span bytes, const char *magic) {
    return bytes.size >= strlen(magic) && memcmp(bytes.data, magic, strlen(magic)) == 0;
}

/* Whether a header's last four bytes are the checksum of the others. */
static bool header_holds(struct span bytes, const char *magic, size_t size) {
    struct cursor cursor = cursor_of(bytes);
    struct span checked = cursor_take(&cursor, size - 4);
    uint32_t checksum = cursor_u32(&cursor);
    return !cursor.failed && starts_with(bytes, magic) && chunk_checksum(checked) == checksum;
}

bool recording_recognise(struct span start) {
    struct cursor rest = cursor_at(start, FORMAT_HEADER_SIZE);
    return starts_with(start, FORMAT_MAGIC) ||
           header_holds((struct span){rest.at, rest.left}, CHUNK_MAGIC, CHUNK_HEADER_SIZE);
}

struct error *chunk_read_file_header(struct span file, uint32_t *version) {
    const char *hint = "make a recording with `scorch record -- COMMAND`";
    if (file.size == 0)
        return error_hint(error_new("the file is empty"), "%s", hint);
    if (!recording_recognise(file))
        return error_hint(error_new("it is not a Scorch recording"), "%s", hint);
    struct cursor cursor = cursor_at(file, strlen(FORMAT_MAGIC));
    *version = cursor_u32(&cursor);
    if (*version > FORMAT_VERSION)
        return error_hint(error_new("it has format version %u, and this Scorch reads up to %d%s",
                                    *version, FORMAT_VERSION,
                                    header_holds(file, FORMAT_MAGIC, FORMAT_HEADER_SIZE)
                                        ? ""
                                        : " (or its header is damaged)"),
                          "install a newer Scorch");
    return NULL;
}

/* How far it is to the next chunk header after the start of `bytes`, or else to their end. */
static size_t distance_to_header(struct span bytes) {
    for (size_t at = 1; at < bytes.size; at++)
        if (bytes.data[at] == (uint8_t)CHUNK_MAGIC[0] &&
            header_holds((struct span){bytes.data + at, bytes.size - at}, CHUNK_MAGIC,
                         CHUNK_HEADER_SIZE))
            return at;
    return bytes.size;
}

bool chunk_next(struct cursor *file, struct chunk *chunk) {
    struct span rest = {file->at, file->left};
    if (!rest.size)
        return false;
    struct cursor header = cursor_at(rest, strlen(CHUNK_MAGIC));
    *chunk = (struct chunk){.kind = cursor_u32(&header)};
    uint64_t size = CHUNK_HEADER_SIZE + (uint64_t)cursor_u32(&header);
    chunk->plain_size = cursor_u32(&header);

    bool has_header = header_holds(rest, CHUNK_MAGIC, CHUNK_HEADER_SIZE);
    struct cursor after = cursor_at(rest, size);
    bool ends_cleanly = !after.failed && (!after.left || *after.at == (uint8_t)CHUNK_MAGIC[0]);
    if (!has_header || !ends_cleanly) {
        /* Bytes may have gone missing, so that the next chunk starts within this one. */
        size_t distance = distance_to_header(rest);
        if (!has_header || distance < size) {
            bool cut_off = distance == rest.size && (has_header || rest.size < CHUNK_HEADER_SIZE);
            chunk->state = cut_off ? CHUNK_UNFINISHED : CHUNK_DAMAGED;
            size = distance;
        }
    }
    chunk->bytes = cursor_take(file, size);
    return true;
}

bool chunk_unpack(struct chunk_unpacker *unpacker, const struct chunk *chunk) {
    const uint8_t *stored = chunk->bytes.data + CHUNK_HEADER_SIZE;
    size_t stored_size = chunk->bytes.size - CHUNK_HEADER_SIZE;
    if (chunk->plain_size > CHUNK_SIZE_LIMIT || chunk->plain_size / CHUNK_RATIO_LIMIT > stored_size)
        return false;
    size_t frame_size = ZSTD_findFrameCompressedSize(stored, stored_size);
    if (!unpacker->decompressor)
        unpacker->decompressor = ZSTD_createDCtx();
    if (ZSTD_isError(frame_size) || !unpacker->decompressor)
        return false;
    unpacker->records.len = 0;
    vec_reserve(&unpacker->records, chunk->plain_size);
    if (ZSTD_decompressDCtx(unpacker->decompressor, unpacker->records.items, chunk->plain_size,
                            stored, frame_size) != chunk->plain_size)
        return false;
    unpacker->records.len = chunk->plain_size;
    return true;
}

void chunk_unpacker_free(struct chunk_unpacker *unpacker) {
    buffer_free(&unpacker->records);
    ZSTD_freeDCtx(TAKE(unpacker->decompressor));
}
