#include "symbols/elf/section.h"

#include "base/memory.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <limits.h>
#include <lzma.h>
#include <pthread.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

enum {
    /* Deflate cannot do better than 1032, and real debug information stays far below. */
    RATIO_LIMIT = 1100,
    XZ_MEMORY_LIMIT = 256 << 20,
    STEP = 16 << 10,
    HUGE_PAGE = 2 << 20,
    WORTH_CACHING = 32 << 10,
};

static void end_stream(struct section *section) {
    if (section->stream && section->compression == COMPRESSION_ZLIB) {
        inflateEnd(section->stream);
        free(section->stream);
    }
    section->stream = NULL;
}

static bool inflate_prefix(struct section *section, size_t size) {
    z_stream *stream = section->stream;
    if (!stream) {
        stream = section->stream = memory_new(1, sizeof *stream);
        stream->next_in = (Bytef *)section->stored.data;
        stream->avail_in = (uInt)section->stored.size;
        if (inflateInit(stream) != Z_OK)
            return false;
    }
    stream->next_out = section->bytes + section->ready;
    stream->avail_out = (uInt)(size - section->ready);
    if (inflate(stream, Z_NO_FLUSH) != Z_OK || stream->avail_out)
        return false;
    section->ready = size;
    return true;
}

static bool inflate_whole(struct section *section) {
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool ok = inflater && libdeflate_zlib_decompress(
                              inflater, section->stored.data, section->stored.size, section->bytes,
                              (size_t)section->size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return ok;
}

/* An xz stream does not tell its size in front, so `size` is only the most that it may be. */
static bool unxz_whole(struct section *section) {
    uint64_t memory = XZ_MEMORY_LIMIT;
    size_t read = 0, written = 0;
    if (lzma_stream_buffer_decode(&memory, 0, NULL, section->stored.data, &read,
                                  section->stored.size, section->bytes, &written,
                                  (size_t)section->size) != LZMA_OK)
        return false;
    section->size = written;
    return true;
}

static bool decompress_whole(struct section *section) {
    end_stream(section);
    /* Faulting small pages in would take half as long as inflating into them. */
    if (section->size >= HUGE_PAGE && section->compression != COMPRESSION_XZ)
        madvise(section->bytes, (size_t)section->size, MADV_HUGEPAGE);
    switch (section->compression) {
    case COMPRESSION_ZLIB:
        return inflate_whole(section);
    case COMPRESSION_ZSTD:
        return ZSTD_decompress(section->bytes, (size_t)section->size, section->stored.data,
                               section->stored.size) == section->size;
    case COMPRESSION_XZ:
        return unxz_whole(section);
    default:
        return false;
    }
}

/* The size comes from the file, so that failing to get the room is an input error. */
static bool make_room(struct section *section) {
    if (section->size / RATIO_LIMIT > section->stored.size || section->size > SIZE_MAX / 2)
        return false;
    void *room = section->bytes;
    size_t alignment = section->size >= HUGE_PAGE ? HUGE_PAGE : sizeof room;
    if (!room && posix_memalign(&room, alignment, (size_t)section->size) != 0)
        return false;
    section->bytes = room;
    return true;
}

/* libdeflate is three times as fast as zlib, but cannot stop halfway. */
static bool is_short_prefix(const struct section *section, uint64_t size) {
    return section->compression == COMPRESSION_ZLIB && size + STEP < section->size / 8 &&
           section->size < UINT_MAX && section->stored.size < UINT_MAX;
}

/* For the caller to free. NULL unless the section is untouched, and of the kind that is cached. */
static char *cache_key(const struct section *section) {
    if (!section->file_key || section->bytes || section->size < WORTH_CACHING)
        return NULL;
    return string_format("section of %s: kind %d, %zu bytes with CRC %08" PRIx32 " for %" PRIu64,
                         section->file_key, section->compression, section->stored.size,
                         libdeflate_crc32(0, section->stored.data, section->stored.size),
                         section->size);
}

static bool take_cached(struct section *section, const char *key) {
    if (!key || !derived_get(key, &section->cached))
        return false;
    section->bytes = (uint8_t *)section->cached.content.data;
    section->size = section->ready = section->cached.content.size;
    return true;
}

static bool decompress(struct section *section, uint64_t size) {
    AUTO_FREE char *key = cache_key(section);
    if (take_cached(section, key))
        return true;
    if (!make_room(section))
        return false;
    bool is_short = is_short_prefix(section, size);
    if ((!is_short || (key && derived_is_welcome(section->size))) && decompress_whole(section)) {
        section->ready = (size_t)section->size;
        if (key)
            derived_put(key, (struct span){section->bytes, section->ready});
        return true;
    }
    /* The start may be sound although the whole is not. */
    return is_short && inflate_prefix(section, (size_t)size + STEP);
}

struct span section_prefix(struct section *section, uint64_t size) {
    if (section->compression == COMPRESSION_NONE)
        return section->stored;
    if (size > section->size)
        size = section->size;
    if (size > section->ready && !section->damaged)
        section->damaged = !decompress(section, size);
    return (struct span){section->bytes, section->ready};
}

static void *read_all(void *sections) {
    for (struct section **section = sections; *section; section++)
        section_bytes(*section);
    return NULL;
}

void section_prepare(struct section *section, uint64_t size, struct section **companions) {
    bool takes_long = section->compression != COMPRESSION_NONE && section->size >= HUGE_PAGE &&
                      size > section->ready && !section->damaged && !is_short_prefix(section, size);
    pthread_t thread;
    bool started = takes_long && pthread_create(&thread, NULL, read_all, companions) == 0;
    section_prefix(section, size);
    if (started)
        pthread_join(thread, NULL);
}

const char *section_string(struct section *section, uint64_t offset) {
    struct cursor in = cursor_at(section_bytes(section), offset);
    const char *text = cursor_string(&in);
    return in.failed ? NULL : text;
}

void section_free(struct section *section) {
    end_stream(section);
    if (section->cached.mapping.size)
        derived_release(&section->cached);
    else
        free(section->bytes);
    *section = (struct section){0};
}
