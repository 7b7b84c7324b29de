#include "probes/waits/sums.h"

#include "base/clock.h"

#define SHORT_WAIT MILLISECOND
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
        .labels = sum->site.labels,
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
}

static struct wait_sum *sum_for(struct wait_sums *sums, struct wait_site site) {
    vec_for_each (sum, &sums->seen)
        if (wait_sites_equal(sum->site, site))
            return sum;
    vec_push(&sums->seen, (struct wait_sum){site});
    return vec_last(&sums->seen);
}

static struct wait_sum *unseen_sum_for(struct wait_sums *sums, struct wait_shape shape) {
    vec_for_each (sum, &sums->unseen)
        if (wait_shapes_equal(sum->shape, shape))
            return sum;
    vec_push(&sums->unseen, (struct wait_sum){.shape = shape});
    return vec_last(&sums->unseen);
}

void wait_sums_add(struct wait_sums *sums, struct wait_output *output, struct wait_sum wait) {
    if (wait.site.leaf.cause == CAUSE_UNKNOWN && wait.count && wait.ns < LONGEST_ESTIMATED_WAIT) {
        merge(unseen_sum_for(sums, wait.shape), &wait);
    } else if (wait.ns >= SHORT_WAIT) {
        write_sum(sums, output, &wait);
    } else {
        merge(sum_for(sums, wait.site), &wait);
    }
    if (sums->seen.len >= SITE_LIMIT)
        wait_sums_write(sums, output, wait.time, false);
}

/* In whole waits, which add up exactly. Without witnesses it leaves them all. */
static void share_out(struct wait_sums *sums, struct wait_sum *left) {
    double total = 0, claimed = 0;
    vec_for_each (witness, &sums->witnesses)
        total += wait_witness_claim(witness, left->shape);
    const struct wait_sum whole = *left;
    double dither = (double)(hash_u64(whole.time) >> 48) / (1 << 16); /* rounds without bias */
    vec_for_each (witness, &sums->witnesses) {
        claimed += wait_witness_claim(witness, whole.shape);
        bool is_last = witness == vec_last(&sums->witnesses);
        double rest = is_last || claimed >= total ? 0 : 1 - claimed / total;
        struct wait_sum share = *left;
        share.count -= (uint64_t)((double)whole.count * rest + dither);
        if (!share.count && !is_last)
            continue;
        share.ns = share.count == left->count ? left->ns : whole.ns / whole.count * share.count;
        share.site = witness->site;
        share.site.leaf.is_estimated = true;
        if (share.ns)
            merge(sum_for(sums, share.site), &share);
        left->ns -= share.ns;
        left->count -= share.count;
    }
}

void wait_sums_write(struct wait_sums *sums, struct wait_output *output, uint64_t now,
                     bool is_last) {
    size_t kept = 0;
    vec_for_each (unseen, &sums->unseen) {
        if (!is_last && now <= unseen->time + PATIENCE &&
            !wait_witnesses_are_near(&sums->witnesses, unseen->shape)) {
            sums->unseen.items[kept++] = *unseen;
            continue;
        }
        share_out(sums, unseen);
        if (unseen->ns)
            merge(sum_for(sums, wait_site_unseen(CAUSE_UNKNOWN)), unseen);
    }
    sums->unseen.len = kept;
    wait_witnesses_fade(&sums->witnesses);
    vec_for_each (sum, &sums->seen)
        write_sum(sums, output, sum);
    sums->seen.len = 0;
}

void wait_sums_free(struct wait_sums *sums) {
    vec_free(&sums->seen);
    vec_free(&sums->unseen);
    vec_free(&sums->witnesses);
}
