#include "collect/sampler/overcount.h"

#include "base/clock.h"
#include "base/vec.h"

#define REVIEW_INTERVAL (4 * MILLISECOND)
#define MEMORY SECOND        /* of CPU time, after which older reviews count half */
#define IDLE_INTERVAL SECOND /* for a process without new samples */

/* In samples. */
enum {
    /* An excess is made up over so many, and at most one in two is dropped. */
    SPREAD = 16,
    /* Chance can leave a process this far behind. More is from a pause or from lost samples, and is
     * no reason to keep an excess later. */
    LARGEST_SHORTFALL = 16,
};

struct account {
    uint64_t first_review, last_review;
    uint64_t cpu_ns;                      /* then, or 0 before the first */
    int64_t excess_ns;                    /* then */
    uint64_t kept_ns, dropped_ns, weight; /* since then, and of the last of those samples */
};

void overcount_free(struct overcount *overcount) {
    for (struct map_entry *entry = NULL; (entry = map_next(&overcount->processes, entry));)
        free(entry->pointer);
    map_free(&overcount->processes);
}

/* The part of a sample's weight that is to go. */
static uint64_t share_to_drop(const struct overcount *overcount, const struct account *account) {
    double weight = (double)account->weight, usual = 0;
    if (overcount->sampled_ns > overcount->cpu_ns &&
        overcount->sampled_ns > SPREAD * account->weight)
        usual = 1 - (double)overcount->cpu_ns / (double)overcount->sampled_ns;
    double made_up =
        (double)account->dropped_ns - usual * (double)(account->kept_ns + account->dropped_ns);
    double share = usual * weight + ((double)account->excess_ns - made_up) / SPREAD;
    return (uint64_t)(share < 0 ? 0 : share < weight / 2 ? share : weight / 2);
}

bool overcount_keeps(struct overcount *overcount, struct dither *dither,
                     const struct perf_sample *sample, uint64_t weight) {
    uint32_t pid = sample->pid;
    struct map_entry *entry = map_insert(&overcount->processes, pid, NULL);
    struct account *account = entry->pointer = entry->pointer ?: memory_new(1, sizeof *account);
    account->weight = weight;
    bool keeps =
        dither_keeps(dither, hash_u64(pid), weight - share_to_drop(overcount, account), weight);
    if (sample->time > account->first_review)
        *(keeps ? &account->kept_ns : &account->dropped_ns) += weight;
    return keeps;
}

/* False if the process has ended. */
static bool review(struct overcount *overcount, struct account *account, uint32_t pid) {
    clockid_t clock;
    uint64_t cpu_ns = clock_getcpuclockid((pid_t)pid, &clock) == 0 ? clock_read(clock) : 0;
    if (!cpu_ns || cpu_ns < account->cpu_ns)
        return false;
    if (account->cpu_ns) {
        overcount->sampled_ns += account->kept_ns + account->dropped_ns;
        overcount->cpu_ns += cpu_ns - account->cpu_ns;
    }
    for (; overcount->cpu_ns > MEMORY; overcount->cpu_ns /= 2)
        overcount->sampled_ns /= 2;
    int64_t least = -(int64_t)(LARGEST_SHORTFALL * account->weight);
    int64_t excess = account->excess_ns + (int64_t)(account->kept_ns - (cpu_ns - account->cpu_ns));
    account->excess_ns = !account->cpu_ns ? 0 : excess > least ? excess : least;
    account->cpu_ns = cpu_ns;
    account->kept_ns = account->dropped_ns = 0;
    return true;
}

void overcount_review(struct overcount *overcount, uint64_t now) {
    if (now < overcount->next_review)
        return;
    overcount->next_review = now + REVIEW_INTERVAL;
    AUTO_VEC u32_vec ended = {0};
    for (struct map_entry *entry = NULL; (entry = map_next(&overcount->processes, entry));) {
        struct account *account = entry->pointer;
        if (!account->kept_ns && now < account->last_review + IDLE_INTERVAL)
            continue;
        if (!review(overcount, account, (uint32_t)entry->key))
            vec_push(&ended, (uint32_t)entry->key);
        account->first_review = account->first_review ?: now;
        account->last_review = now;
    }
    vec_for_each (pid, &ended) {
        free(map_pointer(&overcount->processes, *pid));
        map_remove(&overcount->processes, *pid);
    }
}
