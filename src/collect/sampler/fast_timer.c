#include "collect/sampler/fast_timer.h"

#include "base/clock.h"
#include "base/file.h"

#include <sys/ioctl.h>

enum {
    MOST_CPUS_FOR_FAST_TIMER = 64,
    GREATEST_SPEED_UP = 7, /* of the fast timer, whose periods span an octave */
    LEAST_SPEED_UP = 3,
};

void fast_timer_plan(struct sampler *sampler) {
    uint64_t nominal = sampler_timer_period(sampler, 0), shortest = nominal / GREATEST_SPEED_UP;
    shortest = shortest > SHORTEST_FAST_PERIOD ? shortest : SHORTEST_FAST_PERIOD;
    if (sampler->target.plan->needs & NEED_ADDRESSES ||
        sampler->cpus.len > MOST_CPUS_FOR_FAST_TIMER || nominal < LEAST_SPEED_UP * shortest ||
        SECOND / shortest > sampler->rate_limit / 2)
        return;
    sampler->fast_attr = sampler->events.items[0].attr;
    sampler->fast_attr.sample_period = shortest;
    /* The stream's id takes the CPU's place, so that all records are still laid out alike. */
    sampler->fast_attr.sample_type &= ~(uint64_t)PERF_SAMPLE_CPU;
    sampler->fast_attr.sample_type |= PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_PERIOD;
}

static struct perf_event_attr with_drawn_period(struct sampler *sampler,
                                                struct perf_event_attr attr) {
    attr.sample_period = dither_within_octave(&sampler->dither, attr.sample_period);
    return attr;
}

bool fast_timer_park(struct sampler *sampler, uint32_t tid) {
    if (!sampler_has_fast_timer(sampler))
        return false;
    struct perf_event_attr attr = with_drawn_period(sampler, sampler->fast_attr);
    struct perf_event_attr not_inherited = perf_event_timer();
    vec_for_each (cpu, &sampler->cpus)
        vec_push(&sampler->parked,
                 perf_event_open(&attr, (struct perf_scope){(int)tid, (int)*cpu}));
    /* With this, the child has not inherited all, and cannot be swapped with. */
    vec_push(&sampler->parked, perf_event_open(&not_inherited, (struct perf_scope){(int)tid, -1}));
    vec_for_each (fd, &sampler->parked) {
        if (*fd < 0) {
            fast_timer_unpark(sampler);
            return false;
        }
    }
    return true;
}

void fast_timer_unpark(struct sampler *sampler) {
    vec_for_each (fd, &sampler->parked)
        file_close(fd);
    vec_free(&sampler->parked);
}

void fast_timer_open(struct sampler *sampler, struct perf_event_attr attr, size_t cpu_index,
                     struct open_event *opened) {
    opened->leader_fd = -1;
    if (sampler->parked.len) {
        opened->fd = sampler->parked.items[cpu_index];
        sampler->parked.items[cpu_index] = -1;
        return;
    }
    attr = with_drawn_period(sampler, attr);
    opened->dithered_period = attr.sample_period;
    opened->fd = perf_event_open(&attr, (struct perf_scope){(int)opened->tid, (int)opened->cpu});
}

void fast_timer_redraw(struct sampler *sampler) {
    uint64_t period = dither_within_octave(&sampler->dither, sampler->fast_attr.sample_period);
    vec_for_each (open, &sampler->open)
        if (open->level == FAST_LEVEL && ioctl(open->fd, PERF_EVENT_IOC_PERIOD, &period) == 0)
            open->dithered_period = period;
}

/* A copy states the period that it was born with. The event that was opened follows each change,
 * but may go on stating an earlier period. */
uint64_t fast_timer_weigh(struct sampler *sampler, const struct open_event *source,
                          const struct perf_sample *sample) {
    uint64_t nominal = sampler_timer_period(sampler, 0);
    bool is_copy = sample->stream_id != sample->id;
    uint64_t period = is_copy ? sample->period : source->dithered_period;
    return dither_picks(&sampler->dither, sample->tid + hash_u64(FAST_LEVEL), period, nominal)
               ? nominal
               : 0;
}
