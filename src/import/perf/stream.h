/* Cuts bytes into perf's records, and unpacks those that are compressed. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* `is_lasting` if the record lies in bytes that were fed as such; otherwise it is valid during the
 * call only. */
typedef struct error *record_taker(void *context, struct span record, bool is_lasting);

struct record_cutter {
    struct buffer unfinished;
    uint64_t to_skip; /* of the data that follows some records */
};

/* `{take, context}` is ready for use. */
struct perf_stream {
    record_taker *take;
    void *context;
    struct record_cutter outer, inner;
    struct ZSTD_DCtx_s *decompressor;
    uint8_t *unpacked;
    uint64_t packed_bytes, unpacked_bytes, unpacked_records;
    uint64_t other_bytes; /* that were unpacked, and are no samples */
    const char *damage;   /* why nothing more can be read, or NULL */
};

/* The bytes may be cut anywhere. Damage is no error: it ends the stream. */
ERROR_RESULT struct error *perf_stream_feed(struct perf_stream *stream, struct span bytes,
                                            bool is_lasting);
/* Whether it would end between two records. */
bool perf_stream_is_whole(const struct perf_stream *stream);
void perf_stream_free(struct perf_stream *stream);
