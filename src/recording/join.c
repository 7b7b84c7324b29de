#include "recording/join.h"

bool join_flush_if_full(struct join *join) {
    if (!join->error && writer_is_full(join->writer))
        join->error = writer_flush(join->writer);
    return !join->error;
}

struct error *join_add(struct join *join, struct recording *part) {
    join->numbers.time_shift = join->usage.duration_ns;
    for (const struct record_type *const *type = record_types; *type && join_flush_if_full(join);
         type++) {
        if ((*type)->renumber)
            (*type)->renumber(part, &join->numbers);
        if ((*type)->join)
            (*type)->join(join, part);
    }
    renumbering_free(&join->numbers);
    join->parts++;
    return TAKE(join->error);
}

void join_finish(struct join *join) {
    heap_peaks_write(&join->heap_peaks, join->writer);
}

void join_free(struct join *join) {
    heap_peaks_free(&join->heap_peaks);
    dict_free(&join->written);
    vec_free(&join->usage.events);
    wait_totals_free(&join->wait_totals);
    vec_free(&join->loaded);
}
