#include "output/export/gzip.h"

#include "base/memory.h"

#include <errno.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    LEVEL = Z_BEST_SPEED,
    WINDOW_WITH_GZIP_HEADER = MAX_WBITS + 16,
    MEMORY_LEVEL = 8,
    PIECE_SIZE = 1 << 16,
};

struct gzip {
    z_stream state;
    FILE *destination;
    Bytef piece[PIECE_SIZE];
};

static void drain(struct gzip *gzip, int flush) {
    do {
        gzip->state.next_out = gzip->piece;
        gzip->state.avail_out = PIECE_SIZE;
        deflate(&gzip->state, flush);
        fwrite(gzip->piece, 1, PIECE_SIZE - gzip->state.avail_out, gzip->destination);
    } while (!gzip->state.avail_out);
}

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size) {
    struct gzip *gzip = cookie;
    for (size_t done = 0; done < size; done += PIECE_SIZE) {
        gzip->state.next_in = (const Bytef *)bytes + done;
        gzip->state.avail_in = size - done < PIECE_SIZE ? (uInt)(size - done) : PIECE_SIZE;
        drain(gzip, Z_NO_FLUSH);
    }
    return ferror(gzip->destination) ? 0 : (ssize_t)size;
}

static int finish(void *cookie) {
    AUTO_FREE struct gzip *gzip = cookie;
    drain(gzip, Z_FINISH);
    deflateEnd(&gzip->state);
    return 0;
}

struct error *gzip_open(FILE *destination, FILE **stream) {
    AUTO_FREE struct gzip *gzip = memory_new(1, sizeof *gzip);
    gzip->destination = destination;
    *stream = NULL;
    if (deflateInit2(&gzip->state, LEVEL, Z_DEFLATED, WINDOW_WITH_GZIP_HEADER, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) == Z_OK)
        *stream =
            fopencookie(gzip, "w", (cookie_io_functions_t){.write = write_bytes, .close = finish});
    if (!*stream) {
        deflateEnd(&gzip->state);
        return error_errno(ENOMEM, "cannot compress");
    }
    gzip = NULL; /* NOLINT(clang-analyzer-unix.Malloc): the stream owns it */
    return NULL;
}
