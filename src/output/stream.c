#include "output/stream.h"

const struct output *output_begin(struct output_stream *whole, FILE *stream, enum format format) {
    *whole = (struct output_stream){
        .out = {.terminal = format == FORMAT_TEXT ? &whole->terminal : NULL,
                .json = format == FORMAT_JSON ? &whole->json : NULL,
                .csv = format == FORMAT_CSV ? stream : NULL},
        .terminal = terminal_of(stream),
        .json = {stream},
    };
    if (whole->out.json)
        json_object(&whole->json, NULL);
    return &whole->out;
}

void output_end(struct output_stream *whole) {
    if (whole->out.json)
        json_end_object(&whole->json);
}
