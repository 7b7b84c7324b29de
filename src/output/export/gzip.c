#include "output/export/gzip.h"

#include "base/buffer.h"
#include "base/parallel.h"
#include "base/vec.h"

#include <errno.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    LEVEL = 3,
    WINDOW_BITS = 15,
    MEMORY_LEVEL = 8,
    PIECE_SIZE = 1 << 20,
    PIECE_LIMIT = 16, /* at once */
};

struct piece {
    struct buffer packed;
    uLong crc;
};

/* Pieces are deflated apart, on all CPUs. Each but the last ends on a byte and says that more
 * follows, so that together they are one stream. */
struct gzip {
    FILE *destination;
    struct buffer plain; /* not yet deflated */
    struct piece pieces[PIECE_LIMIT];
    size_t piece_count;
    bool is_last;
    uLong crc;
    uint64_t size;
};

static struct span plain_piece(const struct gzip *gzip, size_t index) {
    size_t left = gzip->plain.len - index * PIECE_SIZE;
    return (struct span){gzip->plain.items + index * PIECE_SIZE,
                         left < PIECE_SIZE ? left : PIECE_SIZE};
}

static void *allocate(void *context, uInt count, uInt size) {
    return memory_resize(NULL, count, size);
}

static void release(void *context, void *block) {
    free(block);
}

static void deflate_piece(void *context, size_t index) {
    struct gzip *gzip = context;
    struct piece *piece = &gzip->pieces[index];
    struct span plain = plain_piece(gzip, index);
    z_stream state = {
        .next_in = plain.data, .avail_in = (uInt)plain.size, .zalloc = allocate, .zfree = release};
    piece->packed.len = 0;
    piece->crc = crc32(0, plain.data, (uInt)plain.size);
    /* It can only fail for lack of memory, which `allocate` does not return from. */
    deflateInit2(&state, LEVEL, Z_DEFLATED, -WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    do {
        vec_reserve(&piece->packed, PIECE_SIZE / 16);
        state.next_out = piece->packed.items + piece->packed.len;
        state.avail_out = (uInt)(piece->packed.cap - piece->packed.len);
        deflate(&state, gzip->is_last && index + 1 == gzip->piece_count ? Z_FINISH : Z_SYNC_FLUSH);
        piece->packed.len = piece->packed.cap - state.avail_out;
    } while (!state.avail_out);
    deflateEnd(&state);
}

static void put_pieces(struct gzip *gzip) {
    gzip->piece_count = gzip->plain.len / PIECE_SIZE + gzip->is_last;
    parallel_for(gzip->piece_count, deflate_piece, gzip);
    for (size_t i = 0; i < gzip->piece_count; i++) {
        const struct piece *piece = &gzip->pieces[i];
        fwrite(piece->packed.items, 1, piece->packed.len, gzip->destination);
        gzip->crc = crc32_combine(gzip->crc, piece->crc, (z_off_t)plain_piece(gzip, i).size);
    }
    gzip->size += gzip->plain.len;
    gzip->plain.len = 0;
}

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size) {
    struct gzip *gzip = cookie;
    const size_t most = (size_t)PIECE_LIMIT * PIECE_SIZE;
    for (size_t done = 0; done < size;) {
        size_t count = size - done < most - gzip->plain.len ? size - done : most - gzip->plain.len;
        buffer_add(&gzip->plain, bytes + done, count);
        done += count;
        if (gzip->plain.len == most)
            put_pieces(gzip);
    }
    return ferror(gzip->destination) ? 0 : (ssize_t)size;
}

static int finish(void *cookie) {
    AUTO_FREE struct gzip *gzip = cookie;
    gzip->is_last = true;
    vec_reserve(&gzip->plain, 1);
    put_pieces(gzip);
    buffer_add_uint(&gzip->plain, gzip->crc, 4);
    buffer_add_uint(&gzip->plain, gzip->size, 4);
    fwrite(gzip->plain.items, 1, gzip->plain.len, gzip->destination);
    buffer_free(&gzip->plain);
    for (size_t i = 0; i < PIECE_LIMIT; i++)
        buffer_free(&gzip->pieces[i].packed);
    return 0;
}

struct error *gzip_open(FILE *destination, FILE **stream) {
    AUTO_FREE struct gzip *gzip = memory_new(1, sizeof *gzip);
    gzip->destination = destination;
    *stream =
        fopencookie(gzip, "w", (cookie_io_functions_t){.write = write_bytes, .close = finish});
    if (!*stream)
        return error_errno(ENOMEM, "cannot compress");
    /* Deflate, no name or time, Unix. */
    static const uint8_t header[] = {0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3};
    fwrite(header, 1, sizeof header, destination);
    gzip = NULL; /* NOLINT(clang-analyzer-unix.Malloc): the stream owns it */
    return NULL;
}
