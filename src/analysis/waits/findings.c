/* What stands out among the waits. */
#include "analysis/findings/findings.h"

#include "analysis/waits/critical_path.h"
#include "analysis/waits/locks.h"
#include "symbols/names/bare_name.h"

#include <math.h>

#define WAIT_SHARE 0.1        /* of the threads' time that is not idle */
#define MOSTLY_BLOCKED 0.5    /* of the run, with no thread able to run */
#define CLEAR_HOLDER 0.33     /* of a lock's waiting, to be named as its cause */
#define LEAST_LOCK_SHARE 0.05 /* of the elapsed time */
#define NOTABLE_GAIN 0.02
#define HOT_SHARE 0.25      /* of the CPU time */
#define OFF_PATH_SHARE 0.05 /* of the elapsed time */
#define MOST_DOUBT 0.2      /* of the path that may be there for want of knowing better */
#define LEAST_HOT_NS 50e6

enum {
    LOCKS_TO_JUDGE = 2 /* the first may be an interpreter's, which has a finding of its own */
};

static double busy_ns(const struct waits_found *waits) {
    return (double)(waits->total.wall_ns - waits->total.idle_ns);
}

static void add_holder(const struct lock_holder *holder, struct finding *finding,
                       struct buffer *text) {
    AUTO_FREE char *name = bare_name(holder->name), *doing = bare_name(holder->doing);
    bool blocks = strcmp(holder->state, "running") != 0 && strcmp(holder->state, "preempted") != 0;
    buffer_printf(text, " %s holds it for %s of that", name,
                  text_duration((uint64_t)holder->wait_ns).text);
    if (*doing)
        buffer_printf(text, ", %s %s", blocks ? "blocked in" : "mostly in", doing);
    buffer_add_text(text, ".");
    finding->function = holder->name;
    finding->file = holder->file;
    finding->line = holder->line;
    if (blocks)
        finding->advice = "Release the lock before the call that blocks.";
}

static bool is_gil(const struct lock_row *row) {
    return strcmp(row->name, "GIL") == 0;
}

/* No advice on locks fits it: the program can neither split it nor hold it for less. */
static void find_gil(const struct lock_row *row, struct findings *findings) {
    const struct lock_waiter *waiter = row->waiters.items;
    struct finding finding = {
        .code = "gil",
        .view = "locks",
        .subject = row->name,
        .advice = "Use processes, as with multiprocessing, or a library that releases the GIL, "
                  "such as NumPy, since only one thread runs Python at a time.",
        .share = row->share,
        .is_estimate = row->estimated_ns > row->wait_ns / 20,
        .function = waiter->name,
        .file = waiter->place.file,
        .line = waiter->place.line,
    };
    AUTO_FREE char *name = bare_name(waiter->name);
    findings_add(findings, finding,
                 "Threads wait for the GIL for %s, %s of the time not spent idle or asleep, most "
                 "of all in %s.",
                 text_duration(row->wait_ns).text, caveat_percent(row->share).text, name);
}

void findings_of_locks(const struct waits_found *waits, const struct locks *locks,
                       struct findings *findings) {
    double elapsed_ns = (double)selection_duration_ns(waits->selection);
    vec_for_each (row, &locks->rows)
        if (is_gil(row) && row->share >= WAIT_SHARE &&
            (double)row->wait_ns >= LEAST_LOCK_SHARE * elapsed_ns)
            find_gil(row, findings);
    vec_for_each (row, &locks->rows) {
        if (row->is_of_runtime || is_gil(row))
            continue;
        const struct lock_waiter *waiter = row->waiters.items;
        struct finding finding = {
            .code = "lock-contention",
            .view = "locks",
            .subject = row->name,
            .advice =
                "Do less while holding the lock, or split what it guards so that threads take "
                "different ones.",
            .share = row->share,
            .is_estimate = row->estimated_ns > row->wait_ns / 20 || lock_holders_are_inferred(row),
            .function = waiter->name,
            .file = waiter->place.file,
            .line = waiter->place.line,
        };
        if ((row->share < WAIT_SHARE && !(row->gain >= WAIT_SHARE)) ||
            (double)row->wait_ns < LEAST_LOCK_SHARE * elapsed_ns)
            return;
        AUTO_FREE char *name = bare_name(waiter->name);
        AUTO(buffer_free) struct buffer text = {0};
        size_t others = row->waiters.len - 1;
        buffer_add_text(&text, name);
        if (others)
            buffer_printf(&text, " and %s other function%s", text_count(others).text,
                          others > 1 ? "s" : "");
        buffer_printf(&text,
                      " wait%s for a lock (%s) for %s, %s of the time not spent idle or asleep.",
                      others ? "" : "s", row->name, text_duration(row->wait_ns).text,
                      caveat_percent(finding.share).text);
        const struct lock_holder *holder = row->holders.items;
        if (row->holders.len && *holder->name != '[' &&
            holder->wait_ns >= CLEAR_HOLDER * (double)row->wait_ns)
            add_holder(holder, &finding, &text);
        if (row->gain >= NOTABLE_GAIN)
            buffer_printf(&text, " Without these waits the run would be about %s shorter.",
                          caveat_percent(row->gain).text);
        findings_add(findings, finding, "%s", buffer_string(&text));
        return;
    }
}

