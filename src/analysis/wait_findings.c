#include "analysis/wait_findings.h"

#include "symbols/bare_name.h"

/* Of the threads' time that is not idle. */
#define NOTABLE_SHARE 0.1
#define NOTABLE_SERIAL_SHARE 0.5

static const struct {
    const char *verb, *advice;
} by_kind[WAIT_KINDS] = {
    [WAIT_LOCK] = {"waits for a lock", "Do less while holding the lock, or split what it guards so "
                                       "that threads take different ones."},
    [WAIT_IO] = {"waits for I/O", "Make fewer and larger requests, overlap them with other work, "
                                  "or speed up the other end."},
    [WAIT_SLEEP] = {"sleeps", "If it sleeps until something happens, wait for that event instead."},
};

static void advise_on_kind(const struct waits_found *found, enum wait_kind kind, double busy_ns,
                           caveat_vec *findings) {
    vec_for_each (row, &found->rows) {
        if (row->kind != kind || row->is_idle || (double)row->wait_ns < NOTABLE_SHARE * busy_ns)
            continue;
        AUTO_FREE char *name = bare_name(row->name);
        bool has_lock = row->locks == 1;
        caveats_add(findings, wait_kind_names[kind], by_kind[kind].advice,
                    "%s %s%s%s%s for %s, %s of the time that was not idle.", name,
                    by_kind[kind].verb, has_lock ? " (" : "", has_lock ? row->lock : "",
                    has_lock ? ")" : "", text_duration(row->wait_ns).text,
                    caveat_percent((double)row->wait_ns / busy_ns).text);
        return;
    }
}

void waits_advise(const struct waits_found *found, caveat_vec *findings) {
    double busy_ns = (double)(found->total.wall_ns - found->total.idle_ns);
    if (busy_ns <= 0)
        return;
    for (enum wait_kind kind = WAIT_LOCK; kind <= WAIT_SLEEP; kind++)
        advise_on_kind(found, kind, busy_ns, findings);
    const struct concurrency *concurrency = &found->concurrency;
    uint64_t queued_ns = found->total.kind_ns[WAIT_PREEMPTED] + concurrency->wake_delay_ns;
    if ((double)queued_ns >= NOTABLE_SHARE * busy_ns)
        caveats_add(findings, "preempted",
                    "Run fewer threads, or give them more CPUs or a quieter machine.",
                    "Threads that could run waited %s for a CPU.", text_duration(queued_ns).text);
    if (found->threads.len > 1 && concurrency->serial_share >= NOTABLE_SERIAL_SHARE)
        caveats_add(findings, "serial",
                    "More CPUs will not speed that part up: shorten it, or spread it over threads.",
                    "For %s of the run only one of %s threads could run.",
                    caveat_percent(concurrency->serial_share).text,
                    text_count(found->threads.len).text);
}
