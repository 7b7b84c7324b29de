/* The numbers of the file format. docs/internals/file-format.md describes it. */
#pragma once

#define FORMAT_MAGIC "\x89SCORCH\n"
#define CHUNK_MAGIC "\xf5SCK"

enum {
    FORMAT_VERSION = 2,
    FORMAT_1_ROOTS = 16, /* later versions have STACK_END_COUNT */
    FORMAT_HEADER_SIZE = 16,
    CHUNK_HEADER_SIZE = 20,
    CHUNK_SIZE_LIMIT = 256 << 20, /* once decompressed */
    CHUNK_RATIO_LIMIT = 32,       /* so that a small file cannot claim much memory */
    MEMORY_ALLOWANCE = 256 << 20, /* bytes that a file of any size may take in memory */
    MEMORY_RATIO_LIMIT = 512,     /* further bytes for each byte of the file */
    MODULE_LIMIT = 1 << 20,
    STACK_DEPTH_LIMIT = 16384,
    LABEL_DEPTH_LIMIT = 256,
    EVENT_LIMIT = 255,
};

enum chunk_kind {
    CHUNK_RECORDED = 0,
    CHUNK_RESOLVED = 1, /* what resolving replaces: names, code, source and command lines */
    CHUNK_RAW_STACKS = 2,
};

enum record_kind {
    RECORD_RUN = 1,
    RECORD_EVENT = 2,
    RECORD_PROCESS = 3,
    RECORD_THREAD = 4,
    RECORD_MODULE = 5,
    RECORD_MODULE_IMAGE = 6,
    RECORD_SYMBOL = 7,
    RECORD_FRAMES = 8,
    RECORD_STACKS = 9,
    RECORD_SAMPLES = 10,
    RECORD_USAGE = 11,
    RECORD_NOTE = 12,
    RECORD_END = 13,
    RECORD_RAW_STACK = 14,
    RECORD_PROGRAM = 15,
    RECORD_BURSTS = 16,
    RECORD_CLOCK = 17,
    RECORD_LABEL = 18,
    RECORD_SPANS = 19,
    RECORD_LOCK = 20,
    RECORD_WAIT_TOTALS = 21,
    RECORD_LOOKAHEADS = 22,

    RECORD_NAMES = 32,
    RECORD_CODE = 33,
    RECORD_SOURCE = 34,
    RECORD_FINISHED_STACKS = 35,
    /* 36 is taken: release 0.1.0 wrote it, empty, for --no-sources. */
    RECORD_DATA_LABELS = 40,
    RECORD_LOCK_NAME = 41,
    RECORD_COMMAND = 42,
};

/* The columns of the kinds of record that are tables. */
enum frame_column {
    FRAME_MODULE,
    FRAME_OFFSET,
    FRAME_INTO_FUNCTION,
    FRAME_COLUMNS,
};

enum stack_column {
    STACK_PARENT,
    STACK_FRAME,
    STACK_COLUMNS,
};

enum sample_column {
    SAMPLE_TIME,
    SAMPLE_THREAD,
    SAMPLE_CPU,
    SAMPLE_EVENT,
    SAMPLE_STACK,
    SAMPLE_WEIGHT,
    SAMPLE_COLUMNS,
};

enum span_column {
    SPAN_START,
    SPAN_DURATION,
    SPAN_KIND,
    SPAN_THREAD,
    SPAN_OTHER_THREAD,
    SPAN_STACK,
    SPAN_LABELS,
    SPAN_BASIS, /* these two may be absent */
    SPAN_DELAY,
    SPAN_COLUMNS,
    MOST_COLUMNS = SPAN_COLUMNS, /* of any table */
};
