#include "analysis/memory/bursts.h"

#include "base/clock.h"

/* A burst counts executions, not time, so one that was in several objects tells nothing of which
 * the time went to. */
#define NEARLY_ALL 0.9
/* How far a burst speaks for the samples around it, where no other confirms it. */
#define LONE_REACH (200 * MILLISECOND)

static struct burst_site site_of(const struct data_objects *data, uint32_t frame, uint32_t thread) {
    const struct profile *profile = data->profile;
    const struct profile_frame *code = &profile->frames.items[frame];
    return (struct burst_site){.process = profile->threads.items[thread].process,
                               .module = code->module,
                               .offset = code->offset};
}

static int compare_sites(struct burst_site a, struct burst_site b) {
    return COMPARE(a.process, b.process) ?: COMPARE(a.module, b.module) ?: COMPARE(a.offset, b.offset);
}

static const struct touch *typical_hit(const struct touch *hits, size_t count) {
    const struct touch *leader = hits;
    for (size_t i = 0, lead = 0; i < count; i++) {
        leader = lead ? leader : &hits[i];
        lead = hits[i].object == leader->object ? lead + 1 : lead - 1;
    }
    size_t agreeing = 0;
    for (size_t i = 0; i < count; i++)
        agreeing += hits[i].object == leader->object;
    return leader->object != NO_OBJECT && (double)agreeing >= NEARLY_ALL * (double)count ? leader
                                                                                         : NULL;
}

static int by_site_and_time(const void *a, const void *b) {
    const struct burst_finding *first = a, *second = b;
    return compare_sites(first->site, second->site) ?: COMPARE(first->time, second->time);
}

burst_finding_vec bursts_study(const struct data_objects *data) {
    burst_finding_vec findings = {0};
    for (size_t i = 0; i < data->profile->inputs.len; i++) {
        const struct input *input = &data->profile->inputs.items[i];
        vec_for_each (burst, &input->recording->bursts) {
            const struct touch *hits =
                &data->touches.items[data->first_touch.items[i] + burst->first_hit];
            vec_push(&findings, (struct burst_finding){
                                    site_of(data, hits->frame, burst->thread + input->thread_shift),
                                    burst->time,
                                    typical_hit(hits, burst->hit_count),
                                    pattern_of(hits->access, burst->hit_count, burst->loop),
                                });
        }
    }
    vec_sort(&findings, by_site_and_time);
    return findings;
}

static size_t count_before(const burst_finding_vec *findings, const struct burst_finding *key) {
    size_t low = 0, high = findings->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (by_site_and_time(&findings->items[middle], key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct burst_finding bursts_around(const burst_finding_vec *findings,
                                   const struct data_objects *data, const struct touch *touch) {
    const struct samples *samples = &data->profile->samples;
    struct burst_finding own = {site_of(data, touch->frame, samples->thread[touch->sample]),
                                samples->time[touch->sample]};
    size_t at = count_before(findings, &own);
    const struct burst_finding *all = findings->items;
    const struct burst_finding *before =
        at && !compare_sites(all[at - 1].site, own.site) ? &all[at - 1] : NULL;
    const struct burst_finding *after =
        at < findings->len && !compare_sites(all[at].site, own.site) ? &all[at] : NULL;
    if (!before && !after)
        return own;
    uint64_t since = before ? own.time - before->time : UINT64_MAX;
    uint64_t until = after ? after->time - own.time : UINT64_MAX;
    struct burst_finding nearest = before && (!after || since < until) ? *before : *after;
    if (touch->object != NO_OBJECT && nearest.typical && nearest.typical->object != touch->object)
        return own;
    bool is_sure = before && after ? before->typical && after->typical &&
                                         before->typical->object == after->typical->object
                                   : since < LONE_REACH || until < LONE_REACH;
    nearest.typical = is_sure ? nearest.typical : NULL;
    return nearest;
}
