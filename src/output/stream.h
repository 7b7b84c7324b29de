/* Makes a stream the output of one whole result, which in JSON is one object. */
#pragma once

#include "output/table.h"

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV,
};

struct output_stream {
    struct output out;
    struct terminal terminal;
    struct json json;
};

const struct output *output_begin(struct output_stream *whole, FILE *stream, enum format format);
void output_end(struct output_stream *whole);
