#include "track/wait_sums.h"

#include "base/clock.h"

#define SHORT_WAIT MILLISECOND
/* A longer one was missed for some other reason than its length, and need not be like the rest. */
#define LONGEST_ESTIMATED_WAIT (10 * MILLISECOND)
#define PATIENCE SECOND

enum {
    SITE_LIMIT = 256
};

static void write_sum(const struct wait_sums *sums, struct wait_output *output,
                      const struct wait_sum *sum) {
    if (!sum->ns)
        return;
    struct writer *writer = output->frames.writer;
    struct sample sample = {
        .time = sum->time,
        .weight = sum->ns,
        .thread = tracker_thread_id(output->frames.tracker, sums->pid, sums->tid),
        .stack = wait_frames_stack(&output->frames, sum->site),
        .cpu = sum->cpu,
        .event = output->wall_event,
    };
    writer_sample(writer, &sample);
    if (sum->site.leaf.cause == CAUSE_UNSAMPLED || sum->site.leaf.cause == CAUSE_LOST)
        return;
    sample.event = output->wait_event;
    writer_sample(writer, &sample);
    sample.event = output->count_event;
    sample.weight = sum->count;
    if (sum->count)
        writer_sample(writer, &sample);
}

static void merge(struct wait_sum *sum, const struct wait_sum *more) {
    if (!sum->ns) {
        sum->time = more->time;
        sum->cpu = more->cpu;
    }
    sum->ns += more->ns;
    sum->count += more->count;
    sum->likes_ns += more->likes_ns;
    sum->likes_count += more->likes_count;
}

static struct wait_sum *sum_for(struct wait_sums *sums, struct wait_site site) {
    vec_for_each (sum, &sums->seen)
        if (sum->site.stack == site.stack &&
            wait_leaf_offset(sum->site.leaf) == wait_leaf_offset(site.leaf))
            return sum;
    vec_push(&sums->seen, (struct wait_sum){site});
    return vec_last(&sums->seen);
}

void wait_sums_add(struct wait_sums *sums, struct wait_output *output, struct wait_sum wait) {
    if (wait.site.leaf.cause == CAUSE_UNKNOWN && wait.ns < LONGEST_ESTIMATED_WAIT) {
        merge(&sums->unseen, &wait);
        return;
    }
    wait.likes_count = wait.ns ? (double)wait.likes_ns / (double)wait.ns : 0;
    if (wait.ns >= SHORT_WAIT) {
        write_sum(sums, output, &wait);
        wait.ns = wait.count = 0;
    }
    if (wait.ns || wait.likes_ns)
        merge(sum_for(sums, wait.site), &wait);
    if (sums->seen.len >= SITE_LIMIT)
        wait_sums_write(sums, output, wait.time, false);
}

/* Each takes its part of what is left, so that the parts add up exactly. */
static void share_out_unseen(struct wait_sums *sums, struct wait_output *output) {
    uint64_t likes_left = 0;
    double count_left = 0;
    vec_for_each (sum, &sums->seen) {
        likes_left += sum->likes_ns;
        count_left += sum->likes_count;
    }
    vec_for_each (sum, &sums->seen) {
        if (!sum->likes_ns)
            continue;
        double part = (double)sum->likes_ns / (double)likes_left;
        struct wait_sum share = sums->unseen;
        share.site = sum->site;
        share.site.leaf.is_estimated = true;
        share.ns = (uint64_t)((double)share.ns * part);
        if (sum->likes_ns < likes_left && sum->likes_count < count_left)
            share.count = (uint64_t)((double)share.count * sum->likes_count / count_left);
        write_sum(sums, output, &share);
        sums->unseen.ns -= share.ns;
        sums->unseen.count -= share.count;
        likes_left -= sum->likes_ns;
        count_left -= sum->likes_count;
    }
}

void wait_sums_write(struct wait_sums *sums, struct wait_output *output, uint64_t now,
                     bool is_last) {
    share_out_unseen(sums, output);
    vec_for_each (sum, &sums->seen)
        write_sum(sums, output, sum);
    sums->seen.len = 0;
    if (is_last || now > sums->unseen.time + PATIENCE) {
        sums->unseen.site = wait_site_unseen(CAUSE_UNKNOWN);
        write_sum(sums, output, &sums->unseen);
        sums->unseen = (struct wait_sum){0};
    }
}
