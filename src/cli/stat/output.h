/* What `stat` prints. The collector has it too, so it draws no table of the output layer's. */
#pragma once

#include "base/json.h"
#include "cli/frame/formats.h"
#include "count/tally.h"

typedef VEC(struct error *) warning_vec;

struct stat_output {
    const struct plan *plan;
    enum format format;
    FILE *stream;
    struct json json;
    bool has_begun;
};

/* Shows one interval at once. False if it could not be written. */
bool stat_write_interval(struct stat_output *output, const struct tally *tally, uint64_t end_ns);
/* CSV has no place for the warnings. */
void stat_write_total(struct stat_output *output, const struct tally *tally,
                      const warning_vec *warnings, int exit_status);

void stat_text_interval(FILE *stream, const struct plan *plan, const struct tally *tally,
                        uint64_t end_ns);
void stat_text_total(FILE *stream, const struct plan *plan, const struct tally *tally,
                     const warning_vec *warnings);

/* The CPU time of the target, or NAN. The whole system's timers include idle time, and don't do. */
double stat_cpu_ns(const struct plan *plan, const struct tally *tally);