static const struct {
    const char *verb, *advice;
} wait_words[WAIT_KINDS] = {
    [WAIT_IO] = {"waits for I/O", "Make fewer and larger requests, overlap them with other work, "
                                  "or speed up the other end."},
    [WAIT_SLEEP] = {"sleeps", "If it sleeps until something happens, wait for that event instead."},
};

/* The longest of each kind. If the program hardly ran, the first is why. */
static void find_longest_waits(const struct waits_found *waits, struct findings *findings) {
    bool is_told[WAIT_KINDS] = {0}, is_first = true;
    vec_for_each (row, &waits->rows) {
        double share = (double)row->wait_ns / busy_ns(waits);
        if (row->is_idle || share < WAIT_SHARE || !wait_words[row->kind].verb || is_told[row->kind])
            continue;
        bool explains_run = is_first && waits->concurrency.stalled_share >= MOSTLY_BLOCKED &&
                            (double)waits->total.kind_ns[WAIT_LOCK] < WAIT_SHARE * busy_ns(waits);
        AUTO_FREE char *name = bare_name(row->name);
        AUTO_FREE char *more =
            string_format(explains_run ? " For %s of the run no thread could run." : "%.0s",
                          caveat_percent(waits->concurrency.stalled_share).text);
        struct finding finding = {
            .code = explains_run ? "mostly-waiting" : wait_kind_names[row->kind],
            .view = "waits",
            .advice = wait_words[row->kind].advice,
            .share = share,
            .is_estimate = wait_row_is_estimate(row),
            .function = row->name,
            .file = row->file,
            .line = row->line,
        };
        findings_add(findings, finding, "%s %s for %s, %s of the time that was not idle.%s", name,
                     wait_words[row->kind].verb, text_duration(row->wait_ns).text,
                     caveat_percent(share).text, more);
        is_told[row->kind] = true;
        is_first = false;
    }
}

static void find_queueing(const struct waits_found *waits, struct findings *findings) {
    uint64_t queued_ns = waits->total.kind_ns[WAIT_PREEMPTED] + waits->concurrency.wake_delay_ns;
    struct finding finding = {
        .code = "preempted",
        .view = "waits",
        .advice = "Run fewer threads, or give them more CPUs or a quieter machine.",
        .share = (double)queued_ns / busy_ns(waits),
    };
    if (finding.share >= WAIT_SHARE)
        findings_add(findings, finding, "Threads that could run waited %s for a CPU.",
                     text_duration(queued_ns).text);
}

void findings_of_path(const struct critical_path *path, struct findings *findings) {
    double elapsed = (double)path->elapsed_ns;
    if (!path->has_natural_end || !path->rows.len || path->hottest_cpu_ns < LEAST_HOT_NS ||
        path->hottest_cpu_ns < HOT_SHARE * path->cpu_ns ||
        path->hottest_path_ns >= OFF_PATH_SHARE * elapsed ||
        path->hottest_path_ns >= OFF_PATH_SHARE * path->hottest_cpu_ns ||
        (double)(path->unfollowed_ns + path->summed_ns) > MOST_DOUBT * elapsed)
        return;
    const struct path_row *first = path->rows.items;
    AUTO_FREE char *hottest = bare_name(path->hottest.name), *name = bare_name(first->place.name);
    AUTO_FREE char *advice = string_format("Making %s faster would not shorten the run.", hottest);
    struct finding finding = {
        .code = "critical-path",
        .view = "critical-path",
        .subject = first->place.name,
        .advice = advice,
        .share = first->ns / elapsed,
        .is_estimate = path->guessed_handovers > 0,
        .function = first->place.name,
        .file = first->place.file,
        .line = first->place.line,
    };
    findings_add(
        findings, finding,
        "The hottest function, %s, is not on the critical path. %s takes %s of the elapsed time.",
        hottest, name, caveat_percent(finding.share).text);
}

void findings_of_waits(const struct waits_found *waits, struct findings *findings) {
    if (busy_ns(waits) <= 0)
        return;
    struct locks locks;
    locks_find(waits, LOCKS_TO_JUDGE, &locks);
    findings_of_locks(waits, &locks, findings);
    locks_free(&locks);
    find_longest_waits(waits, findings);
    find_queueing(waits, findings);
    if (!waits->history->has_waits || waits->selection->filtered || waits->threads.len < 2)
        return;
    AUTO(critical_path_free) struct critical_path path;
    critical_path_find(waits->history, waits->selection, &path);
    findings_of_path(&path, findings);
}
