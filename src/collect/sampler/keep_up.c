#include "collect/sampler/keep_up.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/setup_notes.h"
#include "events/refusal.h"
#include "machine/system.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

/* Lets the recorder cut in on busy threads when a ring fills. */
#define SLICE (500 * MICROSECOND)
#define CROWD_INTERVAL (20 * MILLISECOND)
#define CROWD_MEMORY (10 * SECOND)

enum {
    /* Where the scheduler weighs groups, as for sessions and containers, a group's weight goes to
     * the CPUs on which its heaviest threads run. A recorder that outweighs the program would leave
     * it next to nothing on the other CPUs, so it is most urgent only among many threads. */
    URGENT = -3,
    MOST_URGENT = -20,
    MANY_PER_CPU = 16,
    LARGEST_REST_OF_SAMPLE = 1536,
    /* The recorder needs a hundredth of each busy CPU, and gets no more than any other thread. */
    CROWD_PER_CPU = 100,
    CROWD_PER_CPU_IF_URGENT = 87 * CROWD_PER_CPU,
};

static void start_readers(struct keep_up *keep_up) {
    struct sampler *sampler = keep_up->sampler;
    const struct plan *plan = sampler->target.plan;
    if (!plan_can_have_readers(plan))
        return;
    size_t count = plan->readers ? plan->readers : pace_readers(sampler->cpus.len, sampler->rate);
    if (count > 1)
        tracker_share_work(keep_up->tracker, &sampler->rings.order,
                           (struct readers){count, .are_eager = plan->readers > 0});
}

static bool set_nice(struct keep_up *keep_up, int nice) {
    if (nice != keep_up->nice && setpriority(PRIO_PROCESS, 0, nice) != 0)
        return false;
    keep_up->nice = nice;
    return true;
}

void keep_up_begin(struct keep_up *keep_up) {
    system_ask_for_slice(SLICE);
    keep_up->nice = keep_up->old_nice = getpriority(PRIO_PROCESS, 0);
    keep_up->is_urgent =
        keep_up->old_nice <= 0 && set_nice(keep_up, MIN(keep_up->old_nice, URGENT));
    start_readers(keep_up); /* which inherit the priority */
}

void keep_up_end(struct keep_up *keep_up) {
    if (keep_up->is_urgent)
        set_nice(keep_up, keep_up->old_nice);
    keep_up->is_urgent = false;
}

/* The fourth word is "RUNNABLE/ALL". */
static uint64_t runnable_threads(void) {
    AUTO_FREE char *text = file_read_text("/proc/loadavg");
    char *rest = text;
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&rest, " ");
    return rest ? strtoull(rest, NULL, 10) : 0;
}

/* How many threads want each CPU, or 0 if it is not yet time to look again. They count only if the
 * target itself has had so many threads. */
static uint64_t measure_crowd(struct keep_up *keep_up, uint64_t now) {
    uint64_t cpus = keep_up->sampler->cpus.len, seen = tracker_threads_seen(keep_up->tracker);
    if (now < keep_up->next_crowd_check ||
        seen < cpus * (keep_up->is_urgent ? MANY_PER_CPU : CROWD_PER_CPU))
        return 0;
    keep_up->next_crowd_check = now + CROWD_INTERVAL;
    uint64_t runnable = runnable_threads();
    return MIN(runnable, seen) / cpus;
}

/* The priority stays high for a while, as a crowd that has just blocked may wake all at once. */
static void match_priority(struct keep_up *keep_up, uint64_t crowd, uint64_t now) {
    if (crowd >= MANY_PER_CPU)
        keep_up->last_crowd = now;
    bool is_needed = keep_up->last_crowd && now < keep_up->last_crowd + CROWD_MEMORY;
    set_nice(keep_up, is_needed ? MOST_URGENT : MIN(keep_up->old_nice, URGENT));
}

static struct backlog measure_backlog(struct keep_up *keep_up, uint64_t now, uint64_t late_ns) {
    const struct sampler *sampler = keep_up->sampler;
    const struct pace_level *level = &sampler->pace.levels[sampler->pace.current];
    size_t size = sampler->rings.layout.sample_ring, wake = ring_wake_bytes(size);
    size_t fill = order_most_filled(&sampler->rings.order, sampler->rings.cpus);
    uint64_t since_wake =
        fill > wake ? level->hold_ns / 16 * (16 * (fill - wake) / (size - wake)) : 0;
    struct backlog backlog = {
        .time = now,
        .late_ns = late_ns > since_wake ? late_ns : since_wake,
        .overflowed = fill + level->stack_copy + LARGEST_REST_OF_SAMPLE > size,
        .lost = UINT64_MAX,
    };
    if (backlog.overflowed && sampler->features.has[FEATURE_LOST_COUNT])
        backlog.lost = sampler_count(sampler, 0).lost;
    return backlog;
}

static void write_level_note(struct keep_up *keep_up, const struct pace_level *level) {
    const struct sampler *sampler = keep_up->sampler;
    const char *hint =
        keep_up->is_urgent ? "a lower rate with -F" : "a lower rate with -F, or record with sudo";
    if (level->slowdown == 1)
        write_note(keep_up->writer, "stack-copy-adapted", hint,
                   "to keep up, the recorder at times copied only %u KB of each stack, not %u",
                   level->stack_copy / 1024, (sampler->pace.levels[0].stack_copy + 512) / 1024);
    else
        write_note(keep_up->writer, "rate-adapted", hint,
                   "to keep up, the recorder at times sampled at 1/%u of the rate, with %u KB of "
                   "each stack: shares and times allow for that, but counts of samples do not",
                   level->slowdown, level->stack_copy / 1024);
}

void keep_up_adjust(struct keep_up *keep_up, uint64_t now, uint64_t late_ns, uint64_t samples) {
    struct sampler *sampler = keep_up->sampler;
    uint64_t crowd = measure_crowd(keep_up, now);
    if (keep_up->is_urgent)
        match_priority(keep_up, crowd, now);
    if (sampler->pace.count == 1 && sampler->level != FAST_LEVEL)
        return;
    struct backlog backlog = measure_backlog(keep_up, now, late_ns);
    backlog.is_crowded = crowd >= (keep_up->is_urgent ? CROWD_PER_CPU_IF_URGENT : CROWD_PER_CPU);
    if (sampler->level == FAST_LEVEL) {
        if (backlog.overflowed || backlog.is_crowded)
            short_tasks_give_way(&keep_up->short_tasks, sampler, now);
        return;
    }
    backlog.samples = samples;
    unsigned level = pace_adjust(&sampler->pace, &backlog);
    if (level == sampler->level)
        return;
    sampler_set_level(sampler, level);
    if (level && !(keep_up->noted_levels & 1U << level))
        write_level_note(keep_up, &sampler->pace.levels[level]);
    keep_up->noted_levels |= 1U << level;
}
