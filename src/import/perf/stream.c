#include "import/perf/stream.h"

#include "import/perf/header.h"

#include <zstd.h>

enum {
    UNPACKED_PIECE = 256 << 10,
    LOOK_AHEAD = 4,
    /* Copies of a stack that never changes shrink to a thousandth. A record's time alone takes
     * more than a byte. */
    UNPACKED_BYTES_PER_BYTE = 8192,
    UNPACKED_RECORDS_PER_BYTE = 2,
    /* The other records have names, which are kept. */
    OTHER_BYTES_PER_BYTE = 256,
    ALLOWANCE = 16 << 10, /* counts as packed bytes, for the sake of small files */
};

/* The next whole record. A record that `rest` ends in is kept for the next call. */
static bool next_record(struct perf_stream *stream, struct record_cutter *cutter,
                        struct cursor *rest, struct span *record) {
    cutter->to_skip -=
        cursor_take(rest, cutter->to_skip < rest->left ? cutter->to_skip : rest->left).size;
    struct buffer *kept = &cutter->unfinished;
    while (rest->left && !stream->damage) {
        struct span known = kept->len ? buffer_span(kept) : (struct span){rest->at, rest->left};
        size_t size = sizeof(struct perf_event_header);
        if (known.size >= size &&
            (size = perf_record_header(known).size) < sizeof(struct perf_event_header)) {
            stream->damage = "a record has no size";
        } else if (!kept->len && size <= rest->left) {
            *record = cursor_take(rest, size);
            /* Each header would be a wait for memory, and most samples are of one size. */
            if (LOOK_AHEAD * size < rest->left)
                __builtin_prefetch(rest->at + LOOK_AHEAD * size);
            return true;
        } else {
            size_t missing = size - kept->len;
            struct span more = cursor_take(rest, missing < rest->left ? missing : rest->left);
            buffer_add(kept, more.data, more.size);
            *record = buffer_span(kept);
            if (record->size >= sizeof(struct perf_event_header) &&
                perf_record_header(*record).size == record->size) {
                kept->len = 0;
                return true;
            }
        }
    }
    return false;
}

static struct error *hand_on(struct perf_stream *stream, struct record_cutter *cutter,
                             struct span record, bool is_lasting) {
    uint32_t type = perf_record_header(record).type;
    struct cursor in = perf_record_body(record);
    if (type == PERF_OWN_TRACE)
        cutter->to_skip = cursor_u64(&in);
    else if (type == PERF_OWN_TRACING_DATA)
        cutter->to_skip = cursor_u32(&in);
    return stream->take(stream->context, record, is_lasting);
}

static struct error *check_expansion(const struct perf_stream *stream) {
    uint64_t packed = stream->packed_bytes + ALLOWANCE;
    if (stream->unpacked_bytes / UNPACKED_BYTES_PER_BYTE <= packed &&
        stream->unpacked_records / UNPACKED_RECORDS_PER_BYTE <= packed &&
        stream->other_bytes / OTHER_BYTES_PER_BYTE <= packed)
        return NULL;
    return error_hint(
        error_new("each byte of its compressed data unpacks to more than %d records, "
                  "%d bytes of samples or %d other bytes, which no real recording does",
                  UNPACKED_RECORDS_PER_BYTE, UNPACKED_BYTES_PER_BYTE, OTHER_BYTES_PER_BYTE),
        "record again without -z");
}

/* All the compressed records of a file are one zstd stream. */
static struct error *unpack(struct perf_stream *stream, struct span record) {
    struct cursor body = perf_record_body(record);
    bool is_aligned = perf_record_header(record).type == PERF_OWN_COMPRESSED_ALIGNED;
    struct span packed = cursor_take(&body, is_aligned ? cursor_u64(&body) : body.left);
    if (!stream->unpacked) {
        stream->decompressor = ZSTD_createDCtx();
        stream->unpacked = memory_resize(NULL, UNPACKED_PIECE, 1);
    }
    if (!stream->decompressor)
        return error_new("no memory for the decompressor");
    stream->packed_bytes += packed.size;
    ZSTD_inBuffer in = {packed.data, packed.size, 0};
    struct error *err = NULL;
    for (bool was_full = true; !err && !stream->damage && (in.pos < in.size || was_full);) {
        ZSTD_outBuffer out = {stream->unpacked, UNPACKED_PIECE, 0};
        if (body.failed || ZSTD_isError(ZSTD_decompressStream(stream->decompressor, &out, &in)))
            stream->damage = "compressed data does not unpack";
        was_full = out.pos == out.size;
        stream->unpacked_bytes += out.pos;
        struct cursor rest = cursor_of((struct span){stream->unpacked, out.pos});
        for (struct span inner; !err && next_record(stream, &stream->inner, &rest, &inner);) {
            stream->unpacked_records++;
            if (perf_record_header(inner).type != PERF_RECORD_SAMPLE)
                stream->other_bytes += inner.size;
            err = hand_on(stream, &stream->inner, inner, false);
        }
        err = err ? err : check_expansion(stream);
    }
    return err;
}

struct error *perf_stream_feed(struct perf_stream *stream, struct span bytes, bool is_lasting) {
    struct cursor rest = cursor_of(bytes);
    struct error *err = NULL;
    for (struct span record; !err && next_record(stream, &stream->outer, &rest, &record);) {
        uint32_t type = perf_record_header(record).type;
        if (type == PERF_OWN_COMPRESSED || type == PERF_OWN_COMPRESSED_ALIGNED)
            err = unpack(stream, record);
        else
            err = hand_on(stream, &stream->outer, record,
                          is_lasting && record.data != stream->outer.unfinished.items);
    }
    return err;
}

bool perf_stream_is_whole(const struct perf_stream *stream) {
    return !stream->damage && !stream->outer.unfinished.len && !stream->outer.to_skip &&
           !stream->inner.unfinished.len;
}

void perf_stream_free(struct perf_stream *stream) {
    buffer_free(&stream->outer.unfinished);
    buffer_free(&stream->inner.unfinished);
    ZSTD_freeDCtx(stream->decompressor);
    free(stream->unpacked);
}
