/* What a perf.data says about its run and its events. The file form has that in a header and in
 * sections after the data; the pipe form has it in records. The bytes are untrusted. */
#pragma once

#include "base/arena.h"
#include "base/dict.h"
#include "recording/facts.h"
#include "track/stream/perf_record.h"

/* The kinds of record that perf adds to the kernel's, and the kernel's that older headers lack. */
enum {
    PERF_DEFERRED_CHAIN = 22,
    PERF_FIRST_OWN_RECORD = 64,
    PERF_OWN_ATTR = 64,
    PERF_OWN_EVENT_TYPE = 65,
    PERF_OWN_TRACING_DATA = 66,
    PERF_OWN_BUILD_ID = 67,
    PERF_OWN_ROUND = 68,
    PERF_OWN_TRACE = 71,
    PERF_OWN_STAT = 76,
    PERF_OWN_EVENT_UPDATE = 78,
    PERF_OWN_FEATURE = 80,
    PERF_OWN_COMPRESSED = 81,
    PERF_OWN_COMPRESSED_ALIGNED = 83,
};

enum {
    PERF_PIPE_HEADER_SIZE = 16,
    PERF_EVENT_LIMIT = 16384,
    PERF_ID_LIMIT = 1 << 22,
};

struct stored_event {
    struct perf_event_attr attr; /* what an older perf lacks is zero */
    const char *name;            /* or NULL */
};

struct perf_header {
    struct run_info run; /* its strings are "" where the file does not tell */
    VEC(struct stored_event) events;
    struct map events_by_id;
    DICT(struct identity) build_ids; /* by perf_path_key; IDENTITY_NONE if a path has several */
    struct identity kernel_id;
    uint64_t wall_clock_offset; /* to add to a sample's time for the time since 1970, or 0 */
    bool is_pipe;
    bool is_folder; /* the samples are in files beside this one */
    bool is_cut_short;
    struct span data; /* the records, unless the file comes through a pipe */
    struct arena arena;
};

bool perf_recognise(struct span start);
bool perf_is_pipe_form(struct span start);

/* Of the pipe form, `file` need be only the first PERF_PIPE_HEADER_SIZE bytes. The header is to be
 * freed even on failure. */
ERROR_RESULT struct error *perf_header_parse(struct span file, struct perf_header *header);
/* Takes one of perf's own records, and ignores those that say nothing of the run. */
ERROR_RESULT struct error *perf_header_take(struct perf_header *header, struct span record);
void perf_header_free(struct perf_header *header);

#define NO_EVENT SIZE_MAX

size_t perf_event_of_id(const struct perf_header *header, uint64_t id);
/* The event that one of the kernel's records belongs to, or NO_EVENT. */
size_t perf_event_of_record(const struct perf_header *header, struct span record);
/* 0 if the record has none. */
uint64_t perf_time_of_record(const struct perf_header *header, struct span record);

struct span perf_path_key(const char *path);
/* Whether a file's build ID is the recorded one, which perf cuts off or pads to 20 bytes. */
bool perf_build_id_matches(const struct identity *recorded, const struct identity *found);
