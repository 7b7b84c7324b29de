#include "import/gunzip.h"

#include "base/file.h"
#include "base/text.h"
#include "import/spans.h"

#include <errno.h>
#define ZLIB_CONST
#include <zlib.h>

/* The most repetitive real profiles shrink some 300 times. A bomb comes close to deflate's limit of
 * 1,032, and is refused as soon as it has used up the allowance. */
#define ALLOWANCE (UINT64_C(128) << 20)
#define SIZE_LIMIT (UINT64_C(64) << 30)

enum {
    RATIO_LIMIT = 500,
    PIECE_SIZE = 1 << 18,
    WINDOW_WITH_GZIP_HEADER = MAX_WBITS + 16,
};

bool gzip_recognise(struct span start) {
    return span_starts_with(start, "\x1f\x8b");
}

static void inflater_close(z_stream *inflater) {
    inflateEnd(inflater);
}

static struct error *check_size(uint64_t unpacked, uint64_t packed) {
    if (unpacked <= ALLOWANCE + RATIO_LIMIT * packed && unpacked <= SIZE_LIMIT)
        return NULL;
    return error_hint(error_new("it unpacks to more than %s, from %s, which no real profile does",
                                text_byte_size(unpacked).text, text_byte_size(packed).text),
                      "if you trust it, unpack it with gunzip first");
}

/* As a tape or a block device pads a file. */
static bool is_padding(struct span bytes) {
    while (bytes.size && !bytes.data[bytes.size - 1])
        bytes.size--;
    return !bytes.size;
}

static struct error *damage(const char *cause) {
    return error_hint(error_new("this gzip file is %s", cause),
                      "a fresh copy; or for the part that is intact: zcat FILE | scorch report -");
}

struct error *gunzip(struct span packed, uint64_t given_size, int fd) {
    AUTO(inflater_close) z_stream inflater = {0};
    if (inflateInit2(&inflater, WINDOW_WITH_GZIP_HEADER) != Z_OK)
        return error_errno(ENOMEM, "cannot unpack it");
    AUTO_FREE uint8_t *piece = memory_resize(NULL, PIECE_SIZE, 1);
    uint64_t unpacked = 0;
    for (struct span rest = packed;;) {
        inflater.next_in = rest.data;
        inflater.avail_in = rest.size < PIECE_SIZE ? (uInt)rest.size : PIECE_SIZE;
        inflater.next_out = piece;
        inflater.avail_out = PIECE_SIZE;
        int status = inflate(&inflater, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END)
            return damage(status == Z_BUF_ERROR ? "cut short" : "damaged");
        rest = span_from(rest, (size_t)(inflater.next_in - rest.data));
        struct span out = {piece, PIECE_SIZE - inflater.avail_out};
        uint64_t used = packed.size - rest.size;
        struct error *err = check_size(unpacked += out.size, used < given_size ? used : given_size);
        if (err)
            return err;
        if (!file_write_all(fd, out))
            return error_hint(error_errno(errno, "cannot keep what it unpacks to"),
                              "set TMPDIR to a folder with more room");
        if (status != Z_STREAM_END)
            continue;
        if (!gzip_recognise(rest))
            return is_padding(rest) ? NULL : damage("followed by other bytes");
        inflateReset(&inflater);
    }
}
