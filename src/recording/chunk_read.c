#include "base/vec.h"
#include "recording/chunk.h"
#include "recording/recording.h"

#include <zstd.h>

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
